"""Reads the rows of a text file of data, however it was saved."""

import codecs
import csv
import gzip
import io
import itertools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO, cast

from contracts.spec import json_text
from contracts.spec.text import encodings
from meshgov.core.errors import Invalid
from meshgov.core.words import counted

MAX_JSON_BYTES = 256 * 2**20
_SAMPLE_ROWS = 100
_SEPARATORS = ",;\t|"
csv.field_size_limit(2**24)


def _bytes(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _decodes(path: Path, encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        with _bytes(path) as stream:
            for block in iter(lambda: stream.read(2**20), b""):
                if "\0" in decoder.decode(block):
                    return False
    except UnicodeError:
        return False
    return True


def opened(path: Path, notes: list[str]) -> TextIO:
    with _bytes(path) as stream:
        candidates = encodings(stream.read(4))
    if not (encoding := next((name for name in candidates if _decodes(path, name)), "")):
        raise Invalid("not-text", f"{path} is not Parquet, nor text in UTF-8, UTF-16 or Windows-1252. Save it as CSV.")
    if encoding != "utf-8":
        notes.append(f"The file is in {encoding}.")
    return io.TextIOWrapper(_bytes(path), "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def json_rows(stream: TextIO, path: Path) -> Iterator[Any]:
    """An array of objects, or one object on each line."""
    first = next(
        (line for line in iter(lambda: stream.readline(MAX_JSON_BYTES), "") if _says_something([line.strip()])), ""
    )
    if not first:
        raise Invalid("no-data", f"{path} is empty.")
    try:
        is_lines = isinstance(json.loads(first), dict)
    except (ValueError, RecursionError):
        is_lines = False
    stream.seek(0)
    number = 0
    try:
        if is_lines:
            for number, line in enumerate(stream):  # noqa: B007
                yield from [json.loads(line.strip().rstrip(","))] if _says_something([line.strip()]) else []
        elif len(text := stream.read(MAX_JSON_BYTES + 1)) > MAX_JSON_BYTES:
            raise Invalid("too-large", f"A JSON array may hold at most {MAX_JSON_BYTES // 2**20} MB. Use JSON Lines.")
        else:
            yield from _whole(text)
    except json.JSONDecodeError as error:
        raise Invalid(
            "malformed-data", f"{path}, line {number + error.lineno}: this is not JSON: {error.msg}."
        ) from None


def _whole(text: str) -> list[Any]:
    try:
        value = json.loads(text)
    except ValueError:
        value = json.loads(json_text.tidied(text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")))
    return value if isinstance(value, list) else [value]


class Delimited(NamedTuple):
    separator: str
    names: list[str]
    rows: Iterator[list[str]]


def _width(row: list[str]) -> int:
    return max((at for at, cell in enumerate(row, 1) if cell.strip()), default=0)


def _says_something(row: list[str]) -> bool:
    """An empty row does not, nor does the fence of a pasted code block."""
    return any(cell.strip(" \t\x1a") for cell in row) and not (len(row) == 1 and row[0].startswith("```"))


def _separator(lines: list[str]) -> str:
    """The one that splits most rows into the same number of cells."""

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    best = max(_SEPARATORS, key=evenness)
    # One column, in which some values hold a comma.
    return best if evenness(best)[0] * 2 >= sum(bool(line.strip()) for line in lines) or evenness(best)[1] > 2 else ","


def delimited(stream: TextIO, path: Path, notes: list[str]) -> Delimited:
    lines = list(itertools.islice(stream, _SAMPLE_ROWS))
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0] if lines else ""):
        lines[0] = "\n"
    separator = declared[1] if declared else _separator(lines)
    reader = csv.reader(itertools.chain(lines, stream), delimiter=separator, skipinitialspace=True, strict=True)
    filled = ((reader.line_num, row) for row in reader if _says_something(row))
    if not (sample := list(itertools.islice(filled, _SAMPLE_ROWS))):
        raise Invalid("no-data", f"{path} is empty.")
    usual = Counter(_width(row) for _, row in sample).most_common(1)[0][0]
    # A title fills fewer cells than a header does.
    start = next(
        at for at, (_, row) in enumerate(sample) if _width(row) >= usual and (usual < 3 or sum(map(bool, row)) > 1)
    )
    if start:
        notes.append(f"The header is on line {sample[start][0]}. What stands above it is not read.")
    header = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in sample[start][1]]
    return Delimited(separator, header, _fitting(itertools.chain(sample[start + 1 :], filled), len(header), notes))


def _fitting(rows: Iterator[tuple[int, list[str]]], width: int, notes: list[str]) -> Iterator[list[str]]:
    odd = []
    for line, row in rows:
        if len(row) > width and _width(row) > width:
            odd.append(line)
        else:
            yield row if len(row) == width else [*row[:width], *[""] * (width - len(row))]
    if odd:
        notes.append(
            f"Not read, for having more cells than the header: {counted(len(odd), 'row')}, first on line {odd[0]}."
        )
