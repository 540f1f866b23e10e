"""Results go to standard output, notes to standard error."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    text = "text"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="json prints one JSON document.")]


def plain(value: object) -> str:
    """Other people's text must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]+", " ", "" if value is None else str(value))


def note(text: str) -> None:
    print(text, file=sys.stderr)


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def show_json(value: object) -> None:
    print(as_json(value))


def located(file: str, line: int, level: str, rule: str, message: str) -> str:
    """As compilers write it, so that editors can jump there."""
    return plain(f"{file}:{line}: {level}: {message} [{rule}]")


def annotation(file: str, line: int, level: str, rule: str, message: str) -> str:
    """A workflow command of GitHub Actions."""

    def encoded(text: str, special: str) -> str:
        return plain(re.sub(f"[%\r\n{special}]", lambda found: f"%{ord(found[0]):02X}", text))

    # GitHub finds a file by its path in the repository, wherever the step runs.
    file = os.path.relpath(file, root) if (root := os.environ.get("GITHUB_WORKSPACE")) else file
    return f"::{level} file={encoded(file, ':,')},line={line},title={encoded(rule, ':,')}::{encoded(message, '')}"


def show_findings(findings: list[dict[str, Any]], indent: str = "") -> None:
    for finding in findings:
        advice = "" if finding["level"] == "safe" else f" {finding['advice']}"
        print(indent + plain(f"{finding['level']:<9} {finding['message']}{advice} [{finding['rule']}]"))


def table(rows: Iterable[Sequence[object]], head: Sequence[str] = (), empty: str = "") -> None:
    lines = [[plain(cell) for cell in row] for row in rows]
    if not lines:
        note(empty)
        return
    lines = [list(head), *lines] if head else lines
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
