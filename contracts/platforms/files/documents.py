"""Reads the records of a JSON file, good or bad: lines of objects, an array of them, or one after another."""

import io
import itertools
import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, TextIO

from contracts.checks.fields import folded
from contracts.platforms.files.text import Text

LINES, ARRAY, LOOSE = "newline_delimited", "array", "unstructured"
MAX_RECORD = 2**24
_BLOCK = 2**20
# Also what people leave there: the fence of a code block, Ctrl-Z, the marks of joined files and of JSON sequences.
_BETWEEN = re.compile(r"(?:[\s,\ufeff\x1a\x1e]|```\w*|//[^\n]*|/\*(?s:.*?)\*/)*+")
_STRUCTURE = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[\[\]{}\n,]')
_DECODE = json.JSONDecoder().raw_decode


class Record(NamedTuple):
    line: int
    # None for what is not a JSON object.
    value: dict[str, Any] | None
    text: str


def form_of(text: Text) -> str:
    with text.opened() as stream:
        lines = itertools.islice(iter(lambda: stream.readline(_BLOCK), ""), 200)
        start = [line for line in (line[_skip(line) :].rstrip() for line in lines) if line]
    if start and start[0].startswith("["):
        is_stray = re.match(r"\[\s*[^\s{\]/].*[^,]$", start[0]) and start[1:2] and start[1].startswith("{")
        return LINES if is_stray else ARRAY
    if _spans_lines(start):
        return LOOSE
    is_spread = (
        start and not start[0].rstrip(",").endswith("}") and not any(line[0] + line[-1] == "{}" for line in start[1:3])
    )
    return LOOSE if is_spread else LINES


def _spans_lines(start: list[str]) -> bool:
    """Whether the first value is sound for more than one line."""
    text = "\n".join(start)
    try:
        return "\n" in text[: _DECODE(text)[1]]
    except (ValueError, RecursionError) as error:
        return len(start) > 2 and getattr(error, "pos", 0) == len(text)


def wrapper(first: dict[str, Any] | None, expected: Collection[str]) -> str | None:
    """The key under which the records stand in an answer such as `{"count": 2, "data": [...]}`."""
    wanted, outer = set(map(folded, expected)), first or {}
    known = {
        key: len(wanted.intersection(map(folded, inner[0])))
        for key, inner in outer.items()
        if folded(key) not in wanted and isinstance(inner, list) and inner and isinstance(inner[0], dict)
    }
    best = max(known, key=known.__getitem__, default=None)
    return best if best is not None and known[best] > len(wanted.intersection(map(folded, outer))) else None


def _unwrapped(record: Record, key: str) -> Iterator[Record]:
    line, value, text = record
    if not (value and isinstance(value.get(key), list)):
        yield record
        return
    at = 1
    while True:
        name, at = _DECODE(text, _skip(text, at))
        at = _skip(text, text.index(":", at) + 1)
        end = _DECODE(text, at)[1]
        if name == key:
            above = line - 1 + text.count("\n", 0, at)
            yield from (one._replace(line=above + one.line) for one in _spread(io.StringIO(text[at:end])))
            return
        at = end


def _skip(text: str, at: int = 0) -> int:
    return found.end() if (found := _BETWEEN.match(text, at)) else at


def records(text: Text, form: str, under: str | None = None) -> Iterator[Record]:
    with text.opened() as stream:
        found = _by_line(stream) if form == LINES else _spread(stream)
        yield from found if under is None else (inner for record in found for inner in _unwrapped(record, under))


def _record(line: int, value: object, text: str) -> Record:
    return Record(line, value if isinstance(value, dict) and len(text) < MAX_RECORD else None, text)


def _by_line(stream: TextIO) -> Iterator[Record]:
    for number, line in enumerate(stream, 1):
        at = 0 if line[0] == "{" else _skip(line)
        while at < len(line):
            try:
                value, end = _DECODE(line, at)
            except (ValueError, RecursionError):
                yield _mended(number, line[at:].rstrip())
                break
            end = end if isinstance(value, dict) else len(line)
            yield _record(number, value, line[at:end].rstrip())
            at = _skip(line, end)


def _mended(line: int, text: str) -> Record:
    """With a trailing comma or a comment, it has one clear meaning."""
    from contracts.spec import json_text

    try:
        tidied = json_text.tidied(text.strip().rstrip(","))
        return _record(line, json.loads(tidied), tidied)
    except (ValueError, RecursionError):
        return Record(line, None, text)


def _spread(stream: TextIO) -> Iterator[Record]:
    """In bounded memory. Arrays that follow each other are read as one."""
    text, at, line, is_inside, has_more = "", 0, 1, False, True
    while True:
        start = _skip(text, at)
        if has_more and len(text) - start < _BLOCK // 2:
            text, at, has_more = text[at:] + (more := _block(stream, _BLOCK)), 0, bool(more)
            continue
        line, at = line + text.count("\n", at, start), start
        if at == len(text):
            break
        if text[at] == "[]"[is_inside]:
            at, is_inside = at + 1, not is_inside
            continue
        try:
            value, end = _DECODE(text, at)
            record = _record(line, value, text[at:end])
        except (ValueError, RecursionError):
            end = _end_of_broken(text, at)
            if end == len(text) and has_more and end - at < MAX_RECORD:
                text, at, has_more = text[at:] + (more := _block(stream, end - at)), 0, bool(more)
                continue
            record, is_inside = _mended(line, text[at:end]), is_inside and end < len(text)
        yield record
        line, at = line + text.count("\n", at, end), end
    if is_inside:
        yield Record(line, None, "The file ends before its array does.")


def _block(stream: TextIO, size: int) -> str:
    block = stream.read(size)
    block += stream.read(1) if block.endswith("\r") else ""
    return block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block


def _end_of_broken(text: str, at: int) -> int:
    """Where its brackets close or, if it was cut off, where another record starts at the same indent."""
    indent = text[text.rfind("\n", 0, at) + 1 : at]
    depth = 0
    for mark in _STRUCTURE.finditer(text, at):
        depth += (mark[0] in ("{", "[")) - (mark[0] in ("}", "]"))
        if depth <= 0 and not mark[0].startswith('"'):
            return max(at + 1, mark.start() if depth else mark.end())
        if mark[0] == "\n" and not indent.strip() and text.startswith(f"{indent}{{", mark.end()):
            return mark.start()
    return len(text)
