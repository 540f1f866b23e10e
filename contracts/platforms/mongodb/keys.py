"""The pipelines of unique and foreign keys. Both group by the key, so neither needs an index."""

from collections.abc import Collection, Sequence

from contracts.checks.fields import CONTAINERS, Field
from contracts.checks.measures import SAMPLES, Orphans
from contracts.platforms.mongodb import samples
from contracts.platforms.mongodb.conditions import Conditions
from contracts.platforms.mongodb.expressions import exactly, when
from contracts.platforms.mongodb.session import Document
from contracts.platforms.mongodb.values import Values, shared_grain

_WHOLE = {"$match": {"is_whole": True}}
_EXAMPLE = {"example": {"$max": "$example"}}
_FEW: list[Document] = [{"$limit": SAMPLES}, {"$replaceWith": "$example"}]
_ALIKE = ({"integer", "number"}, {"date", "timestamp"}, {"", "string"})


def spread(values: Values, fields: Sequence[Field], as_text: Collection[int] = (), *, shown: bool) -> list[Document]:
    """A document for each value of the key. `as_text` are the places of the parts that are compared as texts."""
    read = [Conditions(values, field) for field in fields]
    parts = [one.text() if at in as_text else one.typed for at, one in enumerate(read)]
    key = {f"k{at}": part for at, part in enumerate(parts)} if parts[1:] else parts[0]
    found = {
        "key": exactly({"$ifNull": [key, None]}, values.may_fold),
        "is_whole": {"$and": [{"$ne": [one.typed, None]} for one in read]},
    }
    if shown:
        found["example"] = {"key": "$_id", "shown": [samples.short(one.raw) for one in read]}
    return values.spread(shared_grain(fields), found)


def surplus(values: Values, fields: Sequence[Field]) -> list[Document]:
    return [
        *spread(values, fields, shown=False),
        _WHOLE,
        {"$group": {"_id": "$key", "rows": {"$sum": 1}}},
        {"$match": {"rows": {"$gt": 1}}},
        {"$group": {"_id": None, "count": {"$sum": {"$subtract": ["$rows", 1]}}}},
    ]


def repeated(values: Values, fields: Sequence[Field]) -> list[Document]:
    groups = {"$group": {"_id": "$key", "rows": {"$sum": 1}} | _EXAMPLE}
    return [*spread(values, fields, shown=True), _WHOLE, groups, {"$match": {"rows": {"$gt": 1}}}, *_FEW]


def unlike(measure: Orphans) -> list[int]:
    """Where the two ends have different types. A number and a text meet as texts."""
    pairs = ({own.kind, other.kind} for own, other in zip(measure.fields, measure.targets, strict=True))
    return [
        at for at, kinds in enumerate(pairs) if len(kinds) > 1 and kinds not in _ALIKE and kinds.isdisjoint(CONTAINERS)
    ]


# What follows `spread` at the two ends of a foreign key.
POINTING: list[Document] = [{"$addFields": {"rows": 1}}]
POINTED_AT: list[Document] = [_WHOLE, {"$project": {"_id": 0, "key": 1, "is_hit": {"$literal": True}}}]


def orphans(*, shown: bool) -> list[Document]:
    """On the documents of both ends together."""
    figures = {"rows": {"$sum": "$rows"}, "whole": {"$sum": when("$is_whole", 1, 0)}, "is_hit": {"$max": "$is_hit"}}
    groups = {"_id": "$key"} | figures
    if shown:
        return [{"$group": groups | _EXAMPLE}, {"$match": {"is_hit": None, "whole": {"$gt": 0}}}, *_FEW]
    totals = {"_id": None, "count": {"$sum": when("$is_hit", 0, "$whole")}, "total": {"$sum": "$rows"}}
    return [{"$group": groups}, {"$group": totals}]
