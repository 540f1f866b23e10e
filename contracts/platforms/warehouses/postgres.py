"""Checks tables on PostgreSQL."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import psycopg

from contracts.checks.fields import ITEMS, KEY, Subject, folded
from contracts.checks.measures import Broken, Measured, Query
from contracts.checks.source import Doubt
from contracts.checks.stored import A_DECIMAL, A_DOCUMENT, DOCUMENT, Held, Stored, stored_as
from contracts.platforms import database, postgres
from contracts.platforms.sql import regex
from contracts.platforms.sql.dialect import Dialect, Typed
from contracts.platforms.sql.source import Row
from contracts.platforms.sql.warehouse import Warehouse
from contracts.spec.domain import Domain
from contracts.spec.model import Column, Table
from contracts.spec.physical import OTHER
from meshgov.core.connections.location import POSTGRES, Location
from meshgov.core.errors import Unavailable

if TYPE_CHECKING:
    from sqlglot import exp

# The account's own search path has the operators of citext, and whatever the functions in a view expect.
_SESSION = """RESET search_path; SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET standard_conforming_strings = on;
SET lock_timeout = '30s'; SET statement_timeout = 0"""
_RELATIONS = """FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname = {}"""
# A domain is read as the type under it, and a composite type as a document.
_COLUMNS = """
WITH RECURSIVE typed AS (
    SELECT attnum, attname, atttypid AS type, atttypmod AS modifier FROM pg_attribute
    WHERE attrelid = (SELECT c.oid {} AND c.relname = {}) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, attname, typbasetype, typtypmod FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd')
SELECT attname,
       CASE WHEN t.typnamespace <> 'pg_catalog'::regnamespace AND pg_type_is_visible(type)
            THEN t.typnamespace::regnamespace || '.' ELSE '' END || format_type(type, modifier),
       'c' IN (t.typtype, e.typtype) OR t.typname IN ('json', 'jsonb', '_json', '_jsonb', 'hstore')
FROM typed JOIN pg_type t ON t.oid = type LEFT JOIN pg_type e ON e.oid = t.typelem AND t.typcategory = 'A'
WHERE t.typtype <> 'd' ORDER BY attnum"""
# Those that may read more than their one argument.
_FUNCTIONS = """SELECT proname FROM pg_proc WHERE proname IN ({}) AND prokind = 'f' AND pg_function_is_visible(oid)
AND pronargs > 0 AND pronargs - pronargdefaults <= 1
AND (provolatile = 'v' OR proname ~ '^(pg_|current_setting)' OR pronamespace <> 'pg_catalog'::regnamespace)"""
_SYNONYMS = (("money", "decimal"), ("oid", "bigint"))


class PostgresDialect(Dialect):
    title, name, flavour = "PostgreSQL", "postgres", regex.POSTGRES
    text_type, double_type = "text", "double precision"
    plain_functions = (
        r"jsonb?_(each|array_elements|extract_path)(_text)?|jsonb?_(object_keys|build_array|build_object|strip_nulls)|"
        r"jsonb_path_(exists|match|query|query_array|query_first)|to_jsonb?|row_to_json|array_(ndims|lower|upper)|"
        r"(clock|statement|transaction)_timestamp|justify_(days|hours|interval)|make_time(stamptz)?|"
        r"regexp_(count|instr|substr|split_to_array|split_to_table)|string_to_table|pg_(typeof|input_is_valid|column_size)|"
        r"(min|trim)_scale|gcd|lcm|isempty|(lower|upper)_(inc|inf)|(int[48]|num|ts|tstz|date)range|family|masklen"
    )

    def may_be_nan(self, stored: Stored) -> bool:
        return stored.kind == "number"

    def is_nan(self, sql: str) -> str:
        return f"{sql} = 'NaN'"

    def as_text(self, sql: str, stored: Stored) -> str:
        return f"CAST({sql} AS text)"

    def exactly(self, text: str) -> str:
        return f'CAST({text} AS text) COLLATE "C"'

    def finds(self, text: str, pattern: str) -> str:
        return f"{self.exactly(text)} ~ {self.text(pattern)}"

    def size(self, sql: str, stored: Stored) -> str:
        if stored.kind != DOCUMENT:
            return f"cardinality({sql})"
        keys = f"(SELECT count(*) FROM jsonb_object_keys({sql}))"
        return f"CASE jsonb_typeof({sql}) WHEN 'array' THEN jsonb_array_length({sql}) ELSE {keys} END"

    def has_repeats(self, sql: str, stored: Stored) -> str:
        items = "jsonb_array_elements" if stored.kind == DOCUMENT else "unnest"
        is_text = stored.inner and stored.inner[0].stored.kind in ("string", OTHER)
        item = self.exactly("i") if is_text else "i"
        return f"EXISTS (SELECT FROM (SELECT {items}({sql}) AS i) AS _e GROUP BY {item} HAVING count(*) > 1)"

    def items(self, source: str, name: str, stored: Stored, role: str, carried: str) -> str:
        if role == ITEMS:
            each = "jsonb_array_elements" if stored.kind == DOCUMENT else "unnest"
            return f"SELECT {carried}{each}({name}) AS item FROM {source}"
        item = "to_jsonb(key)" if role == KEY else "value"
        return f"SELECT {carried}{item} AS item FROM {source}, jsonb_each({name})"

    def document(self, sql: str) -> str:
        return f"NULLIF({sql}, 'null'::jsonb)"

    def document_member(self, sql: str, name: str) -> str:
        return f"({sql} -> {self.text(name)})"

    def document_is(self, sql: str, kind: str) -> str:
        return f"jsonb_typeof({sql}) = '{kind}'"

    def document_text(self, sql: str) -> str:
        return f"({sql} #>> '{{}}')"

    def document_number(self, sql: str, *, is_whole: bool) -> Typed:
        return Typed(f"CAST({sql} AS numeric)", A_DECIMAL)

    def from_iso(self, text: str, kind: str) -> str:
        return f"CAST({text} AS {'timestamptz' if kind == 'timestamp' else kind})"


def _is_array(column: Column) -> bool:
    return Domain(column).type == "array"


def _after_dots(rule: "exp.Expr") -> set[str]:
    from sqlglot import exp

    names = {part.name for column in rule.find_all(exp.Column) for part in column.parts[1:]}
    names |= {dot.name for dot in rule.find_all(exp.Dot)}
    return names | set(map(str.lower, names))


class Postgres(Warehouse[psycopg.Connection[Any]]):
    dialect = PostgresDialect()

    @contextmanager
    def connect(self) -> Iterator[psycopg.Connection[Any]]:
        """libpq's own variables and files apply too, such as PGSSLMODE and .pgpass."""
        settings = self.settings
        self.at = Location(
            POSTGRES, settings.need("host"), settings.port(5432), settings.need("database"), settings.secret("USER")
        )
        with (
            settings.naming_credentials(),
            postgres.session(self.at, settings.secret("PASSWORD"), read_only=True) as opened,
        ):
            opened.execute(_SESSION)
            yield opened

    def run(self, connection: psycopg.Connection[Any], query: str, seconds: float | None) -> Iterable[Row]:
        with self._transaction(connection, seconds):
            # Prepared, it can only be one statement.
            return connection.execute(query.encode(), prepare=bool(seconds)).fetchall()

    @contextmanager
    def _transaction(self, connection: psycopg.Connection[Any], seconds: float | None = None) -> Iterator[None]:
        try:
            with connection.transaction(force_rollback=True):
                if seconds:
                    connection.execute(f"SET LOCAL statement_timeout = {max(1, round(seconds * 1000))}")
                yield
        except psycopg.Error as error:
            if connection.closed:
                raise database.unusable(
                    "connection-lost", self.at, postgres.words(error), database.LOST, None
                ) from None
            if isinstance(error, psycopg.errors.LockNotAvailable) or (
                isinstance(error, psycopg.errors.QueryCanceled) and not seconds
            ):
                raise Unavailable("platform-busy", f"{self.at} stopped the query: {postgres.words(error)}.") from None
            is_late = isinstance(error, psycopg.errors.QueryCanceled)
            raise Broken(f"the query took over {seconds:g} s" if is_late else postgres.words(error)) from None

    def doubts(self, subject: Subject) -> Sequence[Doubt]:
        """With `row_security` off, a query that a policy would filter is refused, also through a view."""
        with self._borrowed() as connection, self._transaction(connection):
            try:
                connection.execute(
                    f"SET LOCAL row_security = off; SELECT FROM {self.relation(subject.table)} LIMIT 0".encode()
                )
            except psycopg.errors.InsufficientPrivilege:
                why = "row-level security may hide rows from this account, and only the others were checked"
                return [Doubt(None, f"{why}. An account with BYPASSRLS sees all")]
        return ()

    def answer(self, query: Query) -> Measured:
        """`value.name` calls the function of that name, where the value has no such field."""
        from contracts.spec import sql_rules

        if not any(sql_rules.problems(query.rule, query.table, query.column or query.table, self.contract)):
            names = _after_dots(sql_rules.parsed(query.rule, self.contract, self.server.type)[0])
            names -= {one.name for subject in self.subjects.values() for one in subject.held}
            for (name,) in self.execute(_FUNCTIONS.format(", ".join(map(self.dialect.text, names)))) if names else ():
                raise Broken(f"the query has {name} after a dot, which PostgreSQL may take for the function")
        return super().answer(query)

    def cancel(self, connection: psycopg.Connection[Any]) -> None:
        connection.cancel_safe()

    def above(self) -> tuple[str, ...]:
        return (self.settings.get("schema", "public"),)

    def tables(self, above: tuple[str, ...]) -> Iterable[str]:
        return (name for (name,) in self.execute(f"SELECT relname {_RELATIONS.format(self.dialect.text(above[0]))}"))

    def columns(self, steps: tuple[str, ...], table: Table) -> Sequence[Held]:
        schema, name = map(self.dialect.text, steps)
        # No type says how many dimensions an array has. As a document, an array of arrays keeps them.
        deep = {folded(c.physical) for c in table.properties if ITEMS in c.parts and _is_array(c.parts[ITEMS])}
        declared, quoted = self.execute(_COLUMNS.format(_RELATIONS.format(schema), name)), self.dialect.quoted
        rows = [(name, kind, is_so or (kind.endswith("[]") and folded(name) in deep)) for name, kind, is_so in declared]
        self.read_as[steps] = {name: f"to_jsonb({quoted(name)})" for name, _, is_document in rows if is_document}
        self.read_as[steps] |= {name: f"{quoted(name)}::numeric" for name, kind, _ in rows if kind == "money"}
        return [
            Held(name, A_DOCUMENT._replace(spelled=kind) if is_document else stored_as(kind, _SYNONYMS))
            for name, kind, is_document in rows
        ]
