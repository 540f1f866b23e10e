"""What CSV and JSON files share.

DuckDB reads a well-formed file directly. Where it stumbles, the file is read row by row in Python, which sets the bad
rows aside and writes the others out for DuckDB.
"""

import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from contracts.checks.measures import SAMPLES, Broken, Measured, Sample
from contracts.platforms.duck.data import Data
from contracts.platforms.duck.engine import Engine
from contracts.platforms.files.text import Text, written
from meshgov.core.words import counted


class Texts(Data):
    """Its source has `_file`, the number of the file, and `_blank`, which is true of an empty row."""

    is_read_once = True
    place = "0"

    def __init__(self, engine: Engine, files: Sequence[Text]) -> None:
        super().__init__(engine, "")
        self.files, self.is_careful = files, False
        # For each file that DuckDB reads as it is: how many lines stand above its rows, and how many follow.
        self.extents: dict[int, tuple[int, int]] = {}
        self.bad_count = 0
        self.bad: list[Sample] = []
        self.copy = ""
        self._starts: list[tuple[int, int, int, int]] = []
        # For each file that was read row by row: a file with the line of each good row.
        self._indexes: dict[int, Path] = {}
        self._lines: dict[int, Sample] = {}

    def prepare(self) -> None:
        """Sets `source`, and perhaps the columns."""
        raise NotImplementedError

    def lines(self, file: int) -> Iterator[int]:
        """Where each good row that is not empty starts."""
        raise NotImplementedError

    def recover(self, failure: Broken) -> bool:
        if self.is_careful:
            return False
        self.is_careful, self.extents = True, {}
        self.prepare()
        return True

    @contextmanager
    def rewriting(self, file: int, target: Path) -> Iterator[tuple[TextIO, Callable[[int], object]]]:
        """Gives the stream for the good rows, and what must be told the line of each."""
        self._indexes[file] = self.engine.new_file()
        with written(target) as stream, self._indexes[file].open("wb") as index:
            yield stream, lambda line: index.write(line.to_bytes(8))

    def name_of(self, file: int) -> str | None:
        return self.files[file].name if self.files[1:] else None

    def set_aside(self, file: int, line: int, text: str) -> None:
        self.bad_count += 1
        if len(self.bad) < SAMPLES:
            self.bad.append(Sample(text.strip(), line, file=self.name_of(file)))

    def unparsed(self) -> Measured:
        return Measured(self.bad_count, self.bad_count, lambda: self.bad)

    def copied(self, table: str) -> None:
        """A row's place is now its rowid in that table."""
        query = f"SELECT min(rowid), _file, count(*), count_if(_blank) FROM {table} GROUP BY _file ORDER BY 1"
        self.copy, self._starts, self._lines = table, self.engine.all(query), {}
        if blanks := sum(blanks for *_, blanks in self._starts):
            self.notes.append(f"Left out: {counted(blanks, 'empty row')}.")

    def placed(self, places: list[int]) -> list[Sample]:
        self.look_up(places)
        return [self._lines[place] for place in places]

    def look_up(self, places: list[int]) -> None:
        """Many at once cost one walk through the file, and none if it has one row on each line."""
        wanted: defaultdict[int, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for place in set(places) - self._lines.keys():
            start, file, rows, blanks = self._starts[bisect.bisect(self._starts, place, key=lambda one: one[0]) - 1]
            above, lines = self.extents.get(file, (0, -1))
            self._lines[place] = Sample(
                line=above + place - start + 1 if lines == rows else None, file=self.name_of(file)
            )
            if lines != rows:
                between = f"SELECT count(*) FROM {self.copy} WHERE _blank AND rowid BETWEEN {start} AND {place}"
                wanted[file][place - start - (self.engine.all(between)[0][0] if blanks else 0)].append(place)
        for file, by_number in wanted.items():
            for number, line in self._lines_of(file, by_number):
                for place in by_number[number]:
                    self._lines[place] = self._lines[place]._replace(line=line)

    def _lines_of(self, file: int, numbers: Collection[int]) -> Iterator[tuple[int, int]]:
        if file not in self._indexes:
            walk = zip(range(max(numbers) + 1), self.lines(file), strict=False)
            yield from (pair for pair in walk if pair[0] in numbers)
            return
        with self._indexes[file].open("rb") as index:
            for number in numbers:
                index.seek(8 * number)
                yield number, int.from_bytes(index.read(8))
