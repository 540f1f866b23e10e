"""Works out from IAM's policies and the bucket's who can fetch what."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from agreements.provisioning.platform import (
    ALL_COLUMNS,
    SUPERUSER,
    Cell,
    Check,
    Grant,
    Observation,
    Plan,
    Removal,
    Setup,
    TableName,
    Way,
    Ways,
    files_at,
)
from agreements.provisioning.s3 import planner, statements
from agreements.provisioning.s3.account import OUR_PATH, Account, Identity, Policy
from meshgov.core.folders import covers
from meshgov.core.values import Json, as_dict, as_list


class Attachment(NamedTuple):
    holder: str
    policy: str
    is_inline: bool


class Seen(Observation):
    def __init__(self, account: Account) -> None:
        super().__init__("AWS IAM", {})
        self.account, self._denials = account, cache(self._find_denials)
        # A bare name is a role, or else a user. Agreements often give an ARN without its path.
        self.identities = {name: found for found in reversed(account.identities) for name in self._names(found)}
        self._groups = {group.name: group for group in account.identities if group.kind == "Group"}
        self._held: dict[str, set[Cell]] = {}
        for statement in (s for arn, policy in account.policies.items() if OUR_PATH in arn for s in policy.statements):
            if role := statements.role_of(statement):
                self._held.setdefault(role, set()).update(
                    map(files_at, statements.paths_read(statement, account.bucket))
                )

    @staticmethod
    def _names(identity: Identity) -> list[str]:
        return [identity.arn, f"{identity.arn.partition('/')[0]}/{identity.name}", identity.name]

    def roles(self) -> Collection[str]:
        return {*self.identities, *self._held}

    def logins(self) -> Sequence[str]:
        return sorted(identity.arn for identity in self.account.identities if identity.kind != "Group")

    def _with_groups(self, principal: str) -> list[Identity]:
        found = self.identities.get(principal)
        return [found, *(self._groups[name] for name in found.groups if name in self._groups)] if found else []

    def acts_as(self, principal: str) -> Collection[str]:
        holders = self._with_groups(principal)
        return {principal, *(name for h in holders for name in self._names(h) if self.identities[name] is h)}

    def _statements(self, principal: str) -> Iterator[tuple[Json, str, Attachment | None]]:
        holders = self._with_groups(principal)
        for holder in holders:
            group = "" if holder is holders[0] else f" of the group {holder.name}"
            managed = [self.account.policies[arn] for arn in holder.attached if arn in self.account.policies]
            for policy in (*holder.inline, *managed):
                source = Attachment(holder.arn, policy.arn or policy.name, not policy.arn)
                words = f"the {'' if policy.arn else 'inline '}policy {policy.name}{group}"
                yield from ((statement, words, source) for statement in policy.statements)
        for statement in self.account.bucket_policy if holders else ():
            named = statement.get("Principal")
            if named == "*" or {"*", holders[0].arn} & set(as_list(as_dict(named).get("AWS"))):
                yield statement, "the bucket's policy", None

    def _find_denials(self, principal: str) -> list[Json]:
        return [statement for statement, _, _ in self._statements(principal) if statements.is_denial(statement)]

    def _is_denied(self, principal: str, path: str) -> bool:
        return any(statements.denies(denial, self.account.bucket, path) for denial in self._denials(principal))

    def find_ways(self, principal: str) -> Ways:
        found: defaultdict[TableName, list[Way]] = defaultdict(list)
        for statement, words, source in self._statements(principal):
            carrier = statements.role_of(statement) if source and OUR_PATH in source.policy else ""
            standing = SUPERUSER if statements.allows_everything(statement) else ""
            words += ", under a condition" * ("Condition" in statement)
            way = Way(words, (ALL_COLUMNS,), carrier, standing, "", None if standing else source)
            for path in statements.paths_read(statement, self.account.bucket):
                if way not in found[path, ""] and not self._is_denied(principal, path):
                    found[path, ""].append(way)
        return {table: ways for table, ways in found.items() if ways}

    def ways_to(self, principal: str, table: TableName) -> Sequence[Way]:
        if self._is_denied(principal, table[0]):
            return []
        return [w for (path, _), ways in self.ways(principal).items() if covers(path, table[0]) for w in ways]

    def routes(self, principal: str, cells: Collection[Cell], agreed: Mapping[str, set[Cell]]) -> list[str]:
        """Also to a part of the files. An agreement on a folder explains all that lies in it."""
        allowed = [cell.schema for role in self.acts_as(principal) for cell in agreed.get(role, ())]
        return sorted(
            {
                f"{part} through {way.words}"
                for cell in cells
                for (path, _), ways in self.ways(principal).items()
                if covers(path, cell.schema) or covers(cell.schema, path)
                for part in [cell.schema if covers(path, cell.schema) else path]
                if not any(covers(pattern, part) for pattern in allowed) and not self._is_denied(principal, part)
                for way in ways
            }
        )

    def is_missing(self, table: TableName) -> bool:
        return False

    def held(self, role: str) -> set[Cell]:
        return self._held.get(role, set())

    def plan(self, grant: Grant, *, by_hand: bool) -> Plan:
        plan = planner.plan(self.account, grant, self.identities.get(grant.principal))
        for cell in sorted(grant.cells):
            if self._is_denied(grant.principal, cell.schema):
                plan.obstacles.append(f"A policy denies {cell} to {grant.principal}, and a denial always wins.")
        return plan

    def removal(self, source: Hashable) -> Removal:
        assert isinstance(source, Attachment)
        holder = self.identities[source.holder]
        policy: Policy
        if source.is_inline:
            policy = next(policy for policy in holder.inline if policy.name == source.policy)
            revoke = holder.call("delete_{}_policy", PolicyName=policy.name)
            undo = holder.call(
                "put_{}_policy", PolicyName=policy.name, PolicyDocument=statements.document(policy.statements)
            )
        else:
            policy = self.account.policies[source.policy]
            revoke, undo = (holder.call(verb + "_{}_policy", PolicyArn=policy.arn) for verb in ("detach", "attach"))
        caution = f"That takes away all of {policy.name}. If it gives more than this bucket, edit it instead."
        return Removal([str(revoke)], [str(undo)], [caution])

    def checks(self, setup: Setup) -> list[Check]:
        unsure = "Whether it may change policies shows at the first grant."
        return [Check(True, f"It can read the account's policies and the bucket's. {unsure * setup.enforces}".strip())]
