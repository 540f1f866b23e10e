"""What one column allows and means, gathered from its types, its options, its enum and its rules that say `never`."""

import math
import re
from datetime import UTC, datetime, tzinfo
from fractions import Fraction
from typing import Any

from contracts.spec.model import Column
from contracts.spec.physical import DECIMAL, FLOAT, INTEGER, TEXT, UUID, Physical, physical
from contracts.spec.quality import Rule
from contracts.spec.spans import DAY, Bound, Span, exact, instant, shown
from meshgov.core.values import as_text

TEMPORAL = ("date", "timestamp", "time")
_UTC = ("utc", "etc/utc", "z", "gmt", "etc/gmt", "+00:00", "zulu", "universal", "etc/universal", "etc/zulu")
_FORMAT_NAMES = {"url": "uri", "e-mail": "email", "guid": "uuid", "datetime": "date-time"}


def zone_named(name: str) -> tzinfo | None:
    if name.strip().lower() in _UTC:
        return UTC
    if re.fullmatch(r"[-+](?:0[0-9]|1[0-4]):[0-5][0-9]", name):
        return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return None


class Domain:
    def __init__(self, column: Column) -> None:
        options = self._options = column.logical_type_options
        self.stored: Physical | None = physical(column.physical_type) if column.physical_type else None
        self.type = column.logical_type or (self.stored.logical if self.stored else "")
        self.required = column.required or column.primary_key
        self.unique = column.unique
        self.unit = as_text(column.custom("unit")).strip()
        self.format: str = options.get("format", "") if self.type in ("string", *TEMPORAL) else ""
        if self.type == "string":
            self.format = _FORMAT_NAMES.get(self.format.lower(), self.format.lower())
            self.format = self.format or ("uuid" if self.stored and self.stored.family == UUID else "")
        # ODCS has no place for the zone of a date, or of a time in a text.
        zone = options.get("defaultTimezone") or as_text(column.custom("defaultTimezone")) or "UTC"
        self.default_zone: str = "UTC" if zone.strip().lower() in _UTC else zone
        stored_zone = {"with": True, "without": False}.get(self.stored.zone if self.stored else "")
        self.has_zone: bool | None = options.get("timezone", stored_zone)
        self.patterns: set[str] = {options["pattern"]} if options.get("pattern") else set()
        # By the value's one spelling, the value as it was written.
        self.values = self._keyed([item.get("value") for item in column.enum]) if column.enum else None
        self.excluded: dict[str, Any] = {}
        # Those that are not folded into the above.
        self.rules = [rule for rule in map(Rule, column.quality) if not (rule.allows_none and self._absorb(rule))]

        self.stated_step = exact(options.get("multipleOf"))
        self.stated_range = Span(self._bound("minimum"), self._bound("maximum")) & Span(
            self._bound("exclusiveMinimum"), self._bound("exclusiveMaximum")
        )
        self.stated_length = Span.between(options.get("minLength") or None, options.get("maxLength"))
        self.count = Span.between(
            options.get("minItems") or options.get("minProperties") or options.get("dimensions") or None,
            options.get("maxItems", options.get("maxProperties", options.get("dimensions"))),
        )
        self.distinct_items: bool = options.get("uniqueItems", False)
        self.step, self.range, self.length = self.stated_step, self.stated_range, self.stated_length
        self.float_bits: int | None = None
        self._limit_by_types()

    def _limit_by_types(self) -> None:
        is_number = self.type in ("integer", "number")
        if self.type == "integer":
            self._only_multiples_of(Fraction(1))
        width = physical(self._options["format"]) if is_number and "format" in self._options else None
        for kind in filter(None, (self.stored, width)):
            if kind.size is None:
                continue
            if kind.family == TEXT and self.type == "string":
                self.length &= Span.between(None, kind.size)
            elif kind.family == FLOAT and self.type == "number":
                self.float_bits = min(kind.size, self.float_bits or 64)
            elif kind.family == INTEGER and is_number:
                low = 0 if kind.unsigned else -(2 ** (kind.size - 1))
                self.range &= Span.between(low, low + 2**kind.size - 1)
                self._only_multiples_of(Fraction(1))
            elif kind.family == DECIMAL and is_number:
                step = Fraction(10) ** -(kind.scale or 0)
                self.range &= Span.between(-(10**kind.size - 1) * step, (10**kind.size - 1) * step)
                self._only_multiples_of(step)

    def _only_multiples_of(self, step: Fraction) -> None:
        other = self.step or step
        self.step = Fraction(math.lcm(step.numerator, other.numerator), math.gcd(step.denominator, other.denominator))

    @property
    def reach(self) -> Span:
        """The range, drawn in to the outermost values that can occur."""
        step = DAY if self.type == "date" else self.step
        return self.range.on_steps(step) if step else self.range

    def _bound(self, key: str) -> Bound | None:
        if key not in self._options or (at := self.position(self._options[key])) is None:
            return None
        return Bound(at, key.startswith("exclusive"), self._options[key] if self.type in TEMPORAL else shown(at))

    def position(self, value: object) -> Fraction | None:
        """Where a value lies on the column's scale."""
        if self.type not in TEMPORAL:
            return exact(value)
        zone = zone_named(self.default_zone) if self.type == "timestamp" else UTC
        return instant(as_text(value).strip(), self.type, self.format, zone or UTC)

    def _keyed(self, values: list[Any]) -> dict[str, Any]:
        return {self.spelling(value): value for value in values if value is not None}

    def spelling(self, value: object) -> str:
        """1, 1.0 and "1" are one number; 1 and "1" are one text. Without a type, a text is no number."""
        if self.type == "string" or (isinstance(value, str) and not self.type):
            return as_text(value)
        at = self.position(value)
        return f"={as_text(value).lower() if at is None else shown(at)}"

    def typed_values(self) -> list[Any]:
        """The allowed values as JSON would hold them in a column of this type."""
        values = list((self.values or {}).values())
        if self.type in ("integer", "number"):
            numbers = (at for at in map(exact, values) if at is not None)
            return [int(at) if at.denominator == 1 else float(at) for at in numbers]
        return [as_text(value) for value in values] if self.type in ("string", *TEMPORAL) else values

    def _absorb(self, rule: Rule) -> bool:
        arguments = rule.arguments
        if rule.metric == "nullValues" and not arguments:
            self.required = True
        elif rule.metric == "duplicateValues" and not arguments:
            self.unique = True
        elif rule.metric == "missingValues" and arguments.keys() <= {"missingValues"}:
            missing = arguments.get("missingValues", [None, ""])
            self.required |= None in missing
            self.excluded |= self._keyed(missing)
        elif rule.metric == "invalidValues" and arguments and arguments.keys() <= {"validValues", "pattern"}:
            self.patterns |= {arguments["pattern"]} if "pattern" in arguments else set()
            if "validValues" in arguments:
                valid = self._keyed(arguments["validValues"])
                self.values = {key: value for key, value in valid.items() if self.values is None or key in self.values}
        else:
            return False
        return True
