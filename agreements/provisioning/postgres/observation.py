"""A catalog, as the reconciler, the audit and the connection's test ask about it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache

from agreements.provisioning import obstacles
from agreements.provisioning.platform import Cell, Check, Grant, Observation, Plan, Removal, Setup, TableName, Ways
from agreements.provisioning.postgres.access import Access
from agreements.provisioning.postgres.catalog import PUBLIC, Catalog, Relation
from agreements.provisioning.postgres.planner import Planner
from agreements.provisioning.postgres.ways import WayFinder
from meshgov.core import names
from meshgov.core.words import listed


class Seen(Observation):
    def __init__(self, catalog: Catalog) -> None:
        super().__init__(f"PostgreSQL {catalog.version}", {name: r.columns for name, r in catalog.relations.items()})
        self.catalog, self.access = catalog, Access(catalog)
        self._finder, self._behind = WayFinder(self.access), cache(self._find_behind)
        self._holdings: defaultdict[str, list[Relation]] = defaultdict(list)
        for relation in catalog.relations.values():
            for grantee in relation.by_grantee:
                self._holdings[grantee].append(relation)

    def roles(self) -> Collection[str]:
        return self.catalog.roles

    def logins(self) -> Sequence[str]:
        return sorted(name for name, role in self.catalog.roles.items() if role.login)

    def acts_as(self, principal: str) -> Collection[str]:
        return {role for usable in self.access.identities(principal).values() for role in usable} - {PUBLIC}

    def logins_of(self, role: str) -> list[str]:
        return self.access.logins_of(role) if role in self.catalog.roles else []

    def find_ways(self, principal: str) -> Ways:
        return self._finder.of(principal)

    def removal(self, source: Hashable) -> Removal:
        return self._finder.removal(source)

    def behind(self, table: TableName) -> Sequence[Cell]:
        return self._behind(table) if self.catalog.relations[table].sources else ()

    def _find_behind(self, view: TableName) -> Sequence[Cell]:
        found, views = set(), [view]
        for name in views:
            for source, used in self.catalog.relations[name].sources.items():
                if not self.catalog.relations[source].sources:
                    found |= {Cell(*source, column) for column in used}
                elif source not in views:
                    views.append(source)
        return tuple(sorted(found))

    def part_of(self, table: TableName) -> Sequence[TableName]:
        relation = self.catalog.relations[table]
        wholes = relation.parents if relation.is_partition else ()
        return tuple(name for whole in wholes for name in (whole, *self.part_of(whole)))

    def partitions(self, table: TableName) -> Sequence[TableName]:
        relations = self.catalog.relations
        parts = (
            (name for name in relations[table].children if relations[name].is_partition) if table in relations else ()
        )
        return [name for part in parts for name in (part, *self.partitions(part))]

    def plan(self, grant: Grant, *, by_hand: bool) -> Plan:
        plan = Plan()
        wanted = obstacles.existing(self, grant, plan)
        Planner(self.access, self._holdings[grant.role], grant, plan, by_hand=by_hand).reach(wanted)
        return plan

    def held(self, role: str) -> set[Cell]:
        return {Cell(*held.relation.name, column) for held in self._finder.holdings[role] for column in held.columns}

    def unreadable(self, principal: str, cells: Collection[Cell], *, without: Collection[str]) -> set[Cell]:
        # Asked of the catalog anew, since a role that is to go may also be what lets the principal into the schema.
        gone = frozenset(without)
        if principal not in self.catalog.roles or not self.access.can_connect(principal, gone):
            return set(cells)
        missing = super().unreadable(principal, cells, without=without)
        return missing | {cell for cell in set(cells) - missing if not any(self.access.ways(principal, cell, gone))}

    def routes(self, principal: str, cells: Collection[Cell], agreed: Mapping[str, set[Cell]]) -> list[str]:
        return self.access.routes(principal, cells, agreed)

    def has_sessions(self, role: str) -> bool:
        return not self.catalog.signed_in.isdisjoint(self.logins_of(role))

    def checks(self, setup: Setup) -> list[Check]:
        me = self.catalog.me
        account, found = self.catalog.roles[me], []
        if setup.enforces:
            able = account.superuser or account.creates_roles
            found.append(Check(able, f"{me} {'can' if able else 'cannot'} create roles."))
            found += [check for team_id in setup.owners for check in self._team_checks(setup, team_id)]
        if account.superuser:
            found.append(Check(True, f"{me} is a superuser, which is more than meshgov needs."))
        return found

    def _team_checks(self, setup: Setup, team_id: str) -> Iterator[Check]:
        tables = [r for name, r in sorted(self.catalog.relations.items()) if setup.assigns(team_id, *name)]
        if barred := [names.join(*t.name) for t in tables if not self._manageable(t)]:
            yield Check(False, f"{self.catalog.me} cannot grant access to {listed(barred)}. Run the set-up SQL.")
        whole = [part for part in setup.owners[team_id] if len(names.split(part)) == 1]
        fragile = {
            t.name[0] for t in tables if any(names.fits(t.name[0], part) for part in whole) and not self._lasts(t)
        }
        if fragile:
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
