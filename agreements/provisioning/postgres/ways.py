"""Every way by which one role reads, found from what its roles hold, so the cost follows the grants."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from agreements.provisioning.platform import (
    OURS,
    OWNER,
    STEWARD,
    SUPERUSER,
    Removal,
    TableName,
    Way,
    Ways,
    label,
    through,
)
from agreements.provisioning.postgres import sql
from agreements.provisioning.postgres.access import READ_ALL, Access, Chains
from agreements.provisioning.postgres.catalog import PUBLIC, Relation


class TableGrant(NamedTuple):
    table: TableName
    grantee: str
    grantor: str


class ReadsAll(NamedTuple):
    member: str


class Holding(NamedTuple):
    relation: Relation
    columns: tuple[str, ...]
    grant: TableGrant
    is_grantable: bool


class WayFinder:
    def __init__(self, access: Access) -> None:
        self.access, self.catalog = access, access.catalog
        self.owned: defaultdict[str, list[Relation]] = defaultdict(list)
        self.holdings: defaultdict[str, list[Holding]] = defaultdict(list)
        for relation in self.catalog.relations.values():
            if relation.open_to_owner:
                self.owned[relation.owner].append(relation)
            for grantee, privileges in relation.by_grantee.items():
                selects = [privilege for privilege in privileges if privilege.kind == "SELECT"]
                for grantor in sorted({privilege.grantor for privilege in selects}):
                    given = {p.column: p.grantable for p in selects if p.grantor == grantor}
                    columns = relation.columns if None in given else tuple(c for c in relation.columns if c in given)
                    grant = TableGrant(relation.name, grantee, grantor)
                    self.holdings[grantee].append(Holding(relation, columns, grant, any(given.values())))

    def of(self, principal: str) -> Ways:
        if principal not in self.catalog.roles or not self.access.can_connect(principal):
            return {}
        found: defaultdict[TableName, list[Way]] = defaultdict(list)
        known: set[tuple[TableName, object]] = set()
        for role, usable in self.access.identities(principal).items():
            entered = {
                n for n, schema in self.catalog.schemas.items() if self.access.holds(role, usable, schema, "USAGE")
            }
            for relation, way in self._as(role, usable, "" if role == principal else role, principal):
                key = relation.name, way.source or way.standing
                if relation.name[0] in entered and key not in known and self._answers(relation, role):
                    known.add(key)
                    found[relation.name].append(way)
            if self.access.is_superuser(principal):
                break
        return dict(found)

    def _answers(self, relation: Relation, role: str) -> bool:
        return bool(relation.columns) and not (relation.is_view and self.access.failing_sources(relation, role))

    def _as(self, role: str, usable: Chains, assume: str, principal: str) -> Iterator[tuple[Relation, Way]]:
        everything = self.catalog.relations.values()
        if self.access.is_superuser(role):
            words = f"the superuser {role}, after SET ROLE" if assume else "being a superuser"
            yield from ((r, Way(words, r.columns, "", SUPERUSER, assume)) for r in everything)
            return
        for holder, chain in usable.items():
            words = through(chain, assume)
            if holder == PUBLIC:
                words = f"PUBLIC, as {assume}" if assume else "PUBLIC"
            owning = f"ownership, through {words}" if chain else "ownership"
            yield from ((r, Way(owning, r.columns, "", OWNER, assume)) for r in self.owned[holder])
            if holder == READ_ALL:
                source = ReadsAll((principal, *chain)[-2] if chain else principal)
                yield from ((r, Way(words, r.columns, "", "", assume, source)) for r in everything)
            carrier = holder if holder.startswith(OURS) and holder != principal else ""
            for relation, columns, grant, is_grantable in self.holdings[holder]:
                standing = STEWARD if is_grantable and principal == self.catalog.me else ""
                yield relation, Way(words, columns, carrier, standing, assume, grant)

    def removal(self, source: object) -> Removal:
        if isinstance(source, ReadsAll):
            member = sql.name(source.member)
            return Removal([f"REVOKE {READ_ALL} FROM {member}"], [f"GRANT {READ_ALL} TO {member}"])
        assert isinstance(source, TableGrant)
        relation, table = self.catalog.relations[source.table], sql.name(*source.table)
        grantee = "PUBLIC" if source.grantee == PUBLIC else sql.name(source.grantee)
        held = [p for p in relation.by_grantee[source.grantee] if p.kind == "SELECT" and p.grantor == source.grantor]
        # Revoking on the table takes the grants on its columns too, so the undo gives back both.
        revoke, undo = [f"REVOKE SELECT ON {table} FROM {grantee}"], []
        for grantable, option in ((False, ""), (True, " WITH GRANT OPTION")):
            given = {privilege.column for privilege in held if privilege.grantable == grantable}
            undo += [f"GRANT SELECT ON {table} TO {grantee}{option}"] if None in given else []
            if columns := [column for column in relation.columns if column in given]:
                undo.append(f"GRANT SELECT ({sql.names(columns)}) ON {table} TO {grantee}{option}")
        if source.grantor != relation.owner:
            # Only whoever granted can revoke. For anybody else it succeeds, and does nothing.
            revoke, undo = ([f"SET ROLE {sql.name(source.grantor)}", *lines, "RESET ROLE"] for lines in (revoke, undo))
        return Removal(revoke, undo, list(self._breaks(relation, source.grantee)))

    def _breaks(self, relation: Relation, grantee: str) -> Iterator[str]:
        if (
            any(p.grantor == grantee for held in relation.by_grantee.values() for p in held)
            and grantee != relation.owner
        ):
            yield f"{grantee} has passed this on to others. Revoke those grants first."
        for name, used in relation.views.items():
            owner = self.catalog.relations[name].owner
            usable = self.access.inherited(owner)
            lasting = {role: chain for role, chain in usable.items() if role.startswith(OURS) or role == relation.owner}
            is_safe = all(self.access.holds(owner, lasting, relation, "SELECT", column) for column in used)
            if grantee in usable and not is_safe and not self.catalog.relations[name].runs_as_reader:
                yield f"The view {label(name)} reads it as {owner}, and would stop working."
