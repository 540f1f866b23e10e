"""Turns the measures of one table into as few scans as possible: one for its rows, and one for each array."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from contracts.checks import measures as m
from contracts.checks.fields import Field
from contracts.checks.stored import CELL, DOCUMENT
from contracts.platforms.sql.conditions import NO, Conditions, NeedsValues, either
from contracts.platforms.sql.grain import Grain, Value

if TYPE_CHECKING:
    from contracts.checks.narrowing import Narrowing


class Test(NamedTuple):
    condition: str
    shown: str
    present: str


class ByValue(NamedTuple):
    """A pattern that the platform cannot run, on the text that `text` names. `other` names the other faults."""

    pattern: str
    text: str
    other: str
    present: str


class Key(NamedTuple):
    # Named so that equal means equal.
    parts: list[str]
    shown: list[str]
    present: str
    values: list[Value]

    @property
    def is_whole(self) -> str:
        return " AND ".join(f"{part} IS NOT NULL" for part in self.parts)


@dataclass
class Scan:
    grain: Grain
    tests: dict[m.Faulty, Test] = field(default_factory=dict)
    by_value: dict[m.Faulty, ByValue] = field(default_factory=dict)
    keys: dict[m.Duplicates, Key] = field(default_factory=dict)
    newest: dict[m.Newest, Value] = field(default_factory=dict)
    # Each names the logarithm of a value's size, which is NULL for zero and for what is not finite.
    magnitudes: dict[m.Magnitude, str] = field(default_factory=dict)

    @property
    def presences(self) -> list[str]:
        """The conditions under which values are judged. The first is none, which counts all rows."""
        parts: list[Test | ByValue | Key] = [*self.tests.values(), *self.by_value.values(), *self.keys.values()]
        return list(dict.fromkeys(["", *(part.present for part in parts)]))


class Plan:
    def __init__(self, root: Grain, measures: Iterable[m.Measure], where: "Narrowing | None") -> None:
        self.root, self.dialect = root, root.dialect
        self.scans = {root: Scan(root)}
        self.skipped: dict[m.Measure, m.Outcome] = {}
        if where:
            self._narrow(where)
        for measure in measures:
            try:
                self._add(measure)
            except m.Unsupported as why:
                self.skipped[measure] = why

    def _narrow(self, where: "Narrowing") -> None:
        used, unread = [], []

        def spelled(found: Field) -> str:
            _, value = self.root.locate(found)
            if value.doubt:
                raise m.Broken(f"--where cannot use {found.label}: {value.doubt}")
            used.append(value.typed)
            if found.top.stored.kind == CELL or (found.stored.kind == DOCUMENT and not found.parent):
                unread.append(Conditions(self.dialect, found, value).of(m.WrongType()))
            return value.typed

        condition = where.sql(self.dialect.name, spelled)
        # A row whose value cannot be read might be a new one.
        self.root.kept = self.root.let(
            condition if either(unread) == NO else f"COALESCE({condition}, {either(unread)})", used
        )

    def _scan(self, grain: Grain) -> Scan:
        return self.scans.setdefault(grain, Scan(grain))

    def _add(self, measure: m.Measure) -> None:
        if isinstance(measure, m.Faulty):
            self._add_test(measure)
        elif isinstance(measure, m.Duplicates):
            grain, key = self.key(measure.fields)
            self._scan(grain).keys[measure] = key
        elif isinstance(measure, m.Newest):
            grain, value = self.root.locate(measure.field)
            Conditions(self.dialect, measure.field, value).sure()
            self._scan(grain).newest[measure] = value
        elif isinstance(measure, m.Magnitude):
            grain, value = self.root.locate(measure.field)
            Conditions(self.dialect, measure.field, value).sure()
            is_sized = f"{value.typed} BETWEEN 1e-30 AND 1e30 OR {value.typed} BETWEEN -1e30 AND -1e-30"
            size = f"CASE WHEN {is_sized} THEN LN(ABS(CAST({value.typed} AS {self.dialect.double_type}))) END"
            self._scan(grain).magnitudes[measure] = grain.let(size, [value.typed])

    def _add_test(self, measure: m.Faulty) -> None:
        grain, value = self.root.locate(measure.field)
        conditions, found, pattern = Conditions(self.dialect, measure.field, value), [], None
        for fault in measure.faults:
            try:
                found.append(conditions.of(fault))
            except NeedsValues as needed:
                pattern = needed.pattern
        if pattern is None:
            self._scan(grain).tests[measure] = Test(either(found), conditions.shown(measure.faults), value.present)
        else:
            text = grain.let(self.dialect.exactly(conditions.text()), [value.typed])
            other = grain.let(f"CASE WHEN {either(found)} THEN 1 ELSE 0 END", [value.typed])
            self._scan(grain).by_value[measure] = ByValue(pattern, text, other, value.present)

    def key(self, fields: tuple[Field, ...]) -> tuple[Grain, Key]:
        grain, values = self.root.together(fields)
        parts, shown = [], []
        for found, value in zip(fields, values, strict=True):
            parts.append(grain.let(Conditions(self.dialect, found, value).comparable(), [value.typed]))
            shown.append(self.dialect.as_text(value.typed, value.stored))
        return grain, Key(parts, shown, values[0].present, values)

    def pairs(self, own: Key, other: Key) -> list[tuple[str, str]]:
        """What to compare at the two ends of a foreign key. A number and a text meet as texts."""
        found = []
        for at, values in enumerate(zip(own.values, other.values, strict=True)):
            kinds = {value.stored.kind for value in values}
            if any(value.doubt for value in values):
                raise m.Unsupported(values[0].doubt or values[1].doubt)
            if len(kinds) == 1 or kinds in ({"integer", "number"}, {"date", "timestamp"}):
                found.append((own.parts[at], other.parts[at]))
            else:
                found.append((self.dialect.exactly(own.shown[at]), self.dialect.exactly(other.shown[at])))
        return found
