"""Trino's types and SQL."""

import re
from fractions import Fraction

from contracts.checks.fields import CONTAINERS, ITEMS, KEY, VALUE
from contracts.checks.stored import A_DECIMAL, A_DOUBLE, DOCUMENT, Stored, stored_as
from contracts.platforms.sql import regex
from contracts.platforms.sql.dialect import Dialect, Typed
from contracts.spec.physical import BINARY, TEXT
from contracts.spec.spans import shown

# It is read as text, which drops its padding.
_SYNONYMS = ((r"char\([0-9]+\)", "padded"),)
_STARTS = {"string": '"', "array": "[", "object": "{", "boolean": "tf", "number": "-0123456789"}


def stored_of(spelled: str) -> Stored:
    return stored_as(spelled, _SYNONYMS)


def _array(document: str) -> str:
    return f"TRY_CAST({document} AS array(json))"


def _map(document: str) -> str:
    return f"TRY_CAST({document} AS map(varchar, json))"


class TrinoDialect(Dialect):
    title, name, flavour = "Trino", "trino", regex.JVM
    # Each query is compiled to Java methods, whose size is limited.
    widest = 200
    plain_functions = (
        r"(any|all|none)_match|is_(in)?finite|to_iso8601|from_iso8601_date|at_timezone|with_timezone|codepoint|"
        r"json_size|is_json_scalar|map_values|map_keys|array_(union|except)|day_of_year|luhn_check|url_extract_[a-z]+"
    )

    def number(self, value: Fraction) -> str:
        text = shown(value)
        if value.denominator == 1 and abs(value) < 2**63:
            return text
        is_decimal = re.fullmatch(r"-?[0-9.]+", text) and len(re.findall("[0-9]", text)) <= 38
        return f"DECIMAL '{text}'" if is_decimal else self.double(float(text))

    def timestamp(self, text: str, stored: Stored) -> str:
        return f"TIMESTAMP '{text}{' UTC' * stored.has_zone}'"

    def as_text(self, sql: str, stored: Stored) -> str:
        if stored.physical.family == TEXT:
            return sql
        if stored.kind in (*CONTAINERS, DOCUMENT):
            return f"json_format({self._as_json(sql, stored)})"
        if stored.physical.family == BINARY:
            return f"to_hex({sql})"
        if stored.is_float:
            # A cast writes 4.5E0.
            return f"IF({sql} IS NOT NULL, format('%s', {sql}))"
        if stored.kind == "timestamp" and stored.has_zone:
            return f"to_iso8601(at_timezone({sql}, 'UTC'))"
        text = f"CAST({sql} AS varchar)"
        return f"rtrim({text}, ' ')" if stored.spelled.startswith("char(") else text

    def _as_json(self, sql: str, stored: Stored, depth: int = 0) -> str:
        """Piece by piece, since Trino casts no UUID, bytes or time with a zone to JSON."""
        inner, item = dict(stored.inner or ()), f"_e{depth}"
        if stored.kind == "array":
            sql = f"transform({sql}, {item} -> {self._as_json(item, inner[ITEMS], depth + 1)})"
        elif stored.kind == "map":
            keys = f"transform_keys({sql}, ({item}, _x) -> {self.as_text(item, inner[KEY])})"
            sql = f"transform_values({keys}, (_x, {item}) -> {self._as_json(item, inner[VALUE], depth + 1)})"
        elif stored.kind == "object" and inner:
            parts = (self._as_json(self.member(sql, stored, name), part, depth) for name, part in inner.items())
            sql = f"IF({sql} IS NOT NULL, MAP(ARRAY[{', '.join(map(self.text, inner))}], ARRAY[{', '.join(parts)}]))"
        elif stored.kind not in ("integer", "number", "boolean", "object", DOCUMENT):
            sql = self.as_text(sql, stored)
        return f"CAST({sql} AS json)"

    def as_day(self, sql: str) -> str:
        return f"CAST({sql} AT TIME ZONE 'UTC' AS date)"

    def is_midnight(self, sql: str) -> str:
        return super().is_midnight(f"({sql} AT TIME ZONE 'UTC')")

    def count_if(self, condition: str) -> str:
        return f"count_if({condition})"

    def is_nan(self, sql: str) -> str:
        return f"is_nan({sql})"

    def member(self, sql: str, stored: Stored, name: str) -> str:
        return f"element_at({sql}, {self.text(name)})" if stored.kind == "map" else super().member(sql, stored, name)

    def size(self, sql: str, stored: Stored) -> str:
        return f"json_size({sql}, '$')" if stored.kind == DOCUMENT else f"cardinality({sql})"

    def has_repeats(self, sql: str, stored: Stored) -> str:
        items = _array(sql) if stored.kind == DOCUMENT else sql
        return f"cardinality(array_distinct({items})) < cardinality({items})"

    def items(self, source: str, name: str, stored: Stored, role: str, carried: str) -> str:
        is_document = stored.kind == DOCUMENT
        if role == ITEMS:
            each = _array(name) if is_document else name
        else:
            each = f"map_{role}s({_map(name) if is_document else name})"
        # UNNEST takes a row apart, so each item is put in one.
        item = "CAST(_e AS json)" if is_document else "_e"
        return (
            f"SELECT {carried}item FROM {source} CROSS JOIN UNNEST(transform({each}, _e -> ROW({item}))) AS _u (item)"
        )

    def document(self, sql: str) -> str:
        return f"NULLIF({sql}, JSON 'null')"

    def document_in(self, text: str) -> str:
        return f"TRY(json_parse({text}))"

    def document_member(self, sql: str, name: str) -> str:
        return f"element_at({_map(sql)}, {self.text(name)})"

    def document_is(self, sql: str, kind: str) -> str:
        return f"substr(json_format({sql}), 1, 1) IN ({', '.join(map(self.text, _STARTS[kind]))})"

    def document_text(self, sql: str) -> str:
        return f"COALESCE(json_extract_scalar({sql}, '$'), json_format({sql}))"

    def document_number(self, sql: str, *, is_whole: bool) -> Typed:
        if is_whole:
            return Typed(f"TRY_CAST(json_format({sql}) AS decimal(38, 17))", A_DECIMAL)
        return Typed(f"TRY_CAST(json_format({sql}) AS double)", A_DOUBLE)

    def from_iso(self, text: str, kind: str) -> str:
        if kind != "timestamp":
            return f"TRY_CAST({text} AS {'date' if kind == 'date' else 'time(9)'})"
        # A cast wants a space for the T, and +02:00 for +02 or +0200.
        zone = self.text("(:[0-9.]+[-+][0-9]{2}):?([0-9]{2})?$")
        padded = f"regexp_replace(translate({text}, 'TZz', ' '), {zone}, _m -> _m[1] || ':' || COALESCE(_m[2], '00'))"
        return f"TRY_CAST({padded} AS timestamp(9) with time zone)"
