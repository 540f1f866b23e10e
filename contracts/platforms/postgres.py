"""Describes a PostgreSQL database from its catalog. It reads no row of any table."""

from collections import defaultdict
from urllib.parse import urlsplit

import psycopg

from contracts.formats.sql.spelling import literal
from meshgov.core.errors import Invalid, Unavailable
from meshgov.core.names import quoted
from meshgov.core.values import Json
from meshgov.core.words import did_you_mean, listed

_RELATIONS = """
SELECT c.oid, n.nspname, c.relname, c.relkind IN ('v', 'm'), obj_description(c.oid, 'pg_class')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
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
WHERE a.attrelid = ANY(%s) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum"""
# What was never validated promises nothing, and a key to a table that is left out would lead nowhere.
_CONSTRAINTS = """
SELECT conrelid, pg_get_constraintdef(oid) FROM pg_constraint
WHERE conrelid = ANY(%(chosen)s) AND convalidated
  AND (contype IN ('p', 'u', 'c') OR (contype = 'f' AND confrelid = ANY(%(chosen)s)))
ORDER BY conrelid, conname"""


def described(url: str, schema: str, tables: list[str]) -> tuple[Json, str]:
    """The server, and the DDL that would make its tables."""
    if not url.startswith(("postgres://", "postgresql://")):
        raise Invalid("unsupported-platform", f"meshgov reads postgresql:// databases, not {url.partition(':')[0]}.")
    try:
        with psycopg.connect(url, connect_timeout=10) as session:
            session.read_only = True
            return _described(session, schema, tables)
    except psycopg.Error as error:
        raise Unavailable(
            "database-unreachable", f"Cannot read the database: {_without_password(error, url)}"
        ) from None


def _without_password(error: psycopg.Error, url: str) -> str:
    if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
        # libpq quotes the URL that it cannot parse.
        return "the URL is not valid. Percent-encode special characters in the password."
    text, password = " ".join(str(error).split()), urlsplit(url).password
    return text.replace(password, "***") if password else text


def _described(session: psycopg.Connection, schema: str, tables: list[str]) -> tuple[Json, str]:
    every = session.execute(_RELATIONS).fetchall()
    chosen = [
        row for row in every if schema in ("", row[1]) and (not tables or {row[2], f"{row[1]}.{row[2]}"} & {*tables})
    ]
    if missing := [name for name in tables if not any(name in (row[2], f"{row[1]}.{row[2]}") for row in chosen)]:
        raise Invalid(
            "unknown-table", f"There is no table {missing[0]}.{did_you_mean(missing[0], (row[2] for row in every))}"
        )
    if not chosen:
        known = listed(dict.fromkeys(row[1] for row in every))
        raise Invalid(
            "no-tables", f"The schema {schema} has no tables. Try {known}." if known else "The database has no tables."
        )
    schemas, ids = sorted({row[1] for row in chosen}), [row[0] for row in chosen]
    # Constraints then name every table with its schema.
    session.execute("SET LOCAL search_path = pg_catalog")
    parts: defaultdict[int, list[str]] = defaultdict(list)
    for oid, name, kind, required, comment, labels in session.execute(_COLUMNS, [ids]):
        check = f" CHECK ({quoted(name)} IN ({', '.join(map(literal, labels))}))" if labels else ""
        remark = f" COMMENT {literal(comment)}" if comment else ""
        parts[oid].append(f"{quoted(name)} {'text' if labels else kind}{' NOT NULL' * required}{check}{remark}")
    for oid, definition in session.execute(_CONSTRAINTS, {"chosen": ids}):
        parts[oid].append(definition.removesuffix(" NO INHERIT"))
    statements = []
    for oid, home, name, is_view, comment in chosen:
        table, kind = (
            f"{quoted(home)}.{quoted(name)}" if len(schemas) > 1 else quoted(name),
            "VIEW" if is_view else "TABLE",
        )
        statements.append(f"CREATE {kind} {table} ({', '.join(parts[oid])});")
        statements += [f"COMMENT ON {kind} {table} IS {literal(comment)};"] if comment else []
    place = {
        "host": session.info.host,
        "port": session.info.port,
        "database": session.info.dbname,
        "schema": schemas[0],
    }
    return {"server": "source", "type": "postgres"} | place, "\n".join(statements)
