"""What breaks Protobuf's wire or JSON form, for readers and writers alike. It follows buf's category WIRE_JSON."""

from collections.abc import Callable, Iterator
from typing import Any

from contracts.changes.catalogue import BREAKING, COLUMN, CONSUMERS, HOLDER, Change, F, rule
from contracts.changes.matching import Pair
from contracts.spec.model import Column, Element
from meshgov.core.values import Json, as_dict, as_list, as_text

_ALIKE = ({"int32", "uint32"}, {"int64", "uint64"}, {"fixed32", "sfixed32"}, {"fixed64", "sfixed64"})
_NEW_FIELD = "Add a field with a new number and name instead, and reserve the old ones."


def _wire(id: str, scope: str, advice: str = _NEW_FIELD) -> Callable[[F], F]:
    return rule(id, scope, consumers=BREAKING, producers=BREAKING, advice=advice)


def _facts(element: Element) -> Json:
    return as_dict(element.custom("protobuf"))


def _differing(pair: Pair[Any], key: str, noun: str, nothing: str = "none") -> Iterator[Change]:
    old, new = _facts(pair.old), _facts(pair.new)
    if old and new and old.get(key) != new.get(key):
        before, after = (as_text(facts.get(key)) or nothing for facts in (old, new))
        yield Change(f"The {noun} of {pair.path} is now {after}; it was {before}.", after)


@_wire("proto-number-changed", COLUMN, "Give the field its old number back.")
def number_changed(pair: Pair[Column]) -> Iterator[Change]:
    """A field has another number."""
    return _differing(pair, "number", "field number")


@_wire("proto-name-changed", COLUMN, "Keep the name, which the JSON form uses.")
def name_changed(pair: Pair[Column]) -> Iterator[Change]:
    """A field has another name or `json_name`."""
    yield from _differing(pair, "field", "field name")
    yield from _differing(pair, "jsonName", "JSON name", "the default")


@_wire("proto-type-changed", HOLDER)
def type_changed(pair: Pair[Any]) -> Iterator[Change]:
    """A field has a type that is encoded otherwise, or a message has another name or package."""
    old, new = _facts(pair.old), _facts(pair.new)
    types = {as_text(old.get("type")), as_text(new.get("type"))}
    is_same_enum = "values" in old and "values" in new and len({name.rpartition(".")[2] for name in types}) == 1
    if "" not in types and types not in _ALIKE and not is_same_enum:
        yield from _differing(pair, "type", "wire type")
    yield from _differing(pair, "group", "group encoding")


@_wire("proto-label-changed", HOLDER)
def label_changed(pair: Pair[Any]) -> Iterator[Change]:
    """A field becomes or stops being `required`, `repeated` or a map; or a `required` one comes or goes."""
    if {as_text(_facts(element).get("label")) for element in (pair.old, pair.new)} - {"", "optional"}:
        yield from _differing(pair, "label", "label", "singular")
    for column in (*pair.added, *pair.removed) if _facts(pair.old) and _facts(pair.new) else ():
        if _facts(column).get("label") == "required":
            verb = "added" if column in pair.added else "removed"
            yield Change(
                f"The required field {pair.path_of(column)} was {verb}, so messages are refused.", [column.name, verb]
            )


@_wire("proto-oneof-changed", COLUMN)
def oneof_changed(pair: Pair[Column]) -> Iterator[Change]:
    """A field moves into, out of or between oneofs."""
    return _differing(pair, "oneof", "oneof")


@_wire("proto-default-changed", COLUMN, "Keep the default: readers fill it in themselves.")
def default_changed(pair: Pair[Column]) -> Iterator[Change]:
    """A proto2 field has another default."""
    return _differing(pair, "default", "default")


def _ranges(facts: Json) -> list[list[int]]:
    given = as_list(facts.get("reservedNumbers"))
    return sorted(span for span in given if isinstance(span, list) and list(map(type, span)) == [int, int])


def _reserves(facts: Json, first: object, last: object) -> bool:
    if not (isinstance(first, int) and isinstance(last, int)):
        return False
    for start, end in _ranges(facts):
        first = end + 1 if start <= first <= end else first
    return first > last


def _is_reserved(facts: Json, name: object, number: object) -> bool:
    return name in as_list(facts.get("reservedNames")) and _reserves(facts, number, number)


@_wire("proto-enum-changed", COLUMN, "Keep each value's number, and reserve the name and number of one that goes.")
def enum_changed(pair: Pair[Column]) -> Iterator[Change]:
    """An enum value has another number, or goes without its name and number being reserved."""
    old, new = as_dict(_facts(pair.old).get("values")), as_dict(_facts(pair.new).get("values"))
    for name, number in old.items() if new else ():
        if name in new and new[name] != number:
            yield Change(f"{name} of {pair.path} is now number {new[name]}; it was {number}.", [name, new[name]])
        elif name not in new and not _is_reserved(_facts(pair.new), name, number):
            yield Change(f"{name} of {pair.path} is gone, and its name and number are not both reserved.", name)


@_wire("proto-not-reserved", HOLDER, "Reserve the name and the number, so that nobody uses them again.")
def not_reserved(pair: Pair[Any]) -> Iterator[Change]:
    """A field goes without its name and number being reserved. Its readers are told as `column-removed`."""
    for column in pair.removed if _facts(pair.new) else ():
        if (facts := _facts(column)) and not _is_reserved(_facts(pair.new), facts.get("field"), facts.get("number")):
            message = f"The name and number of {pair.path_of(column)} are not both reserved."
            yield Change(message, path=pair.path_of(column), spares=CONSUMERS)


@_wire("proto-reservation-dropped", HOLDER, "Keep it reserved: old messages may still hold it.")
def reservation_dropped(pair: Pair[Any]) -> Iterator[Change]:
    """A reserved number or name is free again, or in use."""
    old, new = _facts(pair.old), _facts(pair.new)
    freed = [f"{a} to {b}" if a != b else str(a) for a, b in _ranges(old) if not _reserves(new, a, b)]
    freed += [
        as_text(name) for name in as_list(old.get("reservedNames")) if name not in as_list(new.get("reservedNames"))
    ]
    if freed and old.get("type") == new.get("type"):
        yield Change(f"{pair.subject} no longer reserves {', '.join(freed)}.", freed)
