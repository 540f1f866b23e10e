"""Reads JSON or YAML 1.2 into plain values, and remembers the line of each."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from contracts.spec.text import decode
from meshgov.core.errors import Invalid
from meshgov.core.shapes import MAX_DEPTH, Json, require_storable

Path = tuple[str | int, ...]
MAX_ALIASED_VALUES = 200_000

_WORDS = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {
    word: value for value in (True, False) for word in (str(value), str(value).lower(), str(value).upper())
}
# With a leading zero it is a code, such as a postcode, and stays text.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,300})")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]{0,200})(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
# As numbers, `version: 1.10` would be 1.1, and `name: 2024` no name.
_ALWAYS_TEXT = ("version", "id", "name")
_HINTS = {
    r"^\s*(//|/\*)": "JSON has no comments.",
    "\t": "YAML is indented with spaces, not tabs.",
    "\xa0": "This line or the one before holds a no-break space. Type an ordinary one.",
}


@dataclass(frozen=True)
class Document:
    value: Any
    lines: dict[Path, int] = field(default_factory=dict)

    def where(self, path: Path) -> str:
        """`line 12, schema.0.name`; without lines, the path alone."""
        line = next((self.lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.lines), None)
        return ", ".join(filter(None, [f"line {line}" if line else "", ".".join(map(str, path))])) or "the document"

    def mapping(self, what: str) -> Json:
        if not isinstance(self.value, dict) or not self.value:
            raise Invalid("malformed-body", f"{what} must be a JSON or YAML object with keys.")
        return self.value


def read(data: bytes) -> Document:
    text = decode(data)
    # Copied from a chat or a web page with its code fence. The line breaks stay, and so do the lines' numbers.
    if text.lstrip().startswith("```"):
        text = re.sub(r"^```\w* *$", "", text, flags=re.MULTILINE)
    document = _from_json(text) or _from_yaml(text)
    require_storable(document.value)
    return document


def to_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        # Unless they are escaped, Unicode's own line breaks come back as spaces.
        style = '"' if re.search("[\x85\u2028\u2029]", value) else "|" if "\n" in value else style
        return super().represent_scalar(tag, value, style)


# YAML 1.1 leaves 1e3 unquoted, which a 1.2 reader would take for a number.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(f"{_DECIMAL.pattern}$"), list("-+.0123456789"))


def _from_json(text: str) -> Document | None:
    """YAML reads most JSON, but not its tabs or its escaped surrogate pairs."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    # Pasting through a word processor or a chat turns the quotes curly.
    straight = text if '"' in text else text.translate({0x201C: '"', 0x201D: '"'})
    try:
        value = json.loads(straight, object_pairs_hook=_unique_keys)
    except (ValueError, RecursionError):
        return None
    with contextlib.suppress(Invalid):
        return Document(value, _from_yaml(straight.replace("\t", " ")).lines)
    return Document(value)


def _unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    if len(mapping := dict(pairs)) != len(pairs):
        raise ValueError("The YAML reader names the line of the duplicate.")
    return mapping


def _from_yaml(text: str) -> Document:
    try:
        return _Builder(yaml.parse(text, Loader=yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        # What is left open is noticed only past the last line.
        line = min(error.problem_mark.line, text.rstrip().count("\n")) + 1 if error.problem_mark else 1
        nearby = "\n".join(text.split("\n")[max(line - 2, 0) : line])
        hint = next((f" {words}" for pattern, words in _HINTS.items() if re.search(pattern, nearby, re.MULTILINE)), "")
        raise Invalid("malformed-body", f"Line {line} is not JSON or YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise Invalid("malformed-body", "The file holds control characters, so it is not JSON or YAML.") from None


def _refuse(event: yaml.Event, why: str) -> Invalid:
    return Invalid("malformed-body", f"Line {_line(event)}: {why}.")


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Builder:
    """Works on the parser's events and not on its tree, so that a limit is hit before the cost is paid."""

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self.events = events
        self.lines: dict[Path, int] = {}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = self.aliased = 0

    def document(self) -> Document:
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, ())) is not None:
                if found is not None:
                    raise _refuse(event, "a second document starts here. Put each in its own file")
                found = value
        return Document(found, self.lines)

    def value(self, event: yaml.Event, path: Path) -> Any:
        if len(path) > MAX_DEPTH:
            raise _refuse(event, f"the document is nested more than {MAX_DEPTH} levels deep")
        self.lines.setdefault(path, _line(event))
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        before, self.size = self.size, self.size + 1
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value) // 50
            value = _scalar(event, path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*path, index)) for index, item in enumerate(self.children())]
        else:
            value = self.mapping(path)
        if anchor := getattr(event, "anchor", None):
            self.anchors[anchor] = value, self.size - before
        return value

    def children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def alias(self, event: yaml.AliasEvent) -> Any:
        if event.anchor is None or event.anchor not in self.anchors:
            raise _refuse(event, f"*{event.anchor} refers to no earlier anchor, or to itself")
        value, size = self.anchors[event.anchor]
        self.size, self.aliased = self.size + size, self.aliased + size
        if self.aliased > MAX_ALIASED_VALUES:
            raise _refuse(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        return value

    def mapping(self, path: Path) -> Json:
        own: Json = {}
        merged: Json = {}
        for key in self.children():
            if not isinstance(key, yaml.ScalarEvent):
                raise _refuse(key, "a key must be plain text")
            if key.value in own:
                raise _refuse(key, f"the key {key.value} is given twice")
            self.lines[(*path, key.value)] = _line(key)
            value = self.value(next(self.events), (*path, key.value))
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _refuse(key, "<< must merge a mapping")
                merged = source | merged
        return merged | own


def _scalar(event: yaml.ScalarEvent, path: Path) -> Any:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    if text in _WORDS:
        return _WORDS[text]
    if path and path[-1] in _ALWAYS_TEXT:
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text
