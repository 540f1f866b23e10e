"""Signs in to PostgreSQL, and describes a database from its catalog."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from contracts.platforms import database
from contracts.platforms.database import Described, Description, unusable
from meshgov.core.connections.location import Location
from meshgov.core.errors import Unavailable
from meshgov.core.names import quoted

# Short waits, so that one locked table holds up nothing else for long.
_SESSION = "SET search_path = pg_catalog; SET lock_timeout = '2s'; SET statement_timeout = '60s'; SET jit = off"


def words(error: psycopg.Error) -> str:
    return (error.diag.message_primary or str(error).strip().splitlines()[0]).rstrip(".")


@contextmanager
def session(at: Location, password: str | None, *, read_only: bool) -> Iterator[psycopg.Connection[Any]]:
    given = {"host": at.host, "port": at.port, "dbname": at.database, "user": at.user, "password": password}
    options: dict[str, Any] = {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 10}
    options |= {"application_name": "meshgov"} | {key: value for key, value in given.items() if value} | at.options
    options["client_encoding"] = "utf8"
    try:
        connection = psycopg.connect(autocommit=True, **options)
    except psycopg.Error as error:
        raise _refusal(at, words(error).rpartition("failed: ")[2].removeprefix("FATAL:"), password) from None
    try:
        with connection:
            connection.execute(f"{_SESSION}; SET default_transaction_read_only = on" if read_only else _SESSION)
            yield connection
    except psycopg.errors.InsufficientPrivilege as error:
        table = words(error).rpartition(" ")[2]
        advice = f"Everyone may read the catalog unless that was revoked. Run: GRANT SELECT ON {table} TO {_me(at)};"
        raise unusable("missing-right", at, words(error), advice, password) from None
    except (psycopg.errors.QueryCanceled, psycopg.errors.LockNotAvailable) as error:
        raise unusable("platform-busy", at, words(error), "Try again later.", password) from None
    except psycopg.Error as error:
        raise unusable("connection-lost", at, words(error), database.LOST, password) from None


def _me(at: Location) -> str:
    return quoted(at.user) if at.user else "your_role"


def _refusal(at: Location, cause: str, password: str | None) -> Unavailable:
    """By its words, since libpq gives no code for a failed sign-in."""
    grant = f"Its owner must run: GRANT CONNECT ON DATABASE {quoted(at.database)} TO {_me(at)};"
    kinds = (
        ("password", "wrong-password", database.WRONG_PASSWORD),
        ("permission denied", "missing-right", grant),
        ("not permitted to log in", "missing-right", f"A superuser must run: ALTER ROLE {_me(at)} LOGIN;"),
        ("pg_hba.conf", "missing-right", "An administrator must admit this machine and user in pg_hba.conf."),
        ("does not exist", "platform-unreachable", "Check the names in the URL."),
        ("invalid", "invalid-url", "Check the options in the URL."),
        ("", "platform-unreachable", database.UNREACHABLE),
    )
    return next(unusable(code, at, cause, advice, password) for sign, code, advice in kinds if sign in cause)


_RELATIONS = """
SELECT c.oid, n.nspname, c.relname, c.relkind IN ('v', 'm'), obj_description(c.oid, 'pg_class'),
       obj_description(n.oid, 'pg_namespace')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND c.relnatts > 0
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND classid = 'pg_class'::regclass AND deptype = 'e')
ORDER BY 2, 3"""
# A domain is read as its base type. An enum's labels come along.
_COLUMNS = """
SELECT a.attrelid, a.attname,
       CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod)
            ELSE format_type(a.atttypid, a.atttypmod) END,
       a.attnotnull OR t.typnotnull, col_description(a.attrelid, a.attnum),
       ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = a.atttypid ORDER BY enumsortorder)
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
WHERE a.attrelid = ANY(%s::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum"""
# What was never validated promises nothing. With our search path, a key names its table with the schema.
_CONSTRAINTS = """
SELECT conrelid, confrelid, pg_get_constraintdef(oid) FROM pg_constraint
WHERE conrelid = ANY(%s::oid[]) AND convalidated AND contype IN ('p', 'u', 'c', 'f')
ORDER BY conrelid, conname"""


def describe(at: Location, password: str | None) -> Description:
    from contracts.formats.sql.spelling import literal

    with session(at, password, read_only=True) as connection, connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        relations = connection.execute(_RELATIONS).fetchall()
        parts: dict[int, list[str]] = {row[0]: [] for row in relations}
        for oid, name, kind, required, comment, labels in connection.execute(_COLUMNS, [list(parts)]):
            check = f" CHECK ({quoted(name)} IN ({', '.join(map(literal, labels))}))" if labels else ""
            remark = f" COMMENT {literal(comment)}" if comment else ""
            parts[oid].append(f"{quoted(name)} {'text' if labels else kind}{' NOT NULL' * required}{check}{remark}")
        tables = {
            oid: Described(schema, name, is_view, comment or "", parts[oid], [], len(parts[oid]))
            for oid, schema, name, is_view, comment, _ in relations
        }
        for oid, target, definition in connection.execute(_CONSTRAINTS, [list(parts)]):
            if not target:
                parts[oid].append(definition.removesuffix(" NO INHERIT"))
            elif target in tables:
                tables[oid].references.append(((tables[target].schema, tables[target].name), definition))
        place = {"host": connection.info.host, "port": connection.info.port, "database": connection.info.dbname}
    comments = {row[1]: row[5] for row in relations if row[5] and row[5] != "standard public schema"}
    return Description({"type": "postgres"} | place, "postgres", list(tables.values()), comments)
