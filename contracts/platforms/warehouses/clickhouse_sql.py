"""ClickHouse's types and SQL. A read-only account cannot change settings, so the SQL leans on few."""

import re
from fractions import Fraction
from typing import TYPE_CHECKING

from contracts.checks.fields import CONTAINERS, ITEMS, KEY, VALUE
from contracts.checks.stored import A_DECIMAL, A_DOUBLE, DOCUMENT, Held, Stored, stored_as
from contracts.platforms.sql.dialect import Dialect, Typed
from contracts.platforms.sql.plan import Key, Plan
from contracts.spec.physical import INTEGER, TEXT, Physical
from contracts.spec.spans import shown

if TYPE_CHECKING:
    from sqlglot import exp

_SYNONYMS = (
    # With or without a zone in its type, it is a point in time.
    (r"datetime(64)?(\(.*)?", "timestamptz"),
    (r"time64.*", "time"),
    ("int8", "tinyint"),
    ("bfloat16", "float"),
    # It is read as text, which drops its padding.
    (r"fixedstring.*", "padded"),
    (r"(json|object|dynamic|variant)(\(.*)?", "json"),
)
_KINDS = {"string": "'String'", "number": "'Int64', 'UInt64', 'Double'", "boolean": "'Bool'"}
_MAY_BE_NULL = Physical("object", text="nullable")


def stored_of(spelled: str, may_be_null: bool = False) -> Stored:
    found = stored_as(spelled, _SYNONYMS)
    return _mended(found, may_be_null or "Nullable(Tuple(" in spelled)


def _mended(stored: Stored, may_be_null: bool) -> Stored:
    if wrapped := re.fullmatch(r"SimpleAggregateFunction\(\w+(?:\([^)]*\))?, (.+)\)", stored.spelled, re.DOTALL):
        return stored_of(wrapped[1], may_be_null)
    if nested := re.fullmatch(r"Nested\((.+)\)", stored.spelled, re.DOTALL):
        return stored_of(f"Array(Tuple({nested[1]}))", may_be_null)
    if stored.spelled in ("Int256", "UInt256"):
        return Stored("integer", stored.spelled, Physical(INTEGER, 256, unsigned=stored.spelled[0] == "U"))
    inner = stored.inner and tuple(Held(name, _mended(part, may_be_null)) for name, part in stored.inner)
    is_unsure = may_be_null and stored.kind == "object"
    return stored._replace(inner=inner, physical=_MAY_BE_NULL if is_unsure else stored.physical)


def readable(sql: str, stored: Stored) -> str:
    """A document is worked on as its text."""
    return f"toJSONString({sql})" if stored.kind == DOCUMENT else sql


def _scaled(number: str) -> str:
    return f"toDecimal256({number}, 38)"


class ClickHouseDialect(Dialect):
    title, name = "ClickHouse", "clickhouse"
    quote_mark, backslashes = "`", True
    # By default a query may have 256 KB.
    widest = 500
    plain_functions = (
        r"to(u?int|float|decimal|date|datetime)[0-9]*(or(null|zero|default))?|tostartof[a-z]+|toyyyymm(dd)?|"
        r"to(string|year|quarter|month|dayof(week|month|year)|hour|minute|second|unixtimestamp|timezone|monday)|"
        r"(add|subtract)(second|minute|hour|day|week|month|year)s|(length|lower|upper|substring|position)utf8|"
        r"(not)?empty|is(not)?null|is(in)?finite|has(all|any)|multiif|intdiv|modulo|yesterday|now64|assumenotnull|"
        r"isvalid(json|utf8)|json(has|length|type|extract(u?int|float|bool|string|raw))|map(keys|values|contains)|"
        r"array(exists|all|count|uniq|avg)|tupleelement|indexof"
    )

    def why_unsafe(self, rule: "exp.Expr") -> str:
        from sqlglot import exp

        for node in rule.walk():
            if (
                isinstance(node, exp.Apply)
                or node.arg_key == "settings"
                or (isinstance(node.parent, exp.Query) and node.arg_key == "format")
            ):
                return "has APPLY, SETTINGS or FORMAT, which a rule may not"
            if isinstance(node, exp.In) and not node.args.get("query") and len(node.expressions) < 2:
                among = node.args.get("field") or next(iter(node.expressions), None)
                if among and among.find(exp.Identifier):
                    return "has a name after IN, which ClickHouse may take for a table. Write has(), = or a SELECT"
            is_higher = isinstance(node, exp.Func) and re.match(
                r"array(?!(string)?concat|element|slice|intersect)\w+\([`\"]?\w+[`\"]?,", node.sql(self.name), re.I
            )
            if is_higher:
                return "passes a function by its name. Write it out, as x -> f(x)"
        return ""

    def quoted(self, *steps: str) -> str:
        return super().quoted(*(step.replace("\\", "\\\\") for step in steps))

    def text(self, value: str) -> str:
        # The driver would take a query that has these words anywhere for an insert.
        return re.sub(r"(?i)(?<=\s)i(?=nsert\s*into)", lambda i: rf"\x{ord(i[0]):x}", super().text(value))

    def number(self, value: Fraction) -> str:
        """A literal with a point, or beyond 64 bits, would be a float."""
        text = shown(value)
        if len(text) > 76 or not re.fullmatch(r"-?[0-9.]+", text):
            return self.double(float(text))
        if value.denominator == 1:
            return text if -(2**63) <= value < 2**64 else f"toInt256('{text}')"
        return f"toDecimal256('{text}', {len(text.partition('.')[2])})"

    def double(self, value: float) -> str:
        # A literal is read exactly, and a cast from text only nearly.
        return f"toFloat64({value!r})"

    def timestamp(self, text: str, stored: Stored) -> str:
        return f"toDateTime64('{text}', 6, 'UTC')"

    def day(self, text: str) -> str:
        return f"toDate32('{text}')"

    def time(self, text: str) -> str:
        return f"CAST('{text}' AS Time64(6))"

    def as_text(self, sql: str, stored: Stored) -> str:
        if stored.kind == DOCUMENT or stored.physical.family == TEXT:
            return sql
        return f"toString({sql}, 'UTC')" if stored.kind == "timestamp" else f"toString({sql})"

    def as_double(self, sql: str) -> str:
        return f"toFloat64({sql})"

    def as_day(self, sql: str) -> str:
        return f"toDate32({sql}, 'UTC')"

    def is_midnight(self, sql: str) -> str:
        return f"match(toString({sql}, 'UTC'), '[ T]00:00:00[.0Z]*$')"

    def count_if(self, condition: str) -> str:
        return f"countIf({condition})"

    def length(self, text: str) -> str:
        return f"lengthUTF8({text})"

    def remainder(self, sql: str, divisor: str) -> str:
        """`%` takes no heed of the scales of decimals: by it, 19.99 is a multiple of 0.1."""
        rest = f"reinterpretAsInt256({_scaled(sql)}) % reinterpretAsInt256({_scaled(divisor)})"
        return f"({rest} <> 0 OR {_scaled(sql)} <> {sql})"

    def is_nan(self, sql: str) -> str:
        return f"isNaN({sql})"

    def finds(self, text: str, pattern: str) -> str:
        return f"match({text}, {self.text(pattern)})"

    def member(self, sql: str, stored: Stored, name: str) -> str:
        is_map, key = stored.kind == "map", self.text(name)
        part = dict(stored.inner or ())[VALUE if is_map else name]
        # These cannot be NULL, so one that is absent would pass for an empty one.
        if is_map and part.kind in CONTAINERS:
            self.cannot("look up a map's key whose value is an array, a tuple or a map")
        if stored.physical == _MAY_BE_NULL and part.kind in ("array", "map"):
            self.cannot("look at an array or a map in a tuple that may be NULL")
        if is_map:
            return f"if(mapContains({sql}, {key}), {readable(f'{sql}[{key}]', part)}, NULL)"
        return readable(f"tupleElement({sql}, {key})", part)

    def size(self, sql: str, stored: Stored) -> str:
        return f"JSONLength({sql})" if stored.kind == DOCUMENT else f"length({sql})"

    def has_repeats(self, sql: str, stored: Stored) -> str:
        items = f"JSONExtractArrayRaw(ifNull({sql}, '[]'))" if stored.kind == DOCUMENT else sql
        return f"arrayUniq({items}) < length({items})"

    def items(self, source: str, name: str, stored: Stored, role: str, carried: str) -> str:
        if stored.kind != DOCUMENT:
            each = name if role == ITEMS else f"map{role.title()}s({name})"
            item = readable("_e", dict(stored.inner or ()).get(role, stored))
        elif role == ITEMS:
            each, item = f"JSONExtractArrayRaw(ifNull({name}, '[]'))", "_e"
        else:
            each = f"JSONExtractKeysAndValuesRaw(ifNull({name}, '{{}}'))"
            item = "toJSONString(_e.1)" if role == KEY else "_e.2"
        return f"SELECT {carried}{item} AS item FROM {source} ARRAY JOIN {each} AS _e"

    def document(self, sql: str) -> str:
        return f"nullIf(nullIf({sql}, 'null'), '')"

    def document_in(self, text: str) -> str:
        return f"nullIf(JSONExtractRaw({text}), '')"

    def document_member(self, sql: str, name: str) -> str:
        return f"JSONExtractRaw({sql}, {self.text(name)})"

    def document_is(self, sql: str, kind: str) -> str:
        return f"toString(JSONType({sql})) IN ({_KINDS.get(kind) or self.text(kind.title())})"

    def document_text(self, sql: str) -> str:
        return f"if(startsWith({sql}, '\"'), JSONExtractString({sql}), {sql})"

    def document_number(self, sql: str, *, is_whole: bool) -> Typed:
        if is_whole:
            return Typed(f"toDecimal256OrNull({sql}, 20)", A_DECIMAL)
        return Typed(f"JSONExtractFloat({sql})", A_DOUBLE)

    def from_iso(self, text: str, kind: str) -> str:
        if kind == "time":
            return f"accurateCastOrNull(if(length({text}) = 5, concat({text}, ':00'), {text}), 'Time64(6)')"
        if kind == "date":
            return f"toDate32OrNull({text})"
        return f"parseDateTime64BestEffortOrNull(upper({text}), 6, 'UTC')"


class ClickHousePlan(Plan):
    def pairs(self, own: Key, other: Key) -> list[tuple[str, str]]:
        """A join needs a type that holds both ends, and ClickHouse knows none for Int64 and Float64."""
        found = super().pairs(own, other)
        for at, values in enumerate(zip(own.values, other.values, strict=True)):
            first, second = (value.stored for value in values)
            if {first.kind, second.kind} == {"date", "timestamp"}:
                # Otherwise a day would start in the server's zone.
                found[at] = (f"toDateTime64({found[at][0]}, 9, 'UTC')", f"toDateTime64({found[at][1]}, 9, 'UTC')")
            elif {first.kind, second.kind} <= {"integer", "number"} and first.physical != second.physical:
                is_whole = first.kind == second.kind == "integer"
                cast = self.dialect.as_double if first.is_float or second.is_float else _scaled
                if not is_whole or first.physical.unsigned != second.physical.unsigned:
                    found[at] = (cast(found[at][0]), cast(found[at][1]))
        return found
