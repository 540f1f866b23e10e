"""Pairs what one version holds with what it has become in the next."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from contracts.spec.domain import Domain
from contracts.spec.model import NOWHERE, Column, Contract, Element, Table
from contracts.spec.references import References
from meshgov.core import names
from meshgov.core.values import as_dict, as_list, as_text

T = TypeVar("T")
E = TypeVar("E", bound=Element)
_PARTS = {"items": "Each item of", "key": "Each key of", "value": "Each value of", "variant": "A variant of"}


def paired(
    old: Sequence[T], new: Sequence[T], *keys: Callable[[T], Any] | tuple[Callable[[T], Any], Callable[[T], Any]]
) -> tuple[dict[T, T], list[T], list[T]]:
    """Pairs by the first key, what is left by the next, and so on. Returns the pairs, and what is left of each side.

    An empty key pairs nothing. A key may be two functions: one for the old side, and one that lists keys for the new.
    """
    pairs: dict[T, T] = {}
    left, right = list(old), list(new)
    for key in keys:
        if not (left and right):
            break
        waiting: dict[Hashable, list[T]] = {}
        for item in reversed(left):
            waiting.setdefault(key[0](item) if isinstance(key, tuple) else key(item), []).append(item)
        for item in right:
            wanted = key[1](item) if isinstance(key, tuple) else [key(item)]
            if found := next((waiting[name] for name in wanted if name and waiting.get(name)), None):
                pairs[found.pop()] = item
        taken = set(pairs.values())
        left, right = [item for item in left if item not in pairs], [item for item in right if item not in taken]
    return {item: pairs[item] for item in old if item in pairs}, left, right


@dataclass(eq=False)
class Pair(Generic[E]):
    matching: "Matching"
    old: E
    new: E
    # In the old names, and in the new.
    path: str
    new_path: str
    # Of a column that has no name of its own: `items`, `key`, `value` or `variant`.
    part: str = ""
    # Whether only its place and its definition suggest that it is the same.
    is_guess: bool = False
    # Whether the new column is the successor of another old one as well.
    is_merge: bool = False
    children: "list[Pair[Column]]" = field(default_factory=list)
    removed: list[Column] = field(default_factory=list)
    added: list[Column] = field(default_factory=list)
    lost_variants: list[Column] = field(default_factory=list)
    new_variants: list[Column] = field(default_factory=list)
    # Whether it stands for a union as a whole, whose types are compared variant by variant.
    is_union: bool = False

    @cached_property
    def before(self) -> Domain:
        assert isinstance(self.old, Column)
        return Domain(self.old)

    @cached_property
    def after(self) -> Domain:
        assert isinstance(self.new, Column)
        return Domain(self.new)

    @property
    def subject(self) -> str:
        return f"{_PARTS[self.part]} {self.path}" if self.part else self.path

    @cached_property
    def is_comparable(self) -> bool:
        """Whether the two types share values, so that their limits can be held against each other."""
        types = {self.before.type, self.after.type} - {""}
        return not self.is_union and (len(types) < 2 or types == {"integer", "number"})

    @property
    def by_type(self) -> str:
        changed = self.before.stored != self.after.stored
        return (
            f" ({self.old.physical_type or 'no type'} became {self.new.physical_type or 'no type'})" if changed else ""
        )

    def path_of(self, column: Column) -> str:
        return f"{self.path}.{names.join(column.name)}"


class Matching:
    def __init__(self, old: Contract, new: Contract) -> None:
        self.old, self.new = old, new
        self.references = References(old), References(new)
        self.columns: list[Pair[Column]] = []
        self.servers, self.removed_servers, self.added_servers = paired(
            old.servers,
            new.servers,
            lambda s: s.server,
            lambda s: as_text(s.place),
            lambda _: len(old.servers) == len(new.servers) == 1,
        )
        pairs, self.removed_tables, self.added_tables = paired(
            old.tables, new.tables, self._home, lambda t: t.id, *_FORMER_NAMES, lambda t: t.name
        )
        self.tables = [Pair(self, a, b, names.join(a.name), names.join(b.name)) for a, b in pairs.items()]
        for table in self.tables:
            self._match_columns(table, table.old.properties, table.new.properties)

    def _home(self, table: Table) -> tuple[str, str]:
        """Its schema, unless that is what every server says anyway, and its physical name."""
        schema, name = NOWHERE.locate(table)
        usual = {server.settings.get("schema") for server in (*self.old.servers, *self.new.servers)} - {None} or {
            "public"
        }
        return "" if usual == {schema} else schema, name

    def is_moved(self, pair: Pair[Table]) -> bool:
        return self._home(pair.old) != self._home(pair.new)

    def _match_columns(self, holder: Pair[Any], old: list[Column], new: list[Column]) -> None:
        pairs, left, right = paired(
            old, new, lambda c: c.physical, lambda c: c.id, *_FORMER_NAMES, _field_number, lambda c: c.name
        )
        # A column may also pass its readers to one that was there already, as when both stood side by side for a time.
        merges, left, _ = paired(left, list(pairs.values()), lambda c: c.id, *_FORMER_NAMES)
        pairs |= merges
        places = {column: at for side in (old, new) for at, column in enumerate(side)} if left and right else {}
        guesses, holder.removed, holder.added = paired(left, right, lambda c: not c.id and (places[c], _definition(c)))
        for a in (a for a in old if a in pairs or a in guesses):
            b = pairs.get(a) or guesses[a]
            pair = Pair(self, a, b, holder.path_of(a), f"{holder.new_path}.{names.join(b.name)}")
            pair.is_guess, pair.is_merge = a in guesses, a in merges
            holder.children.append(pair)
            self._descend(pair)

    def _descend(self, pair: Pair[Column]) -> None:
        self.columns.append(pair)
        old, new = pair.old, pair.new
        if old.variants or new.variants:
            self._match_variants(pair)
        elif (old.parts or new.parts) and pair.is_comparable:
            for role in old.parts | new.parts:
                a, b = (column.parts.get(role) or Column({}) for column in (old, new))
                self._descend(Pair(self, a, b, pair.path, pair.new_path, role))
        elif old.fields or new.fields:
            self._match_columns(pair, old.fields, new.fields)

    def _match_variants(self, pair: Pair[Column]) -> None:
        pair.is_union = True
        old, new = ([_as_variant(v) for v in column.variants or [column]] for column in (pair.old, pair.new))
        pairs, pair.lost_variants, pair.new_variants = paired(
            old,
            new,
            lambda c: as_text(c.data),
            lambda c: as_text(as_dict(c.custom("avro")).get("name")) or c.business_name,
            lambda c: c.physical_type,
            lambda c: c.logical_type,
            lambda c: c.logical_type in ("integer", "number"),
        )
        for a, b in pairs.items():
            self._descend(Pair(self, a, b, pair.path, pair.new_path, "variant"))

    @cached_property
    def changed_columns(self) -> list[Pair[Column]]:
        # As text, since to Python 1 equals true.
        return [
            p
            for p in self.columns
            if p.old.required != p.new.required
            or p.old.data != p.new.data
            or (p.old.enum and as_text(p.old.enum) != as_text(p.new.enum))
        ]

    @cached_property
    def new_paths(self) -> dict[str, str]:
        """For each table and column that is still there, by its old path."""
        pairs: list[Pair[Any]] = [*self.tables, *self.columns]
        return {pair.path: pair.new_path for pair in pairs}

    @cached_property
    def old_paths(self) -> dict[str, str]:
        return {new: old for old, new in self.new_paths.items()} | {
            old: old for old, new in self.new_paths.items() if old == new
        }

    def in_old_names(self, paths: Iterable[str]) -> tuple[str, ...]:
        """A new column keeps its name, and is marked where an old one had that."""
        return tuple(self.old_paths.get(path) or (f"+{path}" if path in self.new_paths else path) for path in paths)

    def is_gone(self, path: str) -> bool:
        return path in self.old.by_path and path not in self.new_paths

    def successors(self) -> dict[str, str | None]:
        """Where the readers of an old path go, if not to the same path. None means nowhere. A guess moves nobody."""
        guessed = tuple(f"{pair.path}." for pair in self.columns if pair.is_guess)
        found = {
            path: None if f"{path}.".startswith(guessed) else self.new_paths.get(path) for path in self.old.by_path
        }
        return {old: new for old, new in found.items() if old != new}


def _former_names(element: Element) -> list[str]:
    """`amount`, also where it is written as `orders.amount`."""
    given = list(map(as_text, as_list(element.custom("renamedFrom"))))
    return [*given, *(names.split(name)[-1] for name in given)]


_FORMER_NAMES = (lambda e: e.name, _former_names), (lambda e: e.physical, _former_names)


def _field_number(column: Column) -> str:
    return as_text(as_dict(column.custom("protobuf")).get("number"))


def _definition(column: Column) -> str:
    keys = sorted(column.data.keys() - {"name", "physicalName", "businessName", "customProperties"})
    return as_text([[key, column.data[key]] for key in keys] + [column.custom("unit"), _field_number(column)])


def _as_variant(column: Column) -> Column:
    """Only what it says of values. Whether there is a value at all is the union's matter."""
    keys = ("logicalType", "physicalType", "logicalTypeOptions", "enum", "properties", "items", "map", "quality")
    customs = [
        item
        for item in column.data.get("customProperties", ())
        if item["property"] in ("avro", "closed", "anyOf", "unit")
    ]
    variant = Column({key: column.data[key] for key in keys if key in column.data} | {"customProperties": customs})
    variant.data |= {"businessName": column.business_name} if not column.name else {}
    return variant
