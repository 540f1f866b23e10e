"""Works out from the grant tables who can read what, and through what."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import cache

from agreements.provisioning import obstacles
from agreements.provisioning.mysql import planner
from agreements.provisioning.mysql.catalog import ANY_HOST, PUBLIC, Account, Catalog, Select, right_to_assign
from agreements.provisioning.platform import (
    OURS,
    STEWARD,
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
    label,
    through,
)
from meshgov.core.words import listed

Chains = dict[Account, tuple[Account, ...]]


class Seen(Observation):
    def __init__(self, catalog: Catalog) -> None:
        product = "MariaDB" if catalog.is_mariadb else "MySQL"
        super().__init__(f"{product} {catalog.version.partition('-')[0]}", catalog.tables)
        self.catalog, self._usable = catalog, cache(self._find_usable)
        self.accounts = {name: account for account in catalog.accounts for name in self._names(account)}

    def _names(self, account: Account) -> list[str]:
        """The usual one first. `name` alone is a role, or else the user of that name at any host."""
        # A user called kim@example.com is not kim at that host.
        is_shadowed = account.host and ("@" in account.user or Account(account.user, "") in self.catalog.accounts)
        bare = [account.user] if account.host in ("", ANY_HOST) and account.user and not is_shadowed else []
        return [*bare, *([f"{account.user}@{account.host}"] if account.host else [])]

    def roles(self) -> Collection[str]:
        return self.accounts

    def logins(self) -> Sequence[str]:
        return sorted(self._names(account)[0] for account, is_login in self.catalog.accounts.items() if is_login)

    def _find_usable(self, account: Account) -> Chains:
        """Those that are switched on at sign-in come first, so a role is reached through them if it can be."""
        chains: Chains = {account: ()}
        parents, defaults = self.catalog.parents, self.catalog.defaults[account]
        for first in sorted(parents[account], key=lambda role: role not in defaults):
            queue = [(account, first)]
            for member, role in queue:
                if role not in chains and role in self.catalog.accounts:
                    chains[role] = (*chains[member], role)
                    queue += [(role, parent) for parent in parents[role]]
        if PUBLIC in self.catalog.accounts and account != PUBLIC:
            chains = {role: (PUBLIC, *chain) for role, chain in self._usable(PUBLIC).items()} | chains
        return chains

    def acts_as(self, principal: str) -> Collection[str]:
        usable = self._usable(self.accounts[principal]) if principal in self.accounts else ()
        return {principal, *(name for role in usable if role != PUBLIC for name in self._names(role))}

    def find_ways(self, principal: str) -> Ways:
        if (account := self.accounts.get(principal)) is None:
            return {}
        found: defaultdict[TableName, list[Way]] = defaultdict(list)
        for select, chain in self._selects(account):
            is_on = not chain or chain[0] in (PUBLIC, *self.catalog.defaults[account]) or self.catalog.activates_all
            assume = "" if is_on or not self.catalog.accounts[account] else self._names(chain[0])[0]
            words = "PUBLIC" if chain == (PUBLIC,) else through([self._names(role)[0] for role in chain], assume)
            words += "" if select.table else f", on {'*' if select.pattern is None else select.pattern}.*"
            carrier = select.grantee.user if chain and select.grantee.user.startswith(OURS) else ""
            standing = STEWARD if account == self.catalog.me and (select.is_grantable or carrier) else ""
            if select.grantee in self.catalog.superusers:
                words, standing = words if chain else "being a superuser", SUPERUSER
            for table, columns in self._columns(select):
                source = None if standing == SUPERUSER else select
                found[table].append(Way(words, columns, carrier, standing, assume, source))
        return dict(found)

    def _selects(self, account: Account) -> Iterator[tuple[Select, tuple[Account, ...]]]:
        for role, chain in self._usable(account).items():
            yield from ((select, chain) for select in self.catalog.selects[role])
        # Below the server's level, a grant to name@% also serves whoever signs in under that name from one host.
        if account.host not in ("", ANY_HOST):
            shared = self.catalog.selects[Account(account.user, ANY_HOST)]
            yield from ((select, ()) for select in shared if select.table or select.pattern is not None)

    def _columns(self, select: Select) -> Iterator[tuple[TableName, tuple[str, ...]]]:
        for table in [select.table] if select.table else self.tables:
            if columns := tuple(c for c in self.tables.get(table, ()) if select.is_whole or c in select.columns):
                yield table, columns

    def held(self, role: str) -> set[Cell]:
        selects = self.catalog.selects[self.catalog.role(role)]
        # A grant outlives its table, and works again once that is back.
        named = {Cell(*select.table, c) for select in selects if select.table for c in select.columns}
        return named | {Cell(*t, c) for select in selects for t, columns in self._columns(select) for c in columns}

    def plan(self, grant: Grant, *, by_hand: bool) -> Plan:
        plan = Plan()
        wanted = obstacles.existing(self, grant, plan)
        namesakes = sorted(self._names(a)[0] for a in self.catalog.accounts if a.user == grant.principal)
        if grant.cells and namesakes and grant.principal not in self.accounts:
            plan.obstacles = [f"Name the account {grant.principal} with its host: {listed(namesakes, joint='or')}."]
        if any(map(self.is_missing, {cell[:2] for cell in grant.cells})):
            plan.obstacles.append("MySQL hides a table on which meshgov's account has no right. See the set-up SQL.")
        planner.reach(self.catalog, grant, self.accounts.get(grant.principal), wanted, plan)
        return plan

    def removal(self, source: Hashable) -> Removal:
        assert isinstance(source, Select)
        wider = [] if source.table else ["It also covers tables that are made later, and perhaps other databases."]
        return Removal(planner.revoking(source), planner.granting(source), wider)

    def _may_assign_roles(self) -> bool:
        """It may have the right through a role, which we cannot see."""
        catalog = self.catalog
        enough = {"UPDATE"} if catalog.is_mariadb else {"ROLE_ADMIN", "SUPER"}
        has_roles = any(not role.user.startswith(OURS) for role in catalog.parents[catalog.me])
        return has_roles or not enough.isdisjoint(catalog.my_rights)

    def checks(self, setup: Setup) -> list[Check]:
        catalog, me = self.catalog, self._names(self.catalog.me)[0]
        found = [Check(True, f"{me} is a superuser, which is more than meshgov needs.")] * (
            catalog.me in catalog.superusers
        )
        if setup.enforces:
            able = not catalog.creates_users.isdisjoint(self._usable(catalog.me))
            found.append(Check(able, f"{me} {'can' if able else 'cannot'} create roles."))
            if not self._may_assign_roles():
                right = right_to_assign(is_mariadb=catalog.is_mariadb)
                found.append(Check(False, f"{me} cannot give users their roles without {right}. Run the set-up SQL."))
            options = [select for select, _ in self._selects(catalog.me) if select.is_grantable and select.is_whole]
            barred = [
                label(table)
                for table in sorted(self.tables)
                if any(setup.assigns(team, *table) for team in setup.owners)
                and not any(select.table in (None, table) for select in options)
            ]
            found += [Check(False, f"{me} cannot grant access to {listed(barred)}. Run the set-up SQL.")] * bool(barred)
        return found
