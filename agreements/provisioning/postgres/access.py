"""Works out from a catalog what a role can really do, and through what."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache

from agreements.provisioning.platform import Cell, TableName
from agreements.provisioning.postgres.catalog import PUBLIC, Catalog, Membership, Relation, Securable
from meshgov.core import names
from meshgov.core.words import listed

READ_ALL = "pg_read_all_data"
# The roles that another can use, each with the chain of memberships that leads to it.
Chains = dict[str, tuple[str, ...]]
Roles = frozenset[str]
NONE: Roles = frozenset()


class Access:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        # One principal may have hundreds of agreements, and each asks the same.
        self.inherited, self.identities = cache(self._inherited), cache(self._identities)
        self.parents: defaultdict[str, list[Membership]] = defaultdict(list)
        self.members: defaultdict[str, list[Membership]] = defaultdict(list)
        for membership in sorted(catalog.memberships):
            # Whoever creates a role may administer it, which from version 16 on looks like a membership.
            if membership.inherits or membership.can_set:
                self.parents[membership.member].append(membership)
                self.members[membership.role].append(membership)

    def _climb(self, role: str, follows: Callable[[Membership], bool], without: Roles) -> Chains:
        chains: Chains = {role: ()}
        queue = [role]
        for member in queue:
            for membership in self.parents[member]:
                if follows(membership) and membership.role not in chains and membership.role not in without:
                    chains[membership.role] = (*chains[member], membership.role)
                    queue.append(membership.role)
        return chains

    def _inherited(self, role: str, without: Roles = NONE) -> Chains:
        """The roles whose privileges this one has without asking."""
        return self._climb(role, lambda m: m.inherits, without) | {PUBLIC: ()}

    def _identities(self, role: str, without: Roles = NONE) -> dict[str, Chains]:
        """The role itself, then each that it gains something by assuming. A query runs as just one of them."""
        own = self.inherited(role, without)
        return {role: own} | {
            assumed: {name: (*chain, *rest) for name, rest in self.inherited(assumed, without).items()}
            for assumed, chain in self._climb(role, lambda m: m.can_set, without).items()
            if chain and (assumed not in own or self.is_superuser(assumed))
        }

    def is_superuser(self, role: str) -> bool:
        return role in self.catalog.roles and self.catalog.roles[role].superuser

    def holds(self, role: str, usable: Chains, on: Securable, kind: str, column: str | None = None) -> bool:
        return any(self._sources(role, usable, on, kind, column))

    def _sources(self, role: str, usable: Chains, on: Securable, kind: str, column: str | None) -> Iterator[str]:
        def through(holder: str) -> str:
            return f" (as a member of {' > '.join(usable[holder])})" if usable[holder] else ""

        if self.is_superuser(role):
            yield f"the superuser {role}"
        if on.owner in usable and on.open_to_owner:
            yield f"its ownership by {on.owner}{through(on.owner)}"
        if READ_ALL in usable and kind != "CONNECT":
            yield READ_ALL + through(READ_ALL) * (len(usable[READ_ALL]) > 1)
        for held in on.giving(kind, column):
            if held.grantee in usable:
                to = "PUBLIC" if held.grantee == PUBLIC else held.grantee + through(held.grantee)
                yield f"a grant by {held.grantor} to {to}"

    def can_grant(self, on: Securable, kind: str, column: str | None = None) -> bool:
        mine = self.inherited(self.catalog.me)
        options = (privilege for privilege in on.giving(kind, column) if privilege.grantable)
        return self.is_superuser(self.catalog.me) or on.owner in mine or any(p.grantee in mine for p in options)

    def can_connect(self, role: str, without: Roles = NONE) -> bool:
        """A group is taken to, since it is its members who sign in."""
        is_login = self.catalog.roles[role].login
        return not is_login or self.holds(role, self.inherited(role, without), self.catalog.database, "CONNECT")

    def ways(self, principal: str, cell: Cell, without: Roles = NONE) -> Iterator[str]:
        """What lets the principal select the cell. SELECT is no use without USAGE on the schema."""
        relation = self.catalog.relations.get((cell.schema, cell.table))
        if principal in self.catalog.roles and relation and cell.column in relation.columns:
            for role, usable in self.identities(principal, without).items():
                if self.holds(role, usable, self.catalog.schemas[cell.schema], "USAGE"):
                    yield from self._sources(role, usable, relation, "SELECT", cell.column)

    def failing_sources(self, view: Relation, reader: str, above: tuple[TableName, ...] = ()) -> list[str]:
        """The tables under a view that it cannot read, at any depth. One makes every query on it fail."""
        role = reader if view.runs_as_reader else view.owner
        usable, failing = self.inherited(role), []
        for name, used in view.sources.items() if view.is_view else ():
            source = self.catalog.relations[name]
            # A view that names no column, as with count(*), needs any one.
            needs = all if used else any
            is_readable = needs(self.holds(role, usable, source, "SELECT", c) for c in used or source.columns)
            if not is_readable or name in above:
                failing.append(names.join(*name))
            else:
                failing += self.failing_sources(source, reader, (*above, view.name))
        return failing

    def routes(self, principal: str, cells: Collection[Cell], agreed: Mapping[str, set[Cell]]) -> list[str]:
        own_roles = {role for usable in self.identities(principal).values() for role in usable}
        explained = {cell for role in own_roles for cell in agreed.get(role, ())}
        by_route: defaultdict[str, list[Cell]] = defaultdict(list)
        for cell in sorted(set(cells) - explained):
            for route in {
                source if door == cell else f"{names.join(*door[:2])}, which it reads by {source}"
                for door in self._doors(cell) - explained
                for source in self.ways(principal, door)
            }:
                by_route[route].append(cell)
        return [f"{listed(columns)} through {route}" for route, columns in sorted(by_route.items())]

    def _doors(self, cell: Cell) -> set[Cell]:
        """The cell, the same column of its partitions and parents, and the columns of working views that use it."""
        relations, table = self.catalog.relations, (cell.schema, cell.table)
        if table not in relations:
            return set()
        kin = self._kin(table, lambda relation: relation.parents) | self._kin(table, lambda relation: relation.children)
        queue = [Cell(*name, cell.column) for name in kin]
        doors = set(queue)
        for door in queue:
            source = relations[door.schema, door.table]
            for name, used in source.views.items():
                view = relations[name]
                # A consumer's own view stops working when its owner's access ends.
                works = self.holds(view.owner, self.inherited(view.owner), source, "SELECT", door.column)
                if door.column in used and works and not view.runs_as_reader:
                    new = {Cell(*name, column) for column in view.columns} - doors
                    doors |= new
                    queue += new
        return doors

    def _kin(self, table: TableName, next_of: Callable[[Relation], list[TableName]]) -> set[TableName]:
        return {table}.union(*(self._kin(other, next_of) for other in next_of(self.catalog.relations[table])))

    def logins_of(self, role: str) -> list[str]:
        found = [role]
        for group in found:
            found += {membership.member for membership in self.members[group]} - set(found)
        return sorted(name for name in found if self.catalog.roles[name].login)
