"""Results go to standard output, notes to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    text = "text"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="json prints one JSON document.")]


def plain(value: object) -> str:
    """Other people's text must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", "" if value is None else str(value))


def note(text: str) -> None:
    print(text, file=sys.stderr)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def table(rows: Iterable[Sequence[object]], head: Sequence[str] = (), empty: str = "") -> None:
    lines = [[plain(cell) for cell in row] for row in rows]
    if not lines:
        note(empty)
        return
    lines = [list(head), *lines] if head else lines
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
