"""Finds each of a contract's columns in the data."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property

from contracts.checks.stored import A_DOCUMENT, CELL, DOCUMENT, LOOSE, NOTHING, Held, Stored
from contracts.spec.domain import TEMPORAL, Domain, zone_named
from contracts.spec.model import Column, Table
from contracts.spec.physical import JSON, OTHER, TEXT

# Whether the values of a column have the promised type.
ALWAYS, SOME, NEVER = "always", "some", "never"
NAMED, ITEMS, KEY, VALUE = "named", "items", "key", "value"
CONTAINERS = ("object", "array", "map")


@dataclass(eq=False)
class Field:
    """A column, a nested field, or the items of an array, as the data holds it."""

    table: Table
    column: Column
    # What the data calls it.
    name: str
    stored: Stored
    parent: "Field | None" = None
    role: str = NAMED
    # A text may be read as a time, to tell its age.
    read_as: str = ""

    @cached_property
    def domain(self) -> Domain:
        return Domain(self.column)

    @cached_property
    def kind(self) -> str:
        """The logical type that its values are read as. Nothing, where any will do."""
        promised = self.domain.stored
        holds_any = self.domain.type == "string" and promised and promised.family == JSON
        kind = {"vector": "array"}.get(self.domain.type, self.domain.type)
        return self.read_as or ("" if holds_any or self.column.variants else kind)

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.domain.default_zone) or UTC

    @property
    def top(self) -> "Field":
        return self.parent.top if self.parent else self

    @property
    def label(self) -> str:
        return label_of(self.parent, self.column if self.role == NAMED else None)

    @cached_property
    def fit(self) -> str:
        kind, held = self.kind, self.stored.kind
        if not kind or held in (kind, NOTHING) or (kind, held) in (("number", "integer"), ("object", "map")):
            return ALWAYS
        if (kind, held) in (("string", CELL), ("string", OTHER)):
            return ALWAYS
        if held in (CELL, DOCUMENT, LOOSE) or (kind, held) in (("integer", "number"), ("date", "timestamp")):
            return SOME
        is_meant_as_text = (
            self.read_as or self.domain.format or (self.domain.stored and self.domain.stored.family == TEXT)
        )
        return SOME if held == "string" and (kind in CONTAINERS or (kind in TEMPORAL and is_meant_as_text)) else NEVER


def label_of(parent: Field | None, column: Column | None) -> str:
    """Dots between the steps, and no quotes. An array's items add no step."""
    return ".".join(filter(None, (parent.label if parent else "", column.name if column else "")))


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.replace("\ufeff", "").split())).casefold()


class Names:
    """Matches exactly, or else ignoring case, outer spaces and Unicode form."""

    def __init__(self, held: Sequence[Held]) -> None:
        self.exact: dict[str, list[Held]] = {}
        self.near: dict[str, list[Held]] = {}
        for one in held:
            self.exact.setdefault(one.name, []).append(one)
            self.near.setdefault(folded(one.name), []).append(one)

    def find(self, name: str, taken: frozenset[str] = frozenset()) -> list[Held]:
        """`taken` are the names that other columns match exactly."""
        return self.exact.get(name) or [one for one in self.near.get(folded(name), ()) if one.name not in taken]


@dataclass
class Unfound:
    column: Column
    parent: Field | None
    # Several, where the name does not tell which is meant.
    rivals: list[str]


@dataclass(eq=False)
class Subject:
    """A table of the contract, with what the data holds of it."""

    table: Table
    held: Sequence[Held]
    fields: dict[Column, Field] = field(default_factory=dict)
    unfound: list[Unfound] = field(default_factory=list)
    # What the data holds and the contract does not know, each with the field that holds it.
    unknown: list[tuple[Field | None, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._bind(self.table.properties, None, self.held)

    @property
    def key(self) -> list[Field]:
        """The primary key, if all of it is there."""
        found = [self.fields[column] for column in self.table.primary_key if column in self.fields]
        return found if len(found) == len(self.table.primary_key) else []

    @cached_property
    def columns(self) -> dict[str, Field]:
        """By each name that a query may use, folded. It may also name columns that the contract does not know."""
        others = (Field(self.table, Column({"name": one.name}), *one) for one in self.held)
        own = [found for found in self.fields.values() if not found.parent]
        by_name = {folded(found.column.name): found for found in own}
        return {folded(found.name): found for found in others} | by_name | {folded(found.name): found for found in own}

    def _bind(self, columns: Sequence[Column], parent: Field | None, held: Sequence[Held]) -> None:
        names, taken = Names(held), frozenset(column.physical for column in columns)
        used: set[str] = set()
        for column in columns:
            matches = names.find(column.physical, taken)
            used.update(match.name for match in matches)
            if len(matches) == 1:
                self._add(Field(self.table, column, *matches[0], parent))
            else:
                self.unfound.append(Unfound(column, parent, [match.name for match in matches]))
        if (parent.column if parent else self.table).properties:
            own = dict.fromkeys(one.name for one in held if not one.stored.is_implicit)
            self.unknown += [(parent, name) for name in own if name not in used]

    def _add(self, found: Field) -> None:
        self.fields[found.column] = found
        if found.fit == NEVER or found.stored.kind == NOTHING:
            return
        if columns := _named_in(found):
            self._bind(columns, found, list(_members(found, columns)))
        inner = dict(found.stored.inner or ())
        for role, part in found.column.parts.items():
            self._add(Field(self.table, part, "", inner.get(role, A_DOCUMENT), found, role))


def _named_in(found: Field) -> list[Column]:
    """An object may require a key that it does not describe."""
    own = found.column.properties
    required = found.column.logical_type_options.get("required", ()) if found.kind == "object" else ()
    known = {column.name for column in own}
    return [*own, *(Column({"name": name, "required": True}) for name in required if name not in known)]


def _members(found: Field, columns: list[Column]) -> Iterator[Held]:
    """In a document or a map any key may occur, so each that the contract names is looked for."""
    inner = found.stored.inner
    if found.stored.kind == "object" and inner is not None:
        yield from inner
    else:
        stored = dict(inner or ()).get(VALUE, A_DOCUMENT)
        yield from (Held(column.physical, stored) for column in columns)
