"""Reads JSON or YAML 1.2 into plain values, whose mappings know their lines."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from contracts.spec import json_text
from contracts.spec.placed import Placed
from contracts.spec.text import decode
from meshgov.core.errors import Invalid
from meshgov.core.values import MAX_DEPTH, Json, require_storable

MAX_ALIASED_VALUES = 200_000
# Told the key, its line, and the value that it replaces.
OnRepeat = Callable[[str, int, Any], None]

_WORDS = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {
    word: value for value in (True, False) for word in (str(value), str(value).lower(), str(value).upper())
}
# With a leading zero it is a code, such as a postcode, and stays text.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,300})")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]{0,200})(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
# As numbers, `version: 1.10` would be 1.1, and `name: 2024` no name.
_ALWAYS_TEXT = ("version", "apiVersion", "id", "name", "physicalName")
_HINTS = {
    "\t": "YAML is indented with spaces, not tabs.",
    "\xa0": "This line or the one before holds a no-break space. Type an ordinary one.",
    "[“”]": "This line or the one before holds curly quotes.",
    "^(<<<<<<<|=======|>>>>>>>)": "The file holds the marks of an unfinished merge.",
}
_SIGNS = {"bad-character": r"\x00|\\(0|x00|u0000|u[dD][89a-fA-F])", "bad-number": r"\b(NaN|Infinity)\b|[eE]\+?[0-9]{3}"}


def unreadable(line: int, why: str) -> Invalid:
    return Invalid("malformed-body", f"Line {line}: {why}", facts={"line": line})


def read(data: bytes) -> Any:
    return parse(decode(data))


def read_mapping(data: bytes, what: str) -> Json:
    if not isinstance(value := read(data), dict) or not value:
        raise Invalid("malformed-body", f"{what} must be a JSON or YAML object with keys.")
    return value


def parse(text: str, on_repeat: OnRepeat | None = None) -> Any:
    """A repeated key is refused, unless there is somebody to tell. Then the last one counts."""
    value = _from_json(text, on_repeat) if json_text.is_json(text) else _from_yaml(text, on_repeat)
    require_clean(value, text)
    return value


def require_clean(value: object, text: str) -> None:
    """Refuses what could not be stored, and names the line of the text where that seems to stand."""
    try:
        require_storable(value)
    except Invalid as error:
        if (sign := _SIGNS.get(error.code)) and (found := re.search(sign, text)):
            raise unreadable(text.count("\n", 0, found.start()) + 1, error.detail) from None
        raise


def to_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        # Unless they are escaped, Unicode's own line breaks come back as spaces.
        style = '"' if re.search("[\x85\u2028\u2029]", value) else "|" if "\n" in value else style
        return super().represent_scalar(tag, value, style)


_Dumper.add_representer(Placed, yaml.SafeDumper.represent_dict)
# YAML 1.1 leaves 1e3 unquoted, which a 1.2 reader would take for a number.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(f"{_DECIMAL.pattern}$"), list("-+.0123456789"))


def _from_json(text: str, on_repeat: OnRepeat | None) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json_text.parsed(text)
    text = json_text.tidied(text)
    with contextlib.suppress(ValueError, RecursionError):
        return json_text.parsed(text)
    # Keys without quotes, or a mistake whose line YAML can name.
    return _from_yaml(text.replace("\t", " "), on_repeat)


def _from_yaml(text: str, on_repeat: OnRepeat | None) -> Any:
    try:
        return _Builder(yaml.parse(text, Loader=yaml.CSafeLoader), on_repeat).document()
    except yaml.MarkedYAMLError as error:
        # What is left open is noticed only past the last line.
        line = min(error.problem_mark.line, text.rstrip().count("\n")) + 1 if error.problem_mark else 1
        nearby = "\n".join(text.split("\n")[max(line - 2, 0) : line])
        hint = next((f" {words}" for pattern, words in _HINTS.items() if re.search(pattern, nearby, re.MULTILINE)), "")
        began = error.context_mark.line + 1 if error.context_mark else line
        context = f", {error.context} that starts on line {began}" if began < line else ""
        raise unreadable(line, f"this is not JSON or YAML: {error.problem}{context}.{hint}") from None
    except yaml.YAMLError:
        before = re.split("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text, maxsplit=1)[0]
        raise unreadable(before.count("\n") + 1, "JSON and YAML cannot hold control characters.") from None


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Builder:
    """Works on the parser's events and not on its tree, so that a limit is hit before the cost is paid."""

    def __init__(self, events: Iterator[yaml.Event], on_repeat: OnRepeat | None) -> None:
        self.events, self.on_repeat = events, on_repeat
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = self.aliased = 0

    def document(self) -> Any:
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, 0)) is not None:
                if found is not None:
                    raise unreadable(_line(event), "a second document starts here. Put each in its own file.")
                found = value
        return found

    def value(self, event: yaml.Event, depth: int, key: str = "") -> Any:
        if depth > MAX_DEPTH:
            raise unreadable(_line(event), f"the document is nested more than {MAX_DEPTH} levels deep.")
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        before, self.size = self.size, self.size + 1
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value) // 50
            value = _scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.children()]
        else:
            value = self.mapping(Placed(at=_line(event)), depth)
        if anchor := getattr(event, "anchor", None):
            self.anchors[anchor] = value, self.size - before
        return value

    def children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def alias(self, event: yaml.AliasEvent) -> Any:
        if event.anchor is None or event.anchor not in self.anchors:
            raise unreadable(_line(event), f"*{event.anchor} refers to no earlier anchor, or to itself.")
        value, size = self.anchors[event.anchor]
        self.size, self.aliased = self.size + size, self.aliased + size
        if self.aliased > MAX_ALIASED_VALUES:
            raise unreadable(_line(event), f"aliases expand to more than {MAX_ALIASED_VALUES:,} values.")
        return value

    def mapping(self, node: Placed, depth: int) -> Placed:
        own: set[str] = set()
        for key in self.children():
            if not isinstance(key, yaml.ScalarEvent):
                raise unreadable(_line(key), "a key must be plain text.")
            if key.value in own:
                if self.on_repeat is None:
                    raise unreadable(_line(key), f"the key {key.value} is given twice.")
                self.on_repeat(key.value, _line(key), node[key.value])
            value = self.value(next(self.events), depth + 1, key.value)
            if key.value == "<<" and not key.style:
                _merge(node, value, _line(key))
            else:
                own.add(key.value)
                node[key.value], node.lines[key.value] = value, _line(key)
        return node


def _merge(node: Placed, sources: Any, line: int) -> None:
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, Placed):
            raise unreadable(line, "<< must merge a mapping.")
        for key in (key for key in source if key not in node):
            node[key], node.lines[key] = source[key], source.lines[key]


def _scalar(event: yaml.ScalarEvent, key: str) -> Any:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    if text in _WORDS:
        return text if key in _ALWAYS_TEXT and _WORDS[text] is not None else _WORDS[text]
    if key in _ALWAYS_TEXT:
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text
