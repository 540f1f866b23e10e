"""The rows that one scan looks at: those of a table, or the items of its arrays."""

from collections.abc import Iterable
from typing import NamedTuple

from contracts.checks.fields import NAMED, Field
from contracts.checks.measures import Unsupported
from contracts.checks.stored import DOCUMENT, Stored
from contracts.platforms.sql import reading
from contracts.platforms.sql.dialect import Dialect, Typed


class Value(NamedTuple):
    """The names under which a grain has a field."""

    raw: str
    typed: str
    stored: Stored
    doubt: str
    # Where it is judged at all.
    present: str
    # Otherwise the platform can only tell whether it is null, and `doubt` says why.
    is_readable: bool = True

    def readable(self) -> "Value":
        if not self.is_readable:
            raise Unsupported(self.doubt)
        return self


class Grain:
    """Each expression gets a name, in a layer above those that it uses. Platforms flatten the layers."""

    def __init__(self, dialect: Dialect, source: str, place: str = "", names: dict[str, str] | None = None) -> None:
        self.dialect, self.source = dialect, source
        # What the source calls a column, where that is not its own name.
        self.names = names or {}
        self.layers: list[dict[str, str]] = [{}]
        self.depths: dict[str, int] = {}
        self.values: dict[Field, Value] = {}
        self.children: dict[Field, Grain] = {}
        # Of a grain of items: the grain that has the array, the array, and the role of the items in it.
        self.above: tuple[Grain, Value, str] | None = None
        self.prefix = "_v"
        # The name of the rows' place in the data, if they have one.
        self.place = self.let(place) if place else ""
        # The name of the condition of `--where`.
        self.kept = ""
        # A table that holds the columns still needed, once the source has been read into it.
        self.copy = ""

    def let(self, sql: str, over: Iterable[str] = ()) -> str:
        if sql in self.depths:
            return sql
        depth = 1 + max((self.depths[name] for name in over), default=-1)
        self.layers += [{} for _ in range(len(self.layers), depth + 1)]
        name = self.layers[depth].setdefault(sql, f"{self.prefix}{len(self.depths)}")
        self.depths[name] = depth
        return name

    def locate(self, field: Field) -> tuple["Grain", Value]:
        """From the grain of a table: the grain in which each of the field's values is one row."""
        if not field.parent:
            return self, self._read(field, self.names.get(field.name) or self.dialect.quoted(field.name))
        grain, parent = self.locate(field.parent)
        parent.readable()
        if field.role != NAMED:
            return (below := grain._below(field, parent)), below._read(field, "item")
        if parent.stored.kind == DOCUMENT:
            sql = self.dialect.document_member(parent.typed, field.name)
        else:
            sql = self.dialect.member(parent.typed, parent.stored, field.name)
        return grain, grain._read(field, sql, parent.typed)

    def together(self, fields: Iterable[Field]) -> tuple["Grain", list[Value]]:
        located = [self.locate(field) for field in fields]
        if len({grain for grain, _ in located}) > 1:
            raise Unsupported("its columns lie in different arrays")
        return located[0][0], [value for _, value in located]

    def _below(self, field: Field, array: Value) -> "Grain":
        if field not in self.children:
            # Raises now, if it will.
            self.dialect.items("", array.typed, array.stored, field.role, "")
            below = Grain(self.dialect, "")
            below.above, below.prefix = (self, array, field.role), f"{self.prefix}{len(self.children)}_"
            below.place = self.place and below.let("_place")
            below.kept = self.kept and below.let("_kept")
            self.children[field] = below
        return self.children[field]

    def _read(self, field: Field, sql: str, parent: str = "") -> Value:
        if field not in self.values:
            raw = self.let(sql, [parent] if parent else [])
            if field.stored.kind == DOCUMENT:
                raw = self.let(self.dialect.document(raw), [raw])
            present = f"{parent} IS NOT NULL" if parent else ""
            try:
                read = self._named(reading.first_step(self.dialect, raw, field), raw)
                read = self._named(reading.second_step(self.dialect, read, field), read.sql)
                self.values[field] = Value(raw, *read, present)
            except Unsupported as why:
                self.values[field] = Value(raw, raw, field.stored, str(why), present, is_readable=False)
        return self.values[field]

    def _named(self, read: Typed, over: str) -> Typed:
        return read._replace(sql=self.let(read.sql, [over]))

    def rows(self, *conditions: str, narrowed: bool = True) -> str:
        """What follows FROM."""
        where = " AND ".join(filter(None, (self.kept if narrowed else "", *conditions)))
        return f"{self.copy or f'({self.query()})'} AS _r" + (f" WHERE {where}" if where else "")

    def query(self) -> str:
        source = self.source
        if self.above:
            grain, array, role = self.above
            carried = f"{grain.place} AS _place, " * bool(grain.place) + f"{grain.kept} AS _kept, " * bool(grain.kept)
            rows = grain.rows(narrowed=False)
            source = f"({self.dialect.items(rows, array.typed, array.stored, role, carried)}) AS _i"
        query = ""
        for depth, layer in enumerate(self.layers):
            columns = ["*"] * (depth > 0) + [f"{sql} AS {name}" for sql, name in layer.items()]
            query = f"SELECT {', '.join(columns) or '1 AS _one'} FROM {f'({query}) AS _l{depth}' if depth else source}"
        return query


class Inline(Grain):
    """Gives expressions in place of names, for a condition on the table itself."""

    def let(self, sql: str, over: Iterable[str] = ()) -> str:
        return f"({sql})"
