"""A catalog, as the reconciler and the connection's test ask about it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from agreements.provisioning.platform import Cell, Check, Grant, Plan
from agreements.provisioning.postgres.access import Access
from agreements.provisioning.postgres.catalog import PUBLIC, Catalog, Relation
from agreements.provisioning.postgres.planner import Planner
from meshgov.core import names
from meshgov.core.connections.models import Connection
from meshgov.core.teams.models import Team
from meshgov.core.words import counted, listed


class Seen:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.access = catalog, Access(catalog)
        self._holdings: defaultdict[str, list[Relation]] = defaultdict(list)
        for relation in catalog.relations.values():
            for grantee in relation.by_grantee:
                self._holdings[grantee].append(relation)

    def roles(self) -> Collection[str]:
        return self.catalog.roles

    def plan(self, grant: Grant, *, by_hand: bool) -> Plan:
        return Planner(self.access, self._holdings[grant.role], grant, by_hand=by_hand).plan()

    def held(self, role: str) -> set[Cell]:
        return {
            Cell(*relation.name, column)
            for relation in self._holdings[role]
            for privilege in relation.by_grantee[role]
            if privilege.kind == "SELECT"
            for column in ([privilege.column] if privilege.column else relation.columns)
        }

    def unreadable(self, principal: str, cells: Collection[Cell], *, without: frozenset[str]) -> set[Cell]:
        if principal not in self.catalog.roles or not self.access.can_connect(principal, without):
            return set(cells)
        granted = {cell for cell in cells if any(self.access.ways(principal, cell, without))}
        tables = {cell[:2] for cell in granted}
        broken = {table for table in tables if self.access.failing_sources(self.catalog.relations[table], principal)}
        return {cell for cell in cells if cell not in granted or cell[:2] in broken}

    def must_assume(self, principal: str, role: str) -> bool:
        return role in self.access.identities(principal)

    def routes(self, principal: str, cells: Collection[Cell], agreed: Mapping[str, set[Cell]]) -> list[str]:
        return self.access.routes(principal, cells, agreed)

    def logins_of(self, role: str) -> list[str]:
        return self.access.logins_of(role)

    def has_sessions(self, role: str) -> bool:
        return role in self.catalog.roles and not self.catalog.signed_in.isdisjoint(self.logins_of(role))

    def tables_of(self, connection: Connection, team_id: str) -> list[Relation]:
        return [r for name, r in sorted(self.catalog.relations.items()) if connection.assigns(team_id, *name)]

    def checks(self, connection: Connection) -> list[Check]:
        catalog = self.catalog
        account = catalog.roles[catalog.me]
        found = [Check(True, f"Signed in to PostgreSQL {catalog.version} as {catalog.me}.")]
        if connection.enforces:
            able = account.superuser or account.creates_roles
            found.append(Check(able, f"{catalog.me} {'can' if able else 'cannot'} create roles."))
        if account.superuser:
            found.append(Check(True, f"{catalog.me} is a superuser, which is more than meshgov needs."))
        known = set(Team.objects.values_list("id", flat=True))
        for team_id in sorted({*connection.owners, *connection.team_principals} - known):
            found.append(Check(False, f"There is no team with the id {team_id}."))
        for team_id in connection.owners:
            found += self._team_checks(connection, team_id)
        for pattern in sorted(connection.principal_patterns):
            if not any(names.fits(role, pattern) for role in catalog.roles):
                found.append(Check(False, f"No role matches the principal {pattern}."))
        return found

    def _team_checks(self, connection: Connection, team_id: str) -> Iterator[Check]:
        tables = self.tables_of(connection, team_id)
        yield Check(bool(tables), f"{team_id} owns {counted(len(tables), 'table')}.")
        if connection.enforces and (barred := [names.join(*t.name) for t in tables if not self._manageable(t)]):
            yield Check(False, f"{self.catalog.me} cannot grant access to {listed(barred)}. Run the set-up SQL.")

        whole = [part for part in connection.owners[team_id] if len(names.split(part)) == 1]
        fragile = {
            t.name[0] for t in tables if any(names.fits(t.name[0], part) for part in whole) and not self._lasts(t)
        }
        if connection.enforces and fragile:
            problem = (
                f"A table that is made again in {listed(sorted(fragile))} would be out of {self.catalog.me}'s reach."
            )
            yield Check(False, f"{problem} Run the set-up SQL as it is now.")

    def _lasts(self, table: Relation) -> bool:
        mine = self.access.inherited(self.catalog.me)
        defaults = {(table.owner, schema, role) for schema in ("", table.name[0]) for role in mine}
        return (
            self.access.is_superuser(self.catalog.me)
            or table.owner in mine
            or bool(defaults & self.catalog.default_options)
        )

    def _manageable(self, table: Relation) -> bool:
        schema = self.catalog.schemas[table.name[0]]
        open_to_all = schema.gives(PUBLIC, "USAGE")
        return self.access.can_grant(table, "SELECT") and (open_to_all or self.access.can_grant(schema, "USAGE"))
