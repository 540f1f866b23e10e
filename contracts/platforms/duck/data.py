"""A table that DuckDB reads: typed data here, and text in `texts`."""

import re
from collections.abc import Sequence
from pathlib import Path

from contracts.checks.fields import folded
from contracts.checks.measures import Broken, Measured, Sample
from contracts.checks.source import Doubt
from contracts.checks.stored import DOCUMENT, Held
from contracts.platforms.duck.engine import Engine, paths
from contracts.spec.model import Table
from meshgov.core.names import quoted

# A row's place is its file's number times this, and its own number.
_ROWS_IN_FILE = 2**40
# Where pandas saves an index that has no name.
_INDEX = re.compile(r"__index_level_[0-9]+__").fullmatch


class Data:
    """Anything that can follow FROM."""

    # Whether reading it is so dear that it is read once, into a table of what is still needed afterwards.
    is_read_once = False
    # SQL for a number that tells a row's place.
    place = ""
    separator = ""

    def __init__(self, engine: Engine, source: str) -> None:
        self.engine, self.source = engine, source
        self.held: Sequence[Held] = engine.columns(source) if source else ()
        # SQL for the columns that are not read by their own names.
        self.names = {name: f"json({quoted(name)})" for name, stored in self.held if stored.kind == DOCUMENT}
        self.notes: list[str] = []
        self.doubts: list[Doubt] = []

    def placed(self, places: list[int]) -> list[Sample]:
        return [Sample() for _ in places]

    def examples(self, name: str) -> tuple[list[str], bool]:
        """The first values of a column that is written out as text, and whether they are all."""
        return [], False

    def unparsed(self) -> Measured:
        return Measured()

    def recover(self, failure: Broken) -> bool:
        """Whether there is a more careful way to read it, which it will take from now on."""
        return False


class Parquet(Data):
    def __init__(self, engine: Engine, files: dict[Path, str], table: Table) -> None:
        """Each file comes with the name by which people know it."""
        self.files = list(files.values())
        # Its statistics leave NaN out, and would let DuckDB skip rows that are within no bound.
        options = "can_have_nan = true" + ", union_by_name = true" * (len(files) > 1)
        source = f"read_parquet({paths(list(files))}, {options}, hive_partitioning = false)"
        super().__init__(engine, source)
        own, wanted = {folded(one.name) for one in self.held}, {folded(c.physical) for c in table.properties}
        in_folders = {folded(step.partition("=")[0]) for step in next(iter(files)).parent.parts if "=" in step}
        if in_folders & wanted - own:
            super().__init__(engine, f"{source.removesuffix('false)')}true)")
            self.held = [one for one in self.held if folded(one.name) in own | wanted]
        self.held = [Held(name, stored._replace(is_implicit=bool(_INDEX(name)))) for name, stored in self.held]
        self._restore_names(list(files))
        if not own & {"file_index", "file_row_number"}:
            self.place = f"file_index::BIGINT * {_ROWS_IN_FILE} + " * (len(files) > 1) + "file_row_number"

    def _restore_names(self, files: list[Path]) -> None:
        """Beside `id`, DuckDB calls `ID` `ID_1`."""
        lower = {one.name.lower() for one in self.held}
        stems = {one.name: found[1] for one in self.held if (found := re.fullmatch(r"(.+)_[0-9]+", one.name))}
        if stems := {name: stem for name, stem in stems.items() if stem.lower() in lower}:
            real = {name for (name,) in self.engine.rows(f"SELECT DISTINCT name FROM parquet_schema({paths(files)})")}
            stems = {name: stem for name, stem in stems.items() if name not in real}
            self.names |= {stem: self.names.get(name, quoted(name)) for name, stem in stems.items()}
            self.held = [one._replace(name=stems.get(one.name, one.name)) for one in self.held]

    def placed(self, places: list[int]) -> list[Sample]:
        found = (divmod(place, _ROWS_IN_FILE) for place in places)
        return [Sample(row=row + 1, file=self.files[file] if self.files[1:] else None) for file, row in found]
