"""Quality rules: what each measures, and which results it accepts."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

from contracts.spec.model import Key, Node
from contracts.spec.spans import exact
from meshgov.core.values import Json, as_list, as_text
from meshgov.core.words import spaced

METRICS = ("nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount")
OPERATORS: dict[str, Callable[..., bool]] = {
    "mustBe": operator.eq,
    "mustNotBe": operator.ne,
    "mustBeGreaterThan": operator.gt,
    "mustBeGreaterOrEqualTo": operator.ge,
    "mustBeLessThan": operator.lt,
    "mustBeLessOrEqualTo": operator.le,
    "mustBeBetween": lambda result, low, high: low < result < high,
    "mustNotBeBetween": lambda result, low, high: not low < result < high,
}
PLACEHOLDER = re.compile(r"\$?\{(object|model|table|property|field|column|schema)\}")
_SQL_TOKEN = re.compile(r"""('(?:[^']|'')*+'|"(?:[^"]|"")*+")|(--[^\n]*+|/\*.*?(?:\*/|\Z))|\w++|\S""", re.DOTALL)


class Rule(Node):
    type = Key("library")
    metric = Key("")
    query = Key("")
    engine = Key("")
    name = Key("")
    description = Key("")
    severity = Key("")
    unit = Key("")
    arguments = Key[Json]({})
    implementation = Key[Any]("")

    @property
    def binds(self) -> bool:
        """Whether data that breaks it fails. Otherwise it only warns, or is prose."""
        return self.type != "text" and self.severity.strip().lower() not in ("warning", "warn", "info")

    @cached_property
    def operator(self) -> str:
        return next((key for key in self.data if key in OPERATORS), "")

    @cached_property
    def limits(self) -> list[Fraction]:
        """Empty where the result is not compared with numbers."""
        limits = [exact(limit) for limit in as_list(self.data.get(self.operator))]
        fits = None not in limits and len(limits) == 1 + self.operator.endswith("Between")
        return [limit for limit in limits if limit is not None] if fits else []

    @property
    def in_percent(self) -> bool:
        return self.unit.strip().lower() in ("percent", "%", "percentage")

    def accepts(self, result: Fraction) -> bool:
        return not self.limits or OPERATORS[self.operator](result, *self.limits)

    def results(self, limits: Iterable[Fraction]) -> list[Fraction]:
        """Enough possible results to tell any two rules with these limits apart."""
        marks = sorted({Fraction(0), *limits, *([Fraction(100)] if self.in_percent else [])})
        points = [marks[0] - 1, *marks, marks[-1] + 1, *((a + b) / 2 for a, b in pairwise(marks))]
        if self.type != "library":
            return points
        if self.in_percent:
            return [point for point in points if 0 <= point <= 100]
        return [Fraction(count) for point in points for count in (math.floor(point), math.ceil(point)) if count >= 0]

    @property
    def allows_none(self) -> bool:
        """Whether it says `never`, which makes it a constraint on each value."""
        if self.type != "library" or not self.binds:
            return False
        return {result for result in self.results(self.limits) if self.accepts(result)} == {0}

    def __str__(self) -> str:
        if self.type == "library":
            subject = spaced(self.metric).lower() + "".join(f" ({as_text(value)})" for value in self.arguments.values())
        else:
            subject = " ".join((self.name or self.query or self.description or as_text(self.implementation)).split())
        limit = f" {spaced(self.operator).lower()} {as_text(self.data[self.operator])}" if self.operator else ""
        return f"{subject[:200]}{limit}{' percent' * self.in_percent}"


def plain_sql(query: str, table: str, column: str) -> str:
    """One spelling of a query: without comments, spacing, letter case or placeholders."""
    own = {"object": table, "model": table, "table": table, "property": column, "field": column, "column": column}
    query = PLACEHOLDER.sub(lambda name: own.get(name[1], name[0]), query)
    return " ".join(token[1] or token[0].lower() for token in _SQL_TOKEN.finditer(query) if not token[2]).rstrip("; ")
