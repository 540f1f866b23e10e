"""Takes all measures of a collection in one pass."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from contracts.checks import measures as m
from contracts.checks.fields import Field
from contracts.platforms.mongodb import expressions as x
from contracts.platforms.mongodb import keys, reading, samples
from contracts.platforms.mongodb.conditions import Conditions
from contracts.platforms.mongodb.expressions import Expression, when
from contracts.platforms.mongodb.session import Collection, Document, Session
from contracts.platforms.mongodb.values import Values, grain, shared_grain
from contracts.platforms.sql import regex
from contracts.spec.spans import moment_of

# How many different values may be fetched for a pattern that PCRE cannot run.
MOST_VALUES = 100_000
Later = Callable[[], Any]


@dataclass(frozen=True)
class Documents:
    """Those of a collection that a run looks at."""

    session: Session
    collection: Collection
    # The stages of `--where`.
    narrowing: list[Document]
    notes: list[str]

    @property
    def all(self) -> "Documents":
        return replace(self, narrowing=[])

    def values(self, *, may_fold: bool = False) -> Values:
        return Values(may_fold=may_fold or self.collection.may_fold, spells_uuids=self.session.version >= [8])

    def pipeline(self, values: Values, stages: list[Document]) -> list[Document]:
        return [*self.narrowing, values.stage, *stages]

    def through(self, values: Values, stages: list[Document]) -> list[Document]:
        return self.session.aggregate(self.collection, self.pipeline(values, stages))


class Scan:
    """Each thing that is asked of it gives a function, which has the answer after `run`."""

    def __init__(self, documents: Documents) -> None:
        self.documents, self.values = documents, documents.values()
        self.names: dict[str, str] = {}
        self.figures: Document = {}
        self.facets: dict[str, list[Document]] = {}
        self.found: Document = {}
        self.rows = self.count(None, True)

    def figure(self, accumulator: Document) -> Later:
        name = self.names.setdefault(repr(accumulator), f"f{len(self.names)}")
        self.figures[name] = accumulator
        return lambda: self.found.get(name)

    def count(self, items: Field | None, condition: Expression) -> Callable[[], int]:
        figure = self.figure({"$sum": self.values.total(items, when(condition, 1, 0))})
        return lambda: int(figure() or 0)

    def run(self) -> None:
        stages = [{"$group": {"_id": None} | self.figures}]
        if not self.facets:
            self.found = next(iter(self.documents.through(self.values, stages)), {})
            return
        (found,) = self.documents.through(self.values, [{"$facet": {"all": stages} | self.facets}])
        self.found = {name: rows[0]["count"] for name, rows in found.items() if rows and name != "all"}
        self.found |= next(iter(found["all"]), {})

    def ask(self, measure: m.Measure) -> Callable[[], m.Outcome]:
        if isinstance(measure, m.Faulty):
            return self._faulty(measure)
        if isinstance(measure, m.Duplicates):
            return self.unless_gaps(measure.fields, self._duplicates(measure.fields))
        if isinstance(measure, m.Newest):
            return self.unless_gaps([measure.field], self._newest(measure.field))
        return lambda: m.Measured(total=self.rows())

    def unless_gaps(self, fields: Sequence[Field], outcome: Later, gaps: Sequence[reading.Gap] | None = None) -> Later:
        if gaps is None:
            gaps = [gap for field in fields for gap in reading.gaps(self.values.of(field).raw, field)]
        counts = [(self.count(grain(fields[0]), gap.condition), gap.reason) for gap in gaps]
        return lambda: next((m.Unsupported(reason) for count, reason in counts if count()), None) or outcome()

    def _faulty(self, measure: m.Faulty) -> Later:
        items, conditions = grain(measure.field), Conditions(self.values, measure.field)
        count = self.count(items, x.either(map(conditions.of, measure.faults)))
        total = self.count(items, conditions.present)

        def outcome() -> m.Outcome:
            if conditions.pattern is not None:
                return _by_value(self.documents, measure, conditions.pattern, total())
            return m.Measured(count(), total(), functools.partial(_failing, self.documents, measure, count()))

        return self.unless_gaps([measure.field], outcome, conditions.gaps)

    def _duplicates(self, fields: tuple[Field, ...]) -> Later:
        total, name = self.count(shared_grain(fields), self.values.of(fields[0]).present), f"k{len(self.facets)}"
        self.facets[name] = keys.surplus(self.values, fields)

        def examples() -> list[m.Sample]:
            values = self.documents.values()
            return samples.samples(self.documents.through(values, keys.repeated(values, fields)))

        return lambda: m.Measured(int(self.found.get(name, 0)), total(), examples)

    def _newest(self, field: Field) -> Later:
        newest = self.figure({"$max": self.values.total(grain(field), self.values.of(field).typed, "$max")})

        def outcome() -> m.Outcome:
            try:
                moment = None if newest() is None else moment_of(Fraction(str(newest())) / 1000)
            except OverflowError:
                return m.Broken("the newest value is not between the years 1 and 9999")
            return m.Measured(total=self.rows(), value=moment)

        return outcome


def _failing(documents: Documents, measure: m.Faulty, count: int) -> list[m.Sample]:
    values = documents.values()
    conditions = Conditions(values, measure.field)
    shown = when(x.either(map(conditions.of, measure.faults)), [samples.short(conditions.raw)])
    stages = [
        *values.spread(grain(measure.field), {"shown": shown}),
        {"$match": {"$expr": {"$isArray": "$shown"}}},
        # With no more to find, the server stops at the last.
        {"$limit": min(count, m.SAMPLES)},
        {"$project": {"key": "$_id", "shown": 1, "_id": 0}},
    ]
    return samples.samples(documents.through(values, stages), quoted=measure.faults == (m.WrongType(),))


def _by_value(documents: Documents, measure: m.Faulty, pattern: str, total: int) -> m.Outcome:
    values = documents.values()
    conditions = Conditions(values, measure.field)
    parts = {"text": conditions.text(), "other": {"$or": list(map(conditions.of, measure.faults))}}
    figures = {"rows": {"$sum": 1}, "other": {"$max": "$other"}, "key": {"$first": "$_id"}}
    stages = [
        *values.spread(grain(measure.field), parts),
        {"$match": {"text": {"$type": "string"}}},
        {"$group": {"_id": x.exactly("$text", values.may_fold)} | figures},
        {"$limit": MOST_VALUES + 1},
        {"$addFields": {"shown": ["$_id.is" if values.may_fold else "$_id"], "_id": 0}},
    ]
    rows, why = documents.through(values, stages), f"MongoDB cannot run the pattern {pattern}"
    if len(rows) > MOST_VALUES:
        return m.Unsupported(f"{why}, and there are over {MOST_VALUES:,} different values to fetch")
    documents.notes.append(f"{why}, so the different values were fetched to match them here.")
    finds = regex.searcher(pattern)
    faulty = [row for row in rows if row["other"] or not finds(row["shown"][0])]
    first = samples.samples(faulty[: m.SAMPLES])
    return m.Measured(sum(row["rows"] for row in faulty), total, lambda: first)
