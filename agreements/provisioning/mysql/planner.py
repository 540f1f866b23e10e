"""The statements that bring one agreement's role from what it holds to what it should.

MariaDB lets a session use one role at a time. So a user's agreements are gathered in one role, which becomes its
default role. A principal that is a role itself needs none.
"""

import hashlib
from collections.abc import Iterable

from agreements.provisioning.mysql.catalog import Account, Catalog, Select
from agreements.provisioning.platform import OURS, Grant, Plan, TableName, by_table
from contracts.platforms.mysql import name
from meshgov.core.words import listed


def names(columns: Iterable[str]) -> str:
    return ", ".join(map(name, columns))


def _privileges(select: Select) -> list[str]:
    target = name(*select.table) if select.table else "*.*" if select.pattern is None else f"{name(select.pattern)}.*"
    named = [f"SELECT ({names(select.columns)}) ON {target}"] if select.columns else []
    return [*named, *[f"SELECT ON {target}"] * select.is_whole]


def granting(select: Select) -> list[str]:
    return [f"GRANT {privilege} TO {select.grantee.sql}" for privilege in _privileges(select)]


def revoking(select: Select) -> list[str]:
    return [f"REVOKE {privilege} FROM {select.grantee.sql}" for privilege in _privileges(select)]


def gathering_role(catalog: Catalog, user: Account) -> Account:
    return catalog.role(f"{OURS}for_{hashlib.sha256(user.sql.encode()).hexdigest()[:16]}")


def reach(
    catalog: Catalog, grant: Grant, principal: Account | None, wanted: dict[TableName, list[str]], plan: Plan
) -> None:
    role = catalog.role(grant.role)
    exists = role in catalog.accounts
    if not grant.cells:
        # Privileges first, since a session that has switched the role on outlives it.
        plan.steps += [[f"REVOKE ALL PRIVILEGES, GRANT OPTION FROM {role.sql}"], [f"DROP ROLE {role.sql}"]] * exists
        return
    held: dict[TableName | None, tuple[str, ...]] = {}
    # Also what is not there just now, or a pass in the middle of a rebuild would lock the consumer out.
    agreed = by_table(grant.cells) if principal else {}
    for select in catalog.selects[role]:
        keep = agreed.get(select.table, []) if select.table and not select.is_whole else []
        held[select.table] = tuple(column for column in select.columns if column in keep)
        excess = select._replace(columns=tuple(column for column in select.columns if column not in keep))
        plan.steps += [step] if (step := revoking(excess)) else []
    if not (wanted and principal):
        return
    plan.steps += [[f"CREATE ROLE {role.sql}"]] * (not exists)
    for table, columns in wanted.items():
        # Never the whole table, which would show every column that is added later.
        if missing := tuple(column for column in columns if column not in held.get(table, ())):
            plan.steps.append(granting(Select(role, None, table, missing, is_whole=False)))
    _connect(catalog, role, principal, plan)


def _connect(catalog: Catalog, role: Account, principal: Account, plan: Plan) -> None:
    gathering = gathering_role(catalog, principal)
    # On MySQL, a user that is locked for a while looks like a role.
    is_login = catalog.accounts[principal] or gathering in catalog.parents[principal]
    member = gathering if is_login else principal
    # Connections to two databases of one server share it.
    step = [f"CREATE ROLE IF NOT EXISTS {member.sql}"] * (member not in catalog.accounts)
    step += [f"GRANT {role.sql} TO {member.sql}"] * (role not in catalog.parents[member])
    step += [f"GRANT {member.sql} TO {principal.sql}"] * (is_login and member not in catalog.parents[principal])
    plan.steps += [step] if step else []
    defaults = [known for known in catalog.defaults[principal] if known in catalog.parents[principal]]
    if is_login and member not in defaults and not catalog.activates_all:
        if not catalog.is_mariadb:
            roles = ", ".join(known.sql for known in (*defaults, member))
            plan.steps.append([f"SET DEFAULT ROLE {roles} TO {principal.sql}"])
        elif not defaults:
            plan.steps.append([f"SET DEFAULT ROLE {member.sql} FOR {principal.sql}"])
    members = (account for account, roles in list(catalog.parents.items()) if role in roles)
    if others := sorted(account.user for account in members if account not in (member, principal, catalog.me)):
        plan.remarks.append(f"Somebody also made {listed(others)} a member of {role.user}.")
