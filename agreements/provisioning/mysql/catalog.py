"""The accounts of a MySQL or MariaDB server, and who may select from one database. It reads no password's hash."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pymysql

from agreements.provisioning.platform import TableName
from contracts.platforms import mysql
from contracts.platforms.database import unusable
from meshgov.core.connections.location import Location

ANY_HOST = "%"


class Account(NamedTuple):
    """A user or a role. MariaDB's roles have no host."""

    user: str
    host: str

    @property
    def sql(self) -> str:
        if self == PUBLIC:
            return "PUBLIC"
        return f"{mysql.name(self.user)}@{mysql.name(self.host)}" if self.host else mysql.name(self.user)


# MariaDB's, from 10.11.
PUBLIC = Account("PUBLIC", "")


class Select(NamedTuple):
    """One grant: on the server, on the databases that fit a pattern, on a table, or on columns."""

    grantee: Account
    pattern: str | None = None
    table: TableName | None = None
    # Those that are granted by name. They may stand beside a grant on the whole table.
    columns: tuple[str, ...] = ()
    is_whole: bool = True
    is_grantable: bool = False


@dataclass
class Catalog:
    me: Account
    version: str
    database: str
    tables: dict[TableName, tuple[str, ...]]
    # Whether each can sign in.
    accounts: dict[Account, bool] = field(default_factory=dict)
    superusers: set[Account] = field(default_factory=set)
    creates_users: set[Account] = field(default_factory=set)
    parents: defaultdict[Account, list[Account]] = field(default_factory=lambda: defaultdict(list))
    # The roles that are switched on at sign-in.
    defaults: defaultdict[Account, list[Account]] = field(default_factory=lambda: defaultdict(list))
    activates_all: bool = False
    # What our own account holds directly, on the server or on the database `mysql`.
    my_rights: set[str] = field(default_factory=set)
    selects: defaultdict[Account, list[Select]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_mariadb(self) -> bool:
        return "MariaDB" in self.version

    def role(self, name: str) -> Account:
        return Account(name, "" if self.is_mariadb else ANY_HOST)


_ACCOUNT = ("User", "Host", "Select_priv", "Grant_priv", "Create_user_priv", "Super_priv")
_TABLES = ("db", "tables_priv", "columns_priv")
_COLUMNS = """
SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = %s ORDER BY ordinal_position"""
_RIGHTS = """
SELECT privilege_type FROM information_schema.user_privileges WHERE grantee = %s UNION
SELECT privilege_type FROM information_schema.schema_privileges WHERE grantee = %s AND 'mysql' LIKE table_schema"""


def _account_columns(is_mariadb: bool) -> str:
    return ", ".join([*_ACCOUNT, *(("is_role", "default_role") if is_mariadb else ("account_locked",))])


def rights_to_read(account: str, *, is_mariadb: bool) -> list[str]:
    tables = [*_TABLES, *(("roles_mapping",) if is_mariadb else ("role_edges", "default_roles"))]
    return [
        f"GRANT SELECT ({_account_columns(is_mariadb)}) ON mysql.user TO {account};",
        *(f"GRANT SELECT ON mysql.{table} TO {account};" for table in tables),
    ]


def right_to_assign(*, is_mariadb: bool) -> str:
    """To set another account's default role, or to hand out roles."""
    return "UPDATE ON mysql.*" if is_mariadb else "ROLE_ADMIN ON *.*"


def read(session: mysql.Session, at: Location) -> Catalog:
    ((me, version),) = session.rows("SELECT current_user(), version()")
    columns: defaultdict[TableName, list[str]] = defaultdict(list)
    for table, column in session.rows(_COLUMNS, at.database):
        columns[at.database, table].append(column)
    tables = {table: tuple(names) for table, names in columns.items()}
    catalog = Catalog(Account(*me.rpartition("@")[::2]), version, at.database, tables)
    grantee = f"'{catalog.me.user}'@'{catalog.me.host}'"
    catalog.my_rights = {right for (right,) in session.rows(_RIGHTS, grantee, grantee)}
    try:
        _read_accounts(session, catalog)
        _read_selects(session, catalog)
    except pymysql.Error as error:
        if error.args[0] not in mysql.DENIED:
            raise
        advice = " ".join(rights_to_read(catalog.me.sql, is_mariadb=catalog.is_mariadb))
        raise unusable(
            "missing-right", at, mysql.words(error), f"To see who may read, it needs: {advice}", ""
        ) from None
    return catalog


def _read_accounts(session: mysql.Session, catalog: Catalog) -> None:
    for user, host, *flags in session.rows(f"SELECT {_account_columns(catalog.is_mariadb)} FROM mysql.user"):
        account, (selects, grants, creates_users, is_super, is_no_login) = Account(user, host), _yes(flags[:5])
        catalog.accounts[account] = not is_no_login
        catalog.selects[account] += [Select(account, is_grantable=grants)] * selects
        catalog.superusers |= {account} if selects and is_super else set()
        catalog.creates_users |= {account} if creates_users else set()
        catalog.defaults[account] = [catalog.role(name) for name in flags[5:] if name]
    if catalog.is_mariadb:
        for user, host, role in session.rows("SELECT User, Host, Role FROM mysql.roles_mapping ORDER BY Role"):
            catalog.parents[Account(user, host)].append(catalog.role(role))
        return
    edges = "SELECT TO_USER, TO_HOST, FROM_USER, FROM_HOST FROM mysql.role_edges"
    defaults = "SELECT USER, HOST, DEFAULT_ROLE_USER, DEFAULT_ROLE_HOST FROM mysql.default_roles"
    for query, roles in ((edges, catalog.parents), (defaults, catalog.defaults)):
        for user, host, *role in sorted(session.rows(query)):
            roles[Account(user, host)].append(Account(*role))
    ((catalog.activates_all, mandatory),) = session.rows("SELECT @@activate_all_roles_on_login, @@mandatory_roles")
    for text in filter(str.strip, mandatory.split(",")):
        user, _, host = (part.strip(" `'\"") for part in text.partition("@"))
        for account in (account for account, is_login in catalog.accounts.items() if is_login):
            catalog.parents[account].append(Account(user, host or ANY_HOST))


def _yes(flags: list[Any]) -> list[bool]:
    return [flag == "Y" for flag in flags]


def _fits(database: str, pattern: str) -> bool:
    pieces = re.findall(r"\\.|.", pattern, re.DOTALL)
    return bool(re.fullmatch("".join({"%": ".*", "_": "."}.get(p) or re.escape(p[-1]) for p in pieces), database))


def _read_selects(session: mysql.Session, catalog: Catalog) -> None:
    for user, host, pattern, grants in session.rows(
        "SELECT User, Host, Db, Grant_priv FROM mysql.db WHERE Select_priv = 'Y' ORDER BY Db"
    ):
        if _fits(catalog.database, pattern):
            catalog.selects[Account(user, host)].append(
                Select(Account(user, host), pattern, is_grantable=grants == "Y")
            )
    named: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for *key, column in session.rows(
        "SELECT User, Host, Table_name, Column_name FROM mysql.columns_priv "
        "WHERE Db = %s AND FIND_IN_SET('Select', Column_priv)",
        catalog.database,
    ):
        named[tuple(key)].append(column)
    for user, host, name, privileges in session.rows(
        "SELECT User, Host, Table_name, Table_priv FROM mysql.tables_priv WHERE Db = %s", catalog.database
    ):
        account, table, held = Account(user, host), (catalog.database, name), privileges.split(",")
        # A column's name has no case, and a grant outlives its column.
        spelled = {column.casefold(): column for column in catalog.tables.get(table, ())}
        columns = tuple(sorted(spelled.get(column.casefold(), column) for column in named[user, host, name]))
        if columns or "Select" in held:
            catalog.selects[account].append(Select(account, None, table, columns, "Select" in held, "Grant" in held))
