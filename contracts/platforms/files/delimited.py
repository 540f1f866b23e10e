"""Finds the separator and the header of a CSV file, and reads its rows one by one, good or bad."""

import contextlib
import csv
import itertools
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from contracts.checks.fields import folded
from contracts.platforms.files.text import Text
from meshgov.core.errors import Invalid

MAX_CELL = 2**24
SAMPLE_ROWS = 1000
_HEADER_ROWS = 100
_SEPARATORS = ",;\t|"
# Taken only on the word of the header, since texts are full of them.
_RARE = "\x01~^: "
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[0-9. ]+,[0-9]+\s*")
csv.field_size_limit(MAX_CELL)


class Layout(NamedTuple):
    separator: str
    # Whether a space follows each separator.
    is_spaced: bool
    names: tuple[str, ...]
    # The lines on which the header starts and ends.
    header: tuple[int, int]
    # Whether what stands above the header looks like rows, and not like a title.
    hides_rows: bool


class Record(NamedTuple):
    line: int
    # None for a row whose quotes make no sense.
    cells: list[str] | None
    text: str


def _records(lines: Iterable[str], separator: str, is_spaced: bool, width: int = 0, above: int = 0) -> Iterator[Record]:
    """A quote that is never closed spoils its own line. The lines that it swallowed are read again."""
    again: deque[str] = deque()
    taken: list[str] = []
    source = iter(lines)

    def feed() -> str:
        taken.append(line := again.popleft() if again else next(source, ""))
        return line

    reader = None
    while True:
        reader = reader or csv.reader(iter(feed, ""), delimiter=separator, skipinitialspace=is_spaced, strict=True)
        taken.clear()
        try:
            cells: list[str] | None = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is None or (width and cells and len(cells) != width and not _only_surplus_blanks(cells, width)):
            if cells is None or (len(taken) > 1 and len(cells) > width):
                again.extendleft(line for line in reversed(taken[1:]) if line)
                del taken[1:]
                cells, reader = None, None
            cells = _mended(taken[0], separator, width) or cells
        yield Record(above + 1, cells, taken[0])
        above += len(taken)


def _only_surplus_blanks(cells: list[str], width: int) -> bool:
    return len(cells) > width and not any(cells[width:])


def _mended(line: str, separator: str, width: int) -> list[str] | None:
    r"""`1, "a,b" ,2` as people type it, `"5\" nail"` as Spark and MySQL write it, or tabs that know no quoting."""
    if '"' not in line:
        return None
    mark = re.escape(separator)
    tight = re.sub(rf'(^|{mark}) *("(?:[^"]|"")*") *(?={mark}|\r?\n|$)', r"\1\2", line)
    unescaped = re.sub(r'\\([\\"])', lambda found: found[1].replace('"', '""'), line)
    for text in (text for text in (tight, unescaped) if text != line):
        with contextlib.suppress(csv.Error):
            if width in (0, len(cells := next(csv.reader([text], delimiter=separator, strict=True)))):
                return cells
    cells = line.rstrip("\r\n").split("\t")
    return cells if separator == "\t" and len(cells) == width and not any(c.count('"') % 2 for c in cells) else None


def _filled(cells: list[str] | None) -> int:
    return max((at for at, cell in enumerate(cells or (), 1) if cell.strip()), default=0)


def _is_empty(record: Record, width: int) -> bool:
    """In a file of one column, `""` is a row. The fence of a pasted code block is none."""
    cells = record.cells
    if cells is None or (width == 1 and len(cells) == 1 and not cells[0]):
        return False
    is_aside = len(cells) == 1 and (cells[0].startswith(("```", "\x1a")) or (width != 1 and not cells[0].strip()))
    return is_aside or not any(cells)


def rows(text: Text, layout: Layout) -> Iterator[Record]:
    """Those under the header that are not empty. A row keeps its own length, but for blanks past the last column."""
    width, (_, end) = len(layout.names), layout.header
    is_padded = layout.is_spaced and all(name.endswith(" ") for name in layout.names[:-1])
    with text.opened() as stream:
        for record in _records(itertools.islice(stream, end, None), layout.separator, layout.is_spaced, width, end):
            if (cells := record.cells) and is_padded:
                cells[:] = (cell.rstrip(" ") for cell in cells)
            if cells and len(cells) == width > 1 and cells[0]:
                yield record
            elif not _is_empty(record, width):
                if cells and len(cells) > width and not "".join(cells[width:]).strip():
                    del cells[width:]
                yield record


def layout(text: Text, expected: Collection[str] = (), separator: str = "") -> Layout:
    """The header is the first row that has most of the expected names. Without any, the rows' shapes decide."""
    with text.opened() as stream:
        lines = list(itertools.islice(stream, 2 * _HEADER_ROWS))
    if declared := re.fullmatch(r'"?sep=(.)"?[,;]*\s*', lines[0] if lines else ""):
        lines[0] = "\n"
    given = declared[1] if declared else {"\\t": "\t", "tab": "\t"}.get(separator, separator)
    wanted, found = set(map(folded, expected)), []
    usual = [*[given] * (len(given) == 1 and given not in '"\r\n'), _evenest(lines), *_SEPARATORS]
    for mark in dict.fromkeys([*usual, *_RARE * (len(wanted) > 1)]):
        records = [r for r in _records(lines, mark, is_spaced=True) if r.cells and not _is_empty(r, 0)]
        known = [len(wanted.intersection(map(folded, r.cells or ()))) for r in records[: _HEADER_ROWS if wanted else 1]]
        if mark not in usual and 2 * max(known, default=0) <= max(2, len(wanted)):
            continue
        found += [(max(known), mark, records, known.index(max(known)))] if records else []
        if wanted and known[:1] == [len(wanted)]:
            break
    if not found:
        raise Invalid("no-data", f"{text.name} is empty.")
    matches, mark, records, at = max(found, key=lambda candidate: candidate[0])
    header = records[at if matches else _under_title(records)]
    names, body = tuple(header.cells or ()), [r.text for r in records if r.line > header.line]
    if len(names) == 1 and not given:
        is_tabbed = re.search(r"\.(tsv|tab)\b", text.path.name.lower())
        mark = "\t" if is_tabbed else ";" if any(map(_DECIMAL_COMMA.fullmatch, body)) else ","
    if names[0].startswith("#") and folded(names[0][1:]) in wanted and folded(names[0]) not in wanted:
        names = (names[0][1:].lstrip(), *names[1:])
    is_spaced = mark not in "\t " and all(
        0 < t.count(f"{mark} ") >= t.rstrip().rstrip(mark).count(mark) for t in [header.text]
    )
    end = header.line + sum(len(re.findall(r"\r\n?|\n", name)) for name in names)
    above = (r.cells or [] for r in records if r.line < header.line)
    full = sum(len(cells) == len(names) and 2 * sum(map(bool, cells)) > len(names) for cells in above)
    return Layout(mark, is_spaced, names, (header.line, end), full > (1 if len(names) > 3 else 8))


def _evenest(lines: list[str]) -> str:
    """The separator that splits most rows into the same number of cells."""

    def evenness(separator: str) -> tuple[int, int]:
        cells = (record.cells or () for record in _records(lines, separator, is_spaced=True))
        widths = Counter(len(row) for row in cells if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    scores = {separator: evenness(separator) for separator in _SEPARATORS if any(separator in line for line in lines)}
    best, (count, width) = max(scores.items(), key=lambda score: score[1], default=(",", (0, 0)))
    # One column, in which some values hold a comma.
    return best if count * 2 >= sum(bool(line.strip()) for line in lines) or width > 2 else ","


def _under_title(records: list[Record]) -> int:
    """A title fills fewer cells than a header does."""
    usual = Counter(_filled(record.cells) for record in records).most_common(1)[0][0]
    fits = (_filled(r.cells) >= usual and (usual < 3 or sum(map(bool, r.cells or ())) > 1) for r in records)
    return next((at for at, fit in enumerate(fits) if fit), 0)


def notes(text: Text, found: Layout) -> list[str]:
    spoken = {"\t": "tabs", ";": "semicolons", " ": "spaces", "\x01": "Ctrl-A"}.get(found.separator, found.separator)
    said = [f"{text.name} is separated by {spoken}."] * (found.separator != "," and len(found.names) > 1)
    said += [f"In {text.name}, the spaces after each separator are not read."] * found.is_spaced
    above = f"The header of {text.name} is on line {found.header[0]}. What stands above it is not read."
    return [*text.notes, *said, *[above] * (found.header[0] > 1)]
