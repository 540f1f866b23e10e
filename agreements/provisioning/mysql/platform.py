"""MySQL and MariaDB as a platform: the session, and the SQL that people are shown."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

# First, since it says what to install if the driver is missing.
from contracts.platforms import mysql  # isort: skip

import pymysql

from agreements.provisioning.mysql import catalog
from agreements.provisioning.mysql.catalog import ANY_HOST, Account
from agreements.provisioning.mysql.observation import Seen
from agreements.provisioning.mysql.planner import names
from agreements.provisioning.platform import Cell, Grant, Observation, Setup, by_table
from meshgov.core.connections.location import Location

SUFFIX = ".sql"
# MariaDB's answer to granting a role without the admin option, which no other right replaces.
_NOT_THE_ROLES_ADMIN = 1698


class Session:
    def __init__(self, database: mysql.Session, at: Location) -> None:
        self.database, self.at = database, at

    def observe(self) -> Seen:
        return Seen(catalog.read(self.database, self.at))

    def fingerprint(self) -> str:
        return ""

    def run(self, step: list[str]) -> str:
        for statement in step:
            try:
                self.database.rows(statement)
            except pymysql.Error as error:
                if not self.database.connection.open:
                    raise
                return f"The server refused {statement[:200]}: {mysql.words(error)}.{_advice(error)}"
        return ""


def _advice(error: pymysql.Error) -> str:
    if error.args[0] == _NOT_THE_ROLES_ADMIN:
        return " Another account made that role, and must grant it to meshgov's account WITH ADMIN OPTION."
    return " The connection's set-up SQL gives the right that is missing." * (error.args[0] in (1045, *mysql.DENIED))


@contextmanager
def connect(at: Location, password: str | None, *, read_only: bool) -> Iterator[Session]:
    with mysql.session(at, password, read_only=read_only) as database:
        yield Session(database, at)


def _account(principal: str) -> Account:
    """With no host, the server takes it for a role, or else for the user at any host."""
    return Account(*principal.rpartition("@")[::2]) if "@" in principal else Account(principal, "")


def sample_queries(at: Location, cells: Collection[Cell], assume: str | None) -> str:
    selects = [f"SELECT {names(columns)}\nFROM {mysql.name(*table)};" for table, columns in by_table(cells).items()]
    return "\n\n".join([f"SET ROLE {_account(assume).sql};", *selects] if assume else selects)


def plain_grants(at: Location, grant: Grant) -> list[str]:
    return [
        f"GRANT SELECT ({names(columns)}) ON {mysql.name(*table)} TO {_account(grant.principal).sql};"
        for table, columns in by_table(sorted(grant.cells)).items()
    ]


def setup_statements(setup: Setup, seen: Observation | None) -> str:
    """The least that our account needs. Which of the two servers it is shows only once we can sign in."""
    known = seen.catalog if isinstance(seen, Seen) else None
    me = (known.me if known else Account(setup.location.user, ANY_HOST)).sql
    # In a grant on a database, _ and % are wildcards.
    database = mysql.name(setup.location.database.replace("_", "\\_").replace("%", "\\%"))
    lines = [] if known else [f"CREATE USER {me} IDENTIFIED BY 'choose one';"]
    if setup.enforces:
        lines += [f"GRANT CREATE USER ON *.* TO {me};", f"GRANT SELECT ON {database}.* TO {me} WITH GRANT OPTION;"]
    else:
        lines.append(f"GRANT REFERENCES ON {database}.* TO {me};")
    for is_mariadb in [known.is_mariadb] if known else [True, False]:
        lines += [] if known else [f"-- On {'MariaDB' if is_mariadb else 'MySQL'}:"]
        lines += catalog.rights_to_read(me, is_mariadb=is_mariadb)
        lines += [f"GRANT {catalog.right_to_assign(is_mariadb=is_mariadb)} TO {me};"] * setup.enforces
    return "\n".join(lines)
