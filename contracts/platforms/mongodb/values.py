"""Finds a field's values in a document. Arrays are walked in place, so that one pass serves all depths."""

from collections.abc import Sequence
from typing import NamedTuple

from contracts.checks.fields import ITEMS, KEY, NAMED, Field
from contracts.checks.measures import Unsupported
from contracts.platforms.mongodb import reading
from contracts.platforms.mongodb.expressions import Expression, given, is_a, let, mapped, member, when
from contracts.platforms.mongodb.session import Document


class Value(NamedTuple):
    # Null where the field is missing.
    raw: Expression
    typed: Expression
    # Where it is judged at all.
    present: Expression


def grain(field: Field | None) -> Field | None:
    """The innermost items that it is, or lies in. None where a document has it once."""
    return field if field is None or field.role != NAMED else grain(field.parent)


def shared_grain(fields: Sequence[Field]) -> Field | None:
    if len(set(map(grain, fields))) > 1:
        raise Unsupported("its columns lie in different arrays")
    return grain(fields[0])


class Values:
    """Its expressions are for the documents that come out of its `stage`."""

    def __init__(self, *, may_fold: bool, spells_uuids: bool) -> None:
        self.may_fold, self.spells_uuids = may_fold, spells_uuids
        self.columns: Document = {}
        self.names: dict[str, str] = {}

    @property
    def stage(self) -> Document:
        return {"$project": {"_id": 1} | self.columns}

    def named(self, expression: Expression) -> str:
        """So that it is worked out once for each document, however many checks use it."""
        name = self.names.setdefault(repr(expression), f"v{len(self.names)}")
        self.columns[name] = expression
        return f"${name}"

    def of(self, field: Field) -> Value:
        """Within an array, it is valid only inside `total` or `each`."""
        raw, typed = self._raw(field), self._typed(field)
        present = given(self._holder(field.parent)) if field.parent and field.role == NAMED else True
        if grain(field):
            return Value(raw, typed, present)
        return Value(self.named(raw), self.named(typed), present is True or self.named(present))

    def _raw(self, field: Field) -> Expression:
        if field.role != NAMED:
            return {"$ifNull": [f"$${_variable(field)}", None]}
        return {"$ifNull": [member(self._holder(field.parent) if field.parent else "$$ROOT", field.name), None]}

    def _typed(self, field: Field) -> Expression:
        return let("raw", self._raw(field), lambda raw: reading.typed(raw, field, self.spells_uuids))

    def _holder(self, field: Field, type: str = "object") -> Expression:
        return let("raw", self._raw(field), lambda raw: when(is_a(raw, type), raw))

    def _over(self, items: Field, each: Expression) -> Expression:
        assert items.parent
        if items.role == ITEMS:
            found = self._holder(items.parent, "array")
        else:
            part = "$$pair.k" if items.role == KEY else "$$pair.v"
            found = mapped({"$objectToArray": self._holder(items.parent)}, "pair", part)
        found = {"$ifNull": [found, []]}
        return mapped(found if grain(items.parent) else self.named(found), _variable(items), each)

    def total(self, items: Field | None, figure: Expression, operator: str = "$sum") -> Expression:
        """Of a figure for each value, that for the document."""
        while items:
            figure, items = {operator: self._over(items, figure)}, grain(items.parent)
        return figure

    def each(self, items: Field | None, expression: Expression) -> Expression:
        """A flat list, with an entry for each value in the document."""
        if not items:
            return [expression]
        found = self._over(items, expression)
        while items := grain(items.parent):
            joined = {"$concatArrays": ["$$value", "$$this"]}
            found = {"$reduce": {"input": self._over(items, found), "initialValue": [], "in": joined}}
        return found

    def spread(self, items: Field | None, parts: Document) -> list[Document]:
        """Stages that make a document of these parts for each value, with the `_id` of the one that holds it."""
        if not items:
            return [{"$project": parts}]
        kept = {name: f"$each.{name}" for name in parts}
        return [{"$project": {"each": self.each(items, parts)}}, {"$unwind": "$each"}, {"$project": kept}]


def _variable(items: Field) -> str:
    outer = grain(items.parent)
    return f"{_variable(outer)}_" if outer else "item"
