"""PostgreSQL as a platform: the session, and the SQL that people are shown."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import errors

from agreements.provisioning.platform import Cell, Observation
from agreements.provisioning.postgres import catalog, sql
from agreements.provisioning.postgres.observation import Seen
from meshgov.core import names
from meshgov.core.connections.models import Connection
from meshgov.core.errors import Unavailable

# Short waits, so that one locked table holds up no other agreement for long.
_SESSION = "SET search_path = pg_catalog; SET lock_timeout = '2s'; SET statement_timeout = '60s'; SET jit = off"
_NOT_GRANTED = "01007"
_ATTEMPTS = 3


def _words(error: psycopg.Error) -> str:
    return (error.diag.message_primary or str(error).strip().splitlines()[0]).rstrip(".")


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
            return f"PostgreSQL refused a statement: {_words(error)}."
        return ""


@contextmanager
def connect(connection: Connection, password: str) -> Iterator[Session]:
    at = connection.location
    options: dict[str, Any] = {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 10, **at.options}
    options |= {"host": at.host, "port": at.port, "dbname": at.database, "user": at.user, "password": password}
    try:
        with psycopg.connect(
            autocommit=True, application_name="meshgov", client_encoding="utf8", **options
        ) as database:
            database.execute(_SESSION if connection.enforces else f"{_SESSION}; SET default_transaction_read_only = on")
            yield Session(database)
    except psycopg.Error as error:
        cause = _words(error).rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        raise Unavailable(
            "platform-unreachable", f"Cannot use {at.database} on {at.host}:{at.port} as {at.user}: {cause}."
        ) from None


def sample_queries(cells: Collection[Cell], assume: str | None) -> str:
    """With column grants, `SELECT *` is refused, so a consumer needs the columns spelled out."""
    tables: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for cell in dict.fromkeys(cells):
        tables[cell.schema, cell.table].append(cell.column)
    selects = [f"SELECT {sql.names(columns)}\nFROM {sql.name(*table)};" for table, columns in tables.items()]
    return "\n\n".join([f"SET ROLE {sql.name(assume)};", *selects] if assume else selects)


def setup_statements(connection: Connection, seen: Observation | None) -> str:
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
