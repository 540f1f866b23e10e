"""PostgreSQL as a platform: the session, and the SQL that people are shown."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import errors

from agreements.provisioning.platform import Cell, Grant, Observation, Setup, by_table
from agreements.provisioning.postgres import catalog, sql
from agreements.provisioning.postgres.observation import Seen
from contracts.platforms.postgres import session, words
from meshgov.core import names
from meshgov.core.connections.location import Location

SUFFIX = ".sql"
_NOT_GRANTED = "01007"
_ATTEMPTS = 3


class Session:
    def __init__(self, database: psycopg.Connection[Any]) -> None:
        self.database = database
        self.warnings: list[str] = []
        database.add_notice_handler(self._notice)

    def _notice(self, notice: errors.Diagnostic) -> None:
        if notice.sqlstate == _NOT_GRANTED:
            self.warnings.append(notice.message_primary or "nothing was granted")

    def observe(self) -> Seen:
        return Seen(catalog.read(self.database))

    def fingerprint(self) -> str:
        return catalog.fingerprint(self.database)

    def run(self, step: list[str], attempts: int = _ATTEMPTS) -> str:
        self.warnings.clear()
        try:
            with self.database.transaction():
                self.database.execute(";\n".join(step).encode())
                # Granting without the grant option is only a warning to PostgreSQL.
                if self.warnings:
                    raise errors.InsufficientPrivilege(self.warnings[0])
        except psycopg.Error as error:
            if self.database.broken:
                raise
            # The first is "tuple concurrently updated": somebody else granted on the same table.
            if isinstance(error, errors.InternalError_ | errors.DeadlockDetected) and attempts > 1:
                time.sleep(0.05)
                return self.run(step, attempts - 1)
            if isinstance(error, errors.LockNotAvailable):
                # A long job holds the table, and the next agreements may want it too. They get their turn next pass.
                self.database.execute("SET lock_timeout = '20ms'")
            return f"PostgreSQL refused a statement: {words(error)}."
        return ""


@contextmanager
def connect(at: Location, password: str | None, *, read_only: bool) -> Iterator[Session]:
    with session(at, password, read_only=read_only) as database:
        yield Session(database)


def sample_queries(at: Location, cells: Collection[Cell], assume: str | None) -> str:
    """With column grants, `SELECT *` is refused, so a consumer needs the columns spelled out."""
    selects = [f"SELECT {sql.names(columns)}\nFROM {sql.name(*table)};" for table, columns in by_table(cells).items()]
    return "\n\n".join([f"SET ROLE {sql.name(assume)};", *selects] if assume else selects)


def plain_grants(at: Location, grant: Grant) -> list[str]:
    tables, principal = by_table(sorted(grant.cells)), sql.name(grant.principal)
    return [
        f"GRANT CONNECT ON DATABASE {sql.name(at.database)} TO {principal};",
        *(f"GRANT USAGE ON SCHEMA {sql.name(name)} TO {principal};" for name in sorted({t[0] for t in tables})),
        *(f"GRANT SELECT ({sql.names(names)}) ON {sql.name(*t)} TO {principal};" for t, names in tables.items()),
    ]


def setup_statements(connection: Setup, seen: Observation | None) -> str:
    """The least that our account needs. Wildcards and the tables' owners are known only once we can sign in."""
    me, database = sql.name(connection.location.user), sql.name(connection.location.database)
    if not connection.enforces:
        return f"CREATE ROLE {me} LOGIN PASSWORD 'choose one';\nGRANT CONNECT ON DATABASE {database} TO {me};"
    account = f"ALTER ROLE {me} CREATEROLE" if seen else f"CREATE ROLE {me} LOGIN CREATEROLE PASSWORD 'choose one'"
    relations = seen.catalog.relations if isinstance(seen, Seen) else {}
    grants = [f"GRANT CONNECT ON DATABASE {database}"]
    for pattern in sorted({part for parts in connection.owners.values() for part in parts}):
        steps = names.split(pattern)
        found = [r for name, r in sorted(relations.items()) if all(map(names.fits, name, steps))]
        targets = [r.name[: len(steps)] for r in found] if "*" in pattern else [steps]
        for target in targets:
            tables = sql.name(*target) if len(target) == 2 else f"ALL TABLES IN SCHEMA {sql.name(*target)}"
            grants += [f"GRANT USAGE ON SCHEMA {sql.name(target[0])}", f"GRANT SELECT ON {tables}"]
        # A table that is dropped and made again loses our grant option too.
        grants += [
            f"ALTER DEFAULT PRIVILEGES FOR ROLE {sql.name(r.owner)} IN SCHEMA {sql.name(r.name[0])}\n"
            "  GRANT SELECT ON TABLES"
            for r in found
            if len(steps) == 1 and r.owner != connection.location.user
        ]
    return "\n".join([f"{account};", *(f"{grant} TO {me} WITH GRANT OPTION;" for grant in dict.fromkeys(grants))])
