"""Signs in to MySQL or MariaDB, and describes a database from its catalog."""

import ssl
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from contracts.platforms import database
from contracts.platforms.database import Described, Description, unusable
from meshgov.core.connections.location import Location
from meshgov.core.errors import Unavailable, missing_extra

try:
    import pymysql
except ImportError:
    raise missing_extra("MySQL", "mysql") from None

Error = pymysql.Error
_WRONG_PASSWORD, _NO_DATABASE = (1045, 1698), 1049
DENIED = (1044, 1142, 1143, 1227, 1370, 1410)
_TLS_MODES = ("disable", "prefer", "require", "verify-ca", "verify-full")


def name(*steps: str) -> str:
    return ".".join("`" + step.replace("`", "``") + "`" for step in steps)


def words(error: pymysql.Error) -> str:
    return str(error.args[-1] if error.args else "no answer").rstrip(".")


class Session:
    def __init__(self, connection: "pymysql.Connection[Any]") -> None:
        self.connection = connection

    def rows(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            # Some servers give the catalog's text as bytes.
            return [tuple(v.decode() if isinstance(v, bytes) else v for v in row) for row in cursor.fetchall()]


def _tls(options: dict[str, str]) -> dict[str, Any]:
    mode = options.get("sslmode", "prefer")
    if mode not in _TLS_MODES:
        raise Unavailable("invalid-url", f"sslmode must be one of {', '.join(_TLS_MODES)}.")
    if mode in ("disable", "prefer"):
        return {"ssl_disabled": True} if mode == "disable" else {}
    context = ssl.create_default_context(cafile=options.get("sslrootcert"))
    context.check_hostname = mode == "verify-full"
    context.verify_mode = ssl.CERT_NONE if mode == "require" else ssl.CERT_REQUIRED
    if "sslcert" in options:
        context.load_cert_chain(options["sslcert"], options.get("sslkey"))
    return {"ssl": context}


@contextmanager
def session(at: Location, password: str | None, *, read_only: bool, wait: int | None = 60) -> Iterator[Session]:
    login: dict[str, Any] = {"user": at.user, "password": (password or "").encode(), "database": at.database}
    waits: dict[str, Any] = {"connect_timeout": 5, "read_timeout": wait, "write_timeout": 60}
    try:
        connection = pymysql.connect(host=at.host, port=at.port, autocommit=True, **login, **waits, **_tls(at.options))
    except OSError as error:
        raise unusable("invalid-url", at, str(error), "Check the certificates that the URL names.", password) from None
    except pymysql.Error as error:
        raise _refusal(at, error, password, "platform-unreachable", database.UNREACHABLE) from None
    try:
        with connection:
            opened = Session(connection)
            opened.rows("SET SESSION lock_wait_timeout = 2")
            if read_only:
                opened.rows("SET SESSION TRANSACTION READ ONLY")
            yield opened
    except pymysql.Error as error:
        raise _refusal(at, error, password, "connection-lost", database.LOST) from None


def _refusal(at: Location, error: pymysql.Error, password: str | None, code: str, advice: str) -> Unavailable:
    number = error.args[0] if error.args else 0
    if number in _WRONG_PASSWORD:
        code, advice = "wrong-password", database.WRONG_PASSWORD
    elif number == _NO_DATABASE:
        advice = "Check the names in the URL."
    elif number in DENIED:
        grant = f"GRANT REFERENCES ON {name(at.database)}.* TO {name(at.user)};"
        code, advice = "missing-right", f"To see its tables and no row, the account needs: {grant}"
    return unusable(code, at, words(error), advice, password)


_TABLES = "SELECT table_name, table_type, table_comment FROM information_schema.tables WHERE table_schema = %s"
_COLUMNS = """
SELECT table_name, column_name, column_type, is_nullable, column_comment FROM information_schema.columns
WHERE table_schema = %s ORDER BY ordinal_position"""
_KEYS = """
SELECT table_name, constraint_name, referenced_table_schema, referenced_table_name, column_name, referenced_column_name
FROM information_schema.key_column_usage WHERE table_schema = %s ORDER BY constraint_name, ordinal_position"""


def describe(at: Location, password: str | None) -> Description:
    with session(at, password, read_only=True) as opened:
        kinds, columns, keys = (opened.rows(query, at.database) for query in (_TABLES, _COLUMNS, _KEYS))
    parts: defaultdict[str, list[str]] = defaultdict(list)
    for table, column, kind, nullable, comment in columns:
        remark = f" COMMENT '{pymysql.converters.escape_string(comment)}'" if comment else ""
        parts[table].append(f"{name(column)} {kind}{' NOT NULL' * (nullable == 'NO')}{remark}")
    tables = {
        table: Described(
            at.database, table, kind == "VIEW", "" if kind == "VIEW" else comment, parts[table], [], len(parts[table])
        )
        for table, kind, comment in sorted(kinds)
        if parts[table] and kind != "SEQUENCE"
    }
    grouped: defaultdict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
    for *key, column, target in keys:
        grouped[tuple(key)].append((column, target))
    for (table, key_name, schema, other), pairs in grouped.items():
        own = ", ".join(name(column) for column, _ in pairs)
        if table in tables and other:
            theirs = ", ".join(name(column) for _, column in pairs)
            tables[table].references.append(
                ((schema, other), f"FOREIGN KEY ({own}) REFERENCES {name(other)} ({theirs})")
            )
        elif table in tables:
            parts[table].append(f"{'PRIMARY KEY' if key_name == 'PRIMARY' else 'UNIQUE'} ({own})")
    server = {"type": "mysql", "host": at.host, "port": at.port, "database": at.database}
    return Description(server, "mysql", list(tables.values()))
