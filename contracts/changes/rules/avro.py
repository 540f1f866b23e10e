"""Avro's schema resolution. Consumers read new data with the old schema; for producers, the new one reads old data."""

from collections.abc import Iterator
from typing import Any

from contracts.changes.catalogue import BREAKING, COLUMN, CONSUMERS, HOLDER, PRODUCERS, Change, rule
from contracts.changes.matching import Pair
from contracts.spec.model import Column, Element
from meshgov.core.values import Json, as_dict, as_list, as_text

_PROMOTIONS = {"int": ("long", "float", "double"), "long": ("float", "double"), "float": ("double",)}
_PROMOTIONS |= {"string": ("bytes",), "bytes": ("string",)}


def _facts(element: Element) -> Json:
    return as_dict(element.custom("avro"))


def _reads(reader: Json, writer: Json) -> bool:
    if reader["type"] != writer["type"]:
        return reader["type"] in _PROMOTIONS.get(as_text(writer["type"]), ())
    is_named_alike = as_text(writer.get("name")) in map(as_text, (reader.get("name"), *as_list(reader.get("aliases"))))
    return is_named_alike and reader.get("size") == writer.get("size")


def _called(facts: Json, *keys: str) -> str:
    return " ".join(as_text(facts[key]) for key in keys if key in facts)


@rule(
    "avro-unresolvable",
    HOLDER,
    consumers=BREAKING,
    producers=BREAKING,
    advice="Read with the new schema before it is written.",
)
def unresolvable(pair: Pair[Any]) -> Iterator[Change]:
    """One schema cannot read the other's data: a type is not promoted, or has another name or size."""
    old, new = _facts(pair.old), _facts(pair.new)
    if "type" in old and "type" in new and not pair.is_union:
        new = {"aliases": as_list(pair.new.custom("renamedFrom"))} | new if not isinstance(pair.new, Column) else new
        forward, backward = _reads(old, new), _reads(new, old)
        if not (forward and backward):
            before, after = (_called(facts, "type", "name", "size") for facts in (old, new))
            spares = CONSUMERS if forward else PRODUCERS if backward else ""
            yield Change(f"In Avro, {pair.path} is now {after}; it was {before}.", after, spares=spares)
    if "field" in old and "field" in new and old["field"] != new["field"] and not _is_found(pair.new, old["field"]):
        spares = CONSUMERS if pair.old.physical != pair.new.physical else ""
        yield Change(
            f"The field {new['field']} has no alias {old['field']} and no default.", new["field"], spares=spares
        )


def _is_found(column: Column, old_name: object) -> bool:
    return old_name in as_list(column.custom("renamedFrom")) or "default" in column.customs


@rule(
    "avro-encoding-changed",
    COLUMN,
    consumers=BREAKING,
    producers=BREAKING,
    advice="Add a field with a new name instead.",
)
def encoding_changed(pair: Pair[Column]) -> Iterator[Change]:
    """The same bytes mean something else: another unit of time, or another scale of a decimal."""
    old, new = _facts(pair.old), _facts(pair.new)
    before, after = (_called(facts, "logicalType", "scale").removeprefix("uuid") for facts in (old, new))
    if "type" in old and "type" in new and before != after:
        yield Change(
            f"In Avro, {pair.path} is now {after or 'a plain value'}; it was {before or 'a plain value'}.", after
        )


@rule("avro-default-missing", HOLDER, producers=BREAKING)
def default_missing(pair: Pair[Any]) -> Iterator[Change]:
    """A new field may be null but has no default, so old data cannot be read."""
    for column in pair.added if _facts(pair.old) else ():
        if _facts(column) and not column.required and "default" not in column.customs:
            yield Change(f"{pair.path_of(column)} has no default.", path=pair.path_of(column), line=column.line())
