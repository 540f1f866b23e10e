"""CSV files for DuckDB. Every cell is read as text, so that one bad value is one violation."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from contracts.checks.fields import folded
from contracts.checks.source import Doubt
from contracts.checks.stored import A_CELL, Held
from contracts.platforms.duck.engine import Engine, literal, paths
from contracts.platforms.duck.texts import Texts
from contracts.platforms.files import delimited
from contracts.platforms.files.delimited import Record
from contracts.platforms.files.text import Text
from contracts.spec.domain import Domain
from contracts.spec.model import Table
from meshgov.core.words import counted

_EXAMPLE_CELLS = 12_000


class CsvFiles(Texts):
    def __init__(self, engine: Engine, files: Sequence[Text], table: Table, separator: str) -> None:
        super().__init__(engine, files)
        self.table, expected = table, [column.physical for column in table.properties]
        self.layouts = [delimited.layout(file, expected, separator) for file in files]
        self.separator = self.layouts[0].separator
        self.notes = [note for pair in zip(files, self.layouts, strict=True) for note in delimited.notes(*pair)]
        self._limit = max(50, min(delimited.SAMPLE_ROWS, _EXAMPLE_CELLS // len(self.layouts[0].names)))
        self._first = list(itertools.islice(delimited.rows(files[0], self.layouts[0]), self._limit))
        self._unite()
        self.is_careful = any(layout.is_spaced for layout in self.layouts)
        if not files[0].start_only:
            self.prepare()

    def _unite(self) -> None:
        """The files' columns, by name. One with no name counts only if it has values."""
        slots: dict[tuple[str, int], Held] = {}
        self._slots: list[list[int | None]] = []
        for layout in self.layouts:
            seen: Counter[str] = Counter()
            keys = []
            for at, name in enumerate(layout.names):
                is_used = name.strip() or any((row.cells or [])[at : at + 1] > [""] for row in self._first)
                name = name if name.strip() else f"(column {at + 1})"
                seen[folded(name)] += 1
                keys.append((folded(name), seen[folded(name)]) if is_used else None)
                if key := keys[-1]:
                    slots.setdefault(key, Held(name, A_CELL))
            numbers = {key: number for number, key in enumerate(slots)}
            self._slots.append([key and numbers[key] for key in keys])
        self.held = list(slots.values())
        self.names = {one.name: f"c{number}" for number, one in enumerate(self.held)}
        self._positions = {self.held[slot].name: at for at, slot in enumerate(self._slots[0]) if slot is not None}

    def examples(self, name: str) -> tuple[list[str], bool]:
        if (at := self._positions.get(name)) is None:
            return [], False
        whole = (row.cells for row in self._first if row.cells and at < len(row.cells) <= len(self.layouts[0].names))
        return [cells[at] for cells in whole if cells[at]], len(self._first) < self._limit and len(self.files) == 1

    def prepare(self) -> None:
        self.bad_count, self.bad = 0, []
        self.doubts = [
            Doubt(None, f"what stands above the header of {file.name}, on line {layout.header[0]}, looks like rows")
            for file, layout in zip(self.files, self.layouts, strict=True)
            if layout.hides_rows
        ]
        selects, numbered = [], enumerate(zip(self.layouts, self._slots, strict=True))
        for (separator, slots), group in itertools.groupby(numbered, lambda one: (one[1][0].separator, one[1][1])):
            numbers = [number for number, _ in group]
            files = [self._cleaned(number) if self.is_careful else self._plain(number) for number in numbers]
            selects.append(self._select(files, numbers[0], "," if self.is_careful else separator, slots))
        self.source = f"({' UNION ALL '.join(selects)})"

    def _select(self, files: list[Path], first: int, separator: str, slots: list[int | None]) -> str:
        cells = [f"f{at}" for at in range(len(slots))]
        options = f"auto_detect = false, header = true, delim = {literal(separator)}, quote = '\"', escape = '\"'"
        options += f", columns = {dict.fromkeys(cells, 'VARCHAR')}, hive_partitioning = false, compression = 'none'"
        options += f", max_line_size = {delimited.MAX_CELL // 2}, buffer_size = {delimited.MAX_CELL}" * self.is_careful
        # With one column, only its quotes tell an empty cell from an empty line.
        options += ", allow_quoted_nulls = false" * (len(cells) == 1)
        read = dict(zip(slots, ["nullif(f0, '')"] if len(cells) == 1 else cells, strict=True))
        columns = "".join(f", {read.get(slot, 'NULL::VARCHAR')} AS c{slot}" for slot in range(len(self.held)))
        number = f"{first} + file_index" if files[1:] else first
        marks = f"({number})::INTEGER AS _file, coalesce({', '.join(cells)}) IS NULL AS _blank"
        return f"SELECT {marks}{columns} FROM read_csv({paths(files)}, {options})"

    def _plain(self, file: int) -> Path:
        start, end = self.layouts[file].header
        path, lines = self.files[file].plain(self.engine.new_file(), start - 1)
        self.extents[file] = (end, lines - (end - start + 1))
        return path

    def _judged(self, file: int) -> Iterator[tuple[Record, bool]]:
        """Some programs leave off the empty cells that end a row. Where those may be empty, the row is good."""
        names = self.layouts[file].names
        required = {folded(column.physical) for column in self.table.properties if Domain(column).required}
        least = max((at for at, name in enumerate(names, 1) if folded(name) in required), default=1)
        for record in delimited.rows(self.files[file], self.layouts[file]):
            yield record, record.cells is not None and least <= len(record.cells) <= len(names)

    def lines(self, file: int) -> Iterator[int]:
        return (record.line for record, is_good in self._judged(file) if is_good)

    def _cleaned(self, file: int) -> Path:
        target, names, short, first = self.engine.new_file(), self.layouts[file].names, 0, 0
        with self.rewriting(file, target) as (stream, keep):
            write = csv.writer(stream).writerow
            write(["_"] * len(names))
            for (line, cells, text), is_good in self._judged(file):
                if not (is_good and cells):
                    self.set_aside(file, line, text)
                    continue
                if len(cells) < len(names):
                    is_short = any(name.strip() for name in names[len(cells) :])
                    short, first = short + is_short, first or line * is_short
                    cells += [""] * (len(names) - len(cells))
                write(cells)
                keep(line)
        if short:
            where = f"{counted(short, 'row')} of {self.files[file].name}, first on line {first}"
            self.doubts.append(Doubt(None, f"fewer cells than the header has in {where}; the rest are read as empty"))
        return target
