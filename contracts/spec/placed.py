"""Mappings that remember where in the file they were written, through every repair and conversion."""

from collections.abc import Collection, Mapping
from typing import Any

from meshgov.core.errors import Invalid
from meshgov.core.values import Json, as_list

MAX_KEYS = 1000


class Placed(dict[str, Any]):
    __slots__ = ("line", "lines")

    def __init__(self, values: Mapping[str, Any] | None = None, *, at: object = 0) -> None:
        """`at` is a line, or the mapping from which this one was made."""
        super().__init__(values or {})
        self.line: int = at if isinstance(at, int) else line_of(at)
        self.lines: dict[str, int] = dict(at.lines) if isinstance(at, Placed) else {}

    def take(self, source: Json, key: str, as_key: str = "") -> None:
        """Moves an entry here, if the source has it."""
        if key in source:
            line, value = line_of(source, key), source.pop(key)
            self[as_key or key] = value
            self.lines[as_key or key] = line

    def take_all(self, source: Json, keys: Mapping[str, str]) -> None:
        for key, as_key in keys.items():
            self.take(source, key, as_key)

    def add(self, key: str, *items: object) -> None:
        """Appends to a list, which may be shared with other mappings through an anchor."""
        if items:
            self[key] = [*as_list(self.get(key)), *items]

    def keep(self, name: str, value: object, line: int = 0) -> None:
        """As a custom property: for what the standard has no key for."""
        if isinstance(mapped := self.get("customProperties"), dict) and "property" not in mapped:
            self["customProperties"] = mapped | {name: value}
        else:
            self.add("customProperties", Placed({"property": name, "value": value}, at=line or self.line))

    def keep_all(self, source: Json, *keys: str, prefix: str = "") -> None:
        require_few(source, keys)
        for key in keys:
            if key in source:
                self.keep(prefix + key, source.pop(key), line_of(source, key))

    def inner(self, key: str) -> "Placed":
        """The mapping under a key, as a copy that may be changed."""
        given = self.get(key)
        self[key] = made = copy_of(given if isinstance(given, dict) else {}, line_of(self, key))
        return made


def line_of(node: object, key: str = "") -> int:
    return node.lines.get(key) or node.line if isinstance(node, Placed) else 0


def copy_of(node: Json, line: int = 0) -> Placed:
    """A null says nothing, except as a `value`."""
    copy = Placed({key: value for key, value in node.items() if value is not None or key == "value"}, at=node)
    copy.line = copy.line or line
    return copy


def require_few(node: Json, unknown: Collection[str]) -> None:
    """Each unknown key is held against all the known ones, and then kept."""
    if len(unknown) > MAX_KEYS:
        raise Invalid("too-large", f"Line {line_of(node) or 1}: at most {MAX_KEYS:,} keys here may be unknown ones.")
