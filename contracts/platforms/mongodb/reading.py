"""The expression that reads a BSON value as its promised type, and is null where the value has another."""

import math
import re
from typing import NamedTuple

from bson import Binary

from contracts.checks import formats
from contracts.checks.fields import Field
from contracts.platforms.mongodb.expressions import Expression, is_a, let, matches, when
from contracts.spec.domain import TEMPORAL
from contracts.spec.physical import TEXT
from contracts.spec.spans import strptime_format

DAY = 86_400_000
_PLAIN = {"boolean": "bool", "object": "object", "map": "object", "array": "array"}
_ISO_FORMAT = re.compile(r"(%Y-%m-%d)?([T ]?%H:%M(:%S(\.%f)?)?(%z|Z)?)?")
_ISO_PARTS = "^(....)-(..)-(..)(?:.(..):(..)(?::([0-9.]+))?)?(?:[Zz]|(.+))?$"


class Gap(NamedTuple):
    """Values that the server cannot judge. If there is one, the check is skipped."""

    condition: Expression
    reason: str


def is_uuid(value: Expression) -> Expression:
    """Binary data sorts by its length, then by its subtype."""
    return {"$and": [{"$gte": [value, Binary(bytes(16), 4)]}, {"$lte": [value, Binary(b"\xff" * 16, 4)]}]}


def typed(raw: str, field: Field, spells_uuids: bool) -> Expression:
    """Ids become texts. Times become milliseconds since 1970, or since midnight."""
    kind = field.kind
    if kind in _PLAIN:
        return when(is_a(raw, _PLAIN[kind]), raw)
    if kind in TEMPORAL:
        return moment(raw, field)
    if kind == "number":
        return when({"$isNumber": raw}, raw)
    if kind == "integer":
        is_whole = {"$and": [{"$eq": [raw, {"$trunc": raw}]}, {"$gt": [raw, -math.inf]}, {"$lt": [raw, math.inf]}]}
        return when(is_a(raw, "int", "long"), raw, when({"$isNumber": raw}, when(is_whole, raw)))
    is_id = {"$or": [is_a(raw, "objectId"), *[is_uuid(raw)] * spells_uuids]}
    other = when(is_a(raw, "binData"), raw) if kind == "string" else raw
    return when(is_a(raw, "string"), raw, when(is_id, {"$toString": raw}, other))


def may_be_written(field: Field) -> bool:
    """BSON has a type for timestamps, so a text is one only if the contract says so. It has none for days or times."""
    promised = field.domain.stored
    is_said = field.read_as or field.domain.format or (promised and promised.family == TEXT)
    return field.kind != "timestamp" or bool(is_said)


def moment(raw: str, field: Field) -> Expression:
    written = when(is_a(raw, "string"), _written(raw, field)) if may_be_written(field) else None
    if field.kind == "time":
        return written
    if field.kind == "date":
        day = let("at", {"$toLong": raw}, lambda at: when({"$eq": [{"$mod": [at, DAY]}, 0]}, at))
        return when(is_a(raw, "date"), day, written)
    return when(is_a(raw, "date", "timestamp"), {"$toLong": {"$toDate": raw}}, written)


def gaps(raw: Expression, field: Field) -> list[Gap]:
    if field.kind in TEMPORAL and not _is_readable(_directives(field), field.kind):
        return [Gap(is_a(raw, "string"), f"MongoDB cannot read times that are written as {field.domain.format}")]
    return []


def _directives(field: Field) -> str:
    """Nothing for ISO 8601."""
    found = strptime_format(field.domain.format) or ""
    return "" if _ISO_FORMAT.fullmatch(found) else found


def _is_readable(directives: str, kind: str) -> bool:
    """The server wants a whole day, and of a time either nothing or hours, minutes and seconds."""
    used = "".join(sorted(re.findall("%(.)", directives))).removesuffix("z")
    return used in {"date": ("", "Ydm"), "time": ("", "HMS"), "timestamp": ("", "Ydm", "HMSYdm")}[kind]


def _written(text: str, field: Field) -> Expression:
    directives, is_time = _directives(field), field.kind == "time"
    zone = {"$literal": field.domain.default_zone if field.kind == "timestamp" else "UTC"}
    whole = {"$concat": ["1970-01-01 ", text]} if is_time else text
    if not directives:
        parts = let("found", {"$regexFind": {"input": whole, "regex": _ISO_PARTS}}, lambda found: _iso(found, zone))
        return when(matches(text, formats.ISO[field.kind]), parts)
    if not _is_readable(directives, field.kind):
        return None
    reading = {"dateString": whole, "format": {"$literal": "%Y-%m-%d " * is_time + directives}, "onError": None}
    return {"$toLong": {"$dateFromString": reading | ({} if "%z" in directives else {"timezone": zone})}}


def _iso(found: str, zone: Expression) -> Expression:
    """The seconds are added as a decimal, since a BSON date would drop what is finer than a millisecond."""

    def part(at: int, default: Expression = "0") -> Expression:
        return {"$ifNull": [{"$arrayElemAt": [f"{found}.captures", at]}, default]}

    numbers = {name: {"$toInt": part(at)} for at, name in enumerate(("year", "month", "day", "hour", "minute"))}
    is_utc = {"$regexMatch": {"input": f"{found}.match", "regex": "[Zz]$"}}
    minute = {"$dateFromParts": numbers | {"timezone": part(6, when(is_utc, "UTC", zone))}}
    return {"$add": [{"$toLong": minute}, {"$multiply": [{"$toDecimal": part(5)}, 1000]}]}
