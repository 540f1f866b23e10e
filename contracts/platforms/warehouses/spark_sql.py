"""Spark's types and SQL, which means the same in any time zone, and with ANSI mode on or off."""

import re
from datetime import tzinfo
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from contracts.checks import formats
from contracts.checks.fields import CONTAINERS, ITEMS, KEY, VALUE
from contracts.checks.stored import A_DECIMAL, A_DOUBLE, DOCUMENT, MOMENTS, NOTHING, Held, Stored, stored_as
from contracts.platforms.sql import regex
from contracts.platforms.sql.dialect import Dialect, Typed
from contracts.platforms.sql.plan import Key, Plan
from contracts.spec.physical import BINARY, OTHER, Physical
from contracts.spec.spans import moment_of, shown

if TYPE_CHECKING:
    from sqlglot import exp

_SYNONYMS = (("timestamp", "timestamptz"), ("void", NOTHING), ("string collate .*", "text"))
_KINDS = {"string": "STRING|DATE|TIMESTAMP|UUID", "number": "BIGINT|DECIMAL|DOUBLE|FLOAT"}
_AS_JSON = "map('timeZone', 'UTC', 'timestampFormat', '{0}X', 'timestampNTZFormat', '{0}')".format(
    "yyyy-MM-dd HH:mm:ss.SSSSSS"
)


def stored_of(kind: Any) -> Stored:
    """From the type itself, since its text does not quote the names of fields."""
    spelled, name = kind.simpleString(), kind.typeName()
    if name == "struct":
        name, parts = "object", [(part.name, part.dataType) for part in kind.fields]
    elif name == "array":
        parts = [(ITEMS, kind.elementType)]
    elif name == "map":
        parts = [(KEY, kind.keyType), (VALUE, kind.valueType)]
    else:
        return Stored(OTHER, spelled) if hasattr(kind, "sqlType") else stored_as(spelled, _SYNONYMS)
    return Stored(name, spelled, Physical(name), tuple(Held(role, stored_of(part)) for role, part in parts))


def _in_utc(instant: str) -> str:
    """What a clock in UTC shows. A cast would ask the session's zone."""
    return f"(TIMESTAMP_NTZ '1970-01-01 00:00:00' + INTERVAL '0.000001' SECOND * unix_micros({instant}))"


def _wall(sql: str) -> str:
    """Of a date, or of either kind of timestamp."""
    instant = _in_utc(f"CAST({sql} AS TIMESTAMP_LTZ)")
    return f"IF(typeof({sql}) = 'timestamp', {instant}, CAST({sql} AS TIMESTAMP_NTZ))"


def _array(document: str) -> str:
    return f"try_variant_get({document}, '$', 'array<variant>')"


def _map(document: str) -> str:
    return f"try_variant_get({document}, '$', 'map<string, variant>')"


class SparkDialect(Dialect):
    title, name, flavour = "Spark", "spark", regex.JVM
    quote_mark, backslashes, text_type = "`", True, "STRING"
    plain_functions = (
        r"forall|isnotnull|isnull|nanvl|pmod|bround|map_(keys|values|contains_key)|array_(union|except)|luhn_check|"
        r"try_(to_number|to_timestamp|to_date|mod|sum|avg)|unix_(date|micros|millis|seconds)|weekday|json_object_keys"
    )

    def __init__(self, *, has_variants: bool = True) -> None:
        self.has_variants = has_variants

    def why_unsafe(self, rule: "exp.Expr") -> str:
        from sqlglot import exp

        if rule.find(exp.QueryTransform):
            return "runs a program, which a rule may not"
        return "reads a secret, which a rule may not" if any(node.key == "secret" for node in rule.walk()) else ""

    def number(self, value: Fraction) -> str:
        text = shown(value)
        return text if len(re.findall("[0-9]", text)) <= 38 else self.double(float(text))

    def moment(self, at: Fraction, stored: Stored, zone: tzinfo) -> str:
        if stored == MOMENTS["time"]:
            return f"TIMESTAMP_NTZ '1970-01-01 {moment_of(at).time()}'"
        return super().moment(at, stored, zone)

    def timestamp(self, text: str, stored: Stored) -> str:
        return f"TIMESTAMP_LTZ '{text}Z'" if stored.has_zone else f"TIMESTAMP_NTZ '{text}'"

    def as_text(self, sql: str, stored: Stored) -> str:
        if stored.kind in (*CONTAINERS, DOCUMENT):
            return f"to_json({sql}, {_AS_JSON})"
        if stored.physical.family == BINARY:
            return f"hex({sql})"
        if stored == MOMENTS["time"]:
            return f"substr(CAST({sql} AS STRING), 12)"
        return f"CAST({_in_utc(sql) if stored.has_zone else sql} AS STRING)"

    def as_day(self, sql: str) -> str:
        return f"CAST({_wall(sql)} AS DATE)"

    def is_midnight(self, sql: str) -> str:
        return f"{_wall(sql)} = CAST({self.as_day(sql)} AS TIMESTAMP_NTZ)"

    def floor(self, sql: str, stored: Stored) -> str:
        """Of a float it is a BIGINT, which may overflow. One that large has no fraction."""
        return f"IF(ABS({sql}) < 9e15D, CAST(FLOOR({sql}) AS DOUBLE), {sql})" if stored.is_float else f"FLOOR({sql})"

    def exactly(self, text: str) -> str:
        return f"CAST({text} AS STRING)"

    def finds(self, text: str, pattern: str) -> str:
        """Java would look around between the halves of an emoji, unless the pattern has such a character itself."""
        return super().finds(text, pattern + "\U0001f600{0}" * bool(re.search(r"\(\?<?!", pattern)))

    def member(self, sql: str, stored: Stored, name: str) -> str:
        return f"try_element_at({sql}, {self.text(name)})" if stored.kind == "map" else f"{sql}.{self.quoted(name)}"

    def size(self, sql: str, stored: Stored) -> str:
        if stored.kind != DOCUMENT:
            return f"size({sql})"
        return f"IF({self.document_is(sql, 'array')}, size({_array(sql)}), size({_map(sql)}))"

    def has_repeats(self, sql: str, stored: Stored) -> str:
        """As texts, since maps and variants have no equality, and a collation has its own."""
        items, item = (_array(sql), stored) if stored.kind == DOCUMENT else (sql, dict(stored.inner or ())[ITEMS])
        if item.kind in (*CONTAINERS, DOCUMENT, "string"):
            items = f"transform({items}, _e -> {self.as_text('_e', item)})"
        return f"size(array_distinct({items})) < size({items})"

    def items(self, source: str, name: str, stored: Stored, role: str, carried: str) -> str:
        is_document = stored.kind == DOCUMENT
        if role == ITEMS:
            each = _array(name) if is_document else name
        else:
            each = f"map_{role}s({_map(name) if is_document else name})"
        each = f"CAST({each} AS ARRAY<VARIANT>)" if is_document and role == KEY else each
        return f"SELECT {carried}explode({each}) AS item FROM {source}"

    def document(self, sql: str) -> str:
        return f"IF(is_variant_null({sql}), NULL, {sql})" if self.has_variants else sql

    def document_in(self, text: str) -> str:
        if not self.has_variants:
            self.cannot("read JSON from a text, before version 4,")
        return f"try_parse_json({text})"

    def document_member(self, sql: str, name: str) -> str:
        return f"try_element_at({_map(sql)}, {self.text(name)})"

    def document_is(self, sql: str, kind: str) -> str:
        return self.finds(f"schema_of_variant({sql})", f"^({_KINDS.get(kind, kind.upper())})")

    def document_text(self, sql: str) -> str:
        written = f"trim(BOTH '\"' FROM to_json({sql}, {_AS_JSON}))"
        return f"IF(schema_of_variant({sql}) = 'STRING', CAST({sql} AS STRING), {written})"

    def document_number(self, sql: str, *, is_whole: bool) -> Typed:
        if is_whole:
            return Typed(f"try_variant_get({sql}, '$', 'decimal(38, 17)')", A_DECIMAL)
        return Typed(f"try_variant_get({sql}, '$', 'double')", A_DOUBLE)

    def from_iso(self, text: str, kind: str) -> str:
        if kind == "date":
            return f"try_cast({text} AS DATE)"
        if kind == "time":
            return f"try_cast('1970-01-01 ' || {text} AS TIMESTAMP_NTZ)"
        # A zone is read only after seconds, and a time without one would be the session's.
        timed = f"upper(IF(length({text}) = 10, {text} || ' 00:00', {text}))"
        whole = f"regexp_replace({timed}, '^(.{{16}})(?!:)', '$1:00')"
        return f"try_cast({whole} || IF({self.finds(text, formats.WITH_ZONE)}, '', 'Z') AS TIMESTAMP_LTZ)"


class SparkPlan(Plan):
    def pairs(self, own: Key, other: Key) -> list[tuple[str, str]]:
        """A time with a zone meets one without, or a date, in UTC."""
        found = super().pairs(own, other)
        for at, (first, second) in enumerate(zip(own.values, other.values, strict=True)):
            is_temporal = {first.stored.kind, second.stored.kind} <= {"date", "timestamp"}
            if is_temporal and first.stored.has_zone != second.stored.has_zone:
                found[at] = (_wall(found[at][0]), _wall(found[at][1]))
        return found
