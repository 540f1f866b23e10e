"""Checks tables in a SQLite file. Its columns hold values of any type, so each value's own is looked at."""

import functools
import json
import math
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from contracts.checks import formats
from contracts.checks.fields import CONTAINERS, KEY, Field
from contracts.checks.measures import Broken
from contracts.checks.stored import (
    A_BOOLEAN,
    A_DECIMAL,
    A_DOCUMENT,
    A_DOUBLE,
    A_TEXT,
    AN_INTEGER,
    LOOSE,
    MOMENTS,
    Held,
    Stored,
)
from contracts.platforms.files.finding import on_disk
from contracts.platforms.sql import regex
from contracts.platforms.sql.dialect import Dialect, Typed
from contracts.platforms.sql.reading import when
from contracts.platforms.sql.source import Row
from contracts.platforms.sql.warehouse import Warehouse
from contracts.spec.domain import zone_named
from contracts.spec.model import Table
from contracts.spec.spans import strptime_format
from meshgov.core.errors import Unavailable

if TYPE_CHECKING:
    from sqlglot import exp

_KINDS = {"number": "'integer', 'real'", "boolean": "'true', 'false'", "string": "'text'"}


class SqliteDialect(Dialect):
    title, name = "SQLite", "sqlite"
    text_type, double_type = "TEXT", "REAL"
    plain_functions = r"json_(each|quote|error_position)|printf|time|timediff"

    def why_unsafe(self, rule: "exp.Expr") -> str:
        from sqlglot import exp

        is_named = any(node.args.get("field") for node in rule.find_all(exp.In))
        return "has a name after IN, which SQLite takes for a table. Write a SELECT" if is_named else ""

    def may_be_nan(self, stored: Stored) -> bool:
        return False

    def timestamp(self, text: str, stored: Stored) -> str:
        return self.text(text)

    def day(self, text: str) -> str:
        return self.text(text)

    def time(self, text: str) -> str:
        return self.text(text)

    def as_text(self, sql: str, stored: Stored) -> str:
        return f"CASE WHEN typeof({sql}) = 'blob' THEN hex({sql}) ELSE CAST({sql} AS TEXT) END"

    def exactly(self, text: str) -> str:
        return f"({text}) COLLATE BINARY"

    def remainder(self, sql: str, divisor: str) -> str:
        return f"{sql} % {divisor}"

    def matches(self, text: str, pattern: str) -> str:
        return f"meshgov_matches({text}, {self.text(pattern)})"

    def size(self, sql: str, stored: Stored) -> str:
        return f"(SELECT COUNT(*) FROM json_each({sql}))"

    def has_repeats(self, sql: str, stored: Stored) -> str:
        return f"meshgov_repeats({sql})"

    def items(self, source: str, name: str, stored: Stored, role: str, carried: str) -> str:
        item = "json_quote(_j.key)" if role == KEY else f"{name} -> _j.fullkey"
        return f"SELECT {carried}{item} AS item FROM {source}, json_each({name}) AS _j"

    def document(self, sql: str) -> str:
        return f"NULLIF({sql}, 'null')"

    def document_in(self, text: str) -> str:
        return when(f"typeof({text}) = 'text' AND json_valid({text})", f"json({text})")

    def document_member(self, sql: str, name: str) -> str:
        return f"meshgov_member({sql}, {self.text(name)})"

    def document_is(self, sql: str, kind: str) -> str:
        return f"json_type({sql}) IN ({_KINDS.get(kind) or self.text(kind)})"

    def document_text(self, sql: str) -> str:
        return f"CASE WHEN json_type({sql}) = 'text' THEN {sql} ->> '$' ELSE {sql} END"

    def document_number(self, sql: str, *, is_whole: bool) -> Typed:
        return _whole(f"({sql} ->> '$')") if is_whole else Typed(f"({sql} ->> '$')", A_DOUBLE)

    def moment_in(self, text: str, field: Field) -> Typed:
        given = (field.kind, strptime_format(field.domain.format) or "", field.domain.default_zone)
        return Typed(f"meshgov_moment({text}, {', '.join(map(self.text, given))})", MOMENTS[field.kind])

    def loose(self, sql: str, field: Field) -> Typed:
        if field.kind == "integer":
            return _whole(sql)
        if field.kind == "number":
            return Typed(when(f"typeof({sql}) IN ('integer', 'real')", sql), A_DOUBLE)
        if field.kind == "boolean":
            return Typed(when(f"typeof({sql}) = 'integer' AND {sql} IN (0, 1)", sql), A_BOOLEAN)
        if field.kind in CONTAINERS or field.column.properties or field.column.parts:
            return Typed(self.document_in(sql), A_DOCUMENT)
        text = self.as_text(sql, A_DECIMAL)
        return Typed(when(f"typeof({sql}) IN ('text', 'blob')", text) if field.kind else text, A_TEXT)


def _whole(sql: str) -> Typed:
    whole = f"CAST({sql} AS INTEGER)"
    return Typed(when(f"typeof({sql}) IN ('integer', 'real') AND {sql} = {whole}", whole), AN_INTEGER)


@functools.lru_cache(maxsize=4096)
def _moment(text: str | None, kind: str, directives: str, zone: str) -> str | None:
    """In ISO 8601 and UTC, where the order of texts is the order of times."""
    if text is None or not (directives or re.search(formats.ISO["time" if kind == "time" else "timestamp"], text)):
        return None
    try:
        iso = f"1970-01-01T{text}" if kind == "time" else text.upper()
        moment = datetime.strptime(text, directives) if directives else datetime.fromisoformat(iso)  # noqa: DTZ007
        utc = moment.replace(tzinfo=moment.tzinfo or zone_named(zone)).astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return None
    if kind == "date":
        return moment.date().isoformat() if moment.time() == datetime.min.time() else None
    return moment.time().isoformat() if kind == "time" else utc.isoformat(" ", "microseconds")


def _member(document: str | None, name: str) -> str | None:
    """SQLite's paths cannot name a key that has a quote or an escape."""
    return None if document is None else json.dumps(json.loads(document).get(name), ensure_ascii=False)


def _repeats(document: str | None) -> bool:
    items = json.loads(document or "[]")
    return len({json.dumps(item, sort_keys=True) for item in items}) < len(items)


_FUNCTIONS = {
    "meshgov_matches": lambda text, pattern: None if text is None else bool(regex.searcher(pattern)(text)),
    "meshgov_moment": _moment,
    "meshgov_member": _member,
    "meshgov_repeats": _repeats,
    # For rules. SQLite has the operator, and leaves the function to its host.
    "regexp": lambda pattern, text: None if text is None else bool(regex.searcher(pattern)(str(text))),
    # Not every build has it.
    "floor": lambda number: number - number % 1 if number is not None and math.isfinite(number) else number,
}


class Sqlite(Warehouse[sqlite3.Connection]):
    dialect, levels = SqliteDialect(), ()
    has_integer_widths = False

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        path, _ = on_disk(self.settings.get("path") or self.settings.need("database"), self.options.folder)
        try:
            connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", 30, uri=True, check_same_thread=False)
            connection.execute("SELECT COUNT(*) FROM sqlite_master")
        except sqlite3.Error as error:
            raise Unavailable("unreadable-file", f"Cannot read {path} as SQLite: {error}.") from None
        connection.text_factory = lambda data: data.decode(errors="replace")
        for name, function in _FUNCTIONS.items():
            connection.create_function(name, -1, function, deterministic=True)  # type: ignore[arg-type]
        with closing(connection):
            yield connection

    def run(self, connection: sqlite3.Connection, query: str, seconds: float | None) -> Iterable[Row]:
        end = time.monotonic() + (seconds or math.inf)
        connection.set_progress_handler((lambda: time.monotonic() > end) if seconds else None, 10_000)
        try:
            return connection.execute(query).fetchall()
        except sqlite3.Error as error:
            if time.monotonic() > end:
                raise Broken(f"the query took over {seconds:g} s") from None
            if error.sqlite_errorname in ("SQLITE_INTERRUPT", "SQLITE_BUSY", "SQLITE_CORRUPT"):
                raise Unavailable("platform-busy", f"SQLite stopped the query: {error}.") from None
            raise Broken(str(error)) from None

    def cancel(self, connection: sqlite3.Connection) -> None:
        connection.interrupt()

    def tables(self, above: tuple[str, ...]) -> Iterable[str]:
        return (name for (name,) in self.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"))

    def columns(self, steps: tuple[str, ...], table: Table) -> Sequence[Held]:
        rows = self.execute(
            f"SELECT name, type FROM pragma_table_xinfo({self.dialect.text(steps[0])}) WHERE hidden <> 1"
        )
        return [Held(name, Stored(LOOSE, kind)) for name, kind in rows]
