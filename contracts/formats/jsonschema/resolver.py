"""Follows `$ref` within a schema and to local files, and folds `allOf` into one schema."""

import posixpath
from typing import Any, NamedTuple
from urllib.parse import unquote, urldefrag, urljoin

from contracts.formats.source import Expansion, Source, Unresolved, pointed_at
from contracts.spec import findings
from contracts.spec.placed import Placed, line_of
from contracts.spec.spans import exact
from meshgov.core.values import Json, as_list, as_text

_MAPS_OF_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties", "dependentSchemas")
_DATA = ("enum", "const", "default", "examples")
_NOTES = ("title", "description", "examples", "default", "$comment", "$schema", "$id", "id", "$defs", "definitions")
_REFS = ("$ref", "$dynamicRef", "$recursiveRef")


class _Place(NamedTuple):
    file: str
    base: str


class Resolver:
    def __init__(self, source: Source, root: Any) -> None:
        self.source = source
        self._places: dict[int, _Place] = {}
        self._by_uri: dict[str, Any] = {}
        self._files: dict[str, Any] = {}
        self._add(source.name, root)

    def _add(self, file: str, root: Any) -> None:
        base = f"file:///{len(self._files)}/{posixpath.basename(file)}"
        self._files[file] = self._by_uri[base] = root
        self._index(root, _Place(file, base))

    def _index(self, node: Any, place: _Place) -> None:
        if isinstance(node, list):
            for item in node:
                self._index(item, place)
        if not isinstance(node, dict) or id(node) in self._places:
            return
        if isinstance(name := node.get("$id", node.get("id")), str):
            self._by_uri[uri := _joined(place.base, name).rstrip("#")] = node
            place = place._replace(base=urldefrag(uri).url)
        for key in ("$anchor", "$dynamicAnchor"):
            if key in node:
                self._by_uri[f"{place.base}#{as_text(node[key])}"] = node
        self._places[id(node)] = place
        for key, value in node.items():
            if key not in _DATA:
                self._index(
                    list(value.values()) if key in _MAPS_OF_SCHEMAS and isinstance(value, dict) else value, place
                )

    def target(self, holder: Json, reference: str) -> Any:
        place = self._places[id(holder)]
        address, _, fragment = _joined(place.base, reference).partition("#")
        if (document := self._by_uri.get(address)) is None:
            path, folder = reference.partition("#")[0], place.base.rpartition("/")[0] + "/"
            # A URL beside the schema's own $id is the file beside it.
            path = unquote(path.removeprefix(folder))
            file = path if "://" in path else posixpath.normpath(posixpath.join(posixpath.dirname(place.file), path))
            if file not in self._files:
                self._add(file, self.source.neighbour_value(file))
            document = self._files[file]
        if not fragment or fragment.startswith("/"):
            return pointed_at(document, fragment)
        base = self._places[id(document)].base if id(document) in self._places else address
        if f"{base}#{fragment}" not in self._by_uri:
            raise Unresolved(f"there is no anchor {fragment}")
        return self._by_uri[f"{base}#{fragment}"]

    def flat(self, given: Any, line: int, expansion: Expansion) -> tuple[Placed, Any, str]:
        """One schema that says it all. Also the schema that it merely names, if so, and that one's name."""
        merged, pending, seen = Placed(at=line), [(given, True)], set()
        named: tuple[Any, str] = None, ""
        while pending:
            node, is_alias = pending.pop()
            if not isinstance(node, dict) or id(node) in seen:
                if node is False:
                    merged["not"] = {}
                continue
            seen.add(id(node))
            if len(seen) > 2:
                expansion.count()
            _merge(merged, node)
            parts = as_list(node.get("allOf"))
            pending += [(part, is_alias and len(parts) == 1) for part in reversed(parts)]
            for reference in (as_text(node[key]) for key in _REFS if key in node):
                target = self._followed(node, reference, merged)
                if is_alias and "properties" not in node:
                    named = target, reference.rpartition("/")[2]
                pending.append((target, is_alias))
        return merged, *named

    def _followed(self, holder: Json, reference: str, merged: Placed) -> Any:
        try:
            if not isinstance(
                target := self.target(holder, reference) if id(holder) in self._places else None, dict | bool
            ):
                raise Unresolved("it is no schema")
        except Unresolved as why:
            # A URL is nobody's slip: it stays, as a rule that cannot be checked.
            is_remote = "://" in reference
            line, message = line_of(holder, "$ref") or merged.line, f"{reference} cannot be read: {why}."
            self.source.report.add(findings.UNRESOLVED, line, message, loses_columns=not is_remote)
            merged.add("allOf", {"$ref": reference})
            return None
        return target


def _joined(base: str, reference: str) -> str:
    try:
        return base.partition("#")[0] + reference if reference.startswith("#") else urljoin(base, reference)
    except ValueError:
        return reference


def _merge(merged: Placed, node: Json) -> None:
    for key, value in node.items():
        if key in (*_REFS, "allOf"):
            continue
        if key not in merged:
            merged[key], merged.lines[key] = value, line_of(node, key) or merged.line
        elif key not in _NOTES and not key.startswith("x-") and merged[key] != value:
            if (both := _both(key, merged[key], value)) is None:
                merged.add("allOf", {key: value})
            else:
                merged[key] = both


def _both(key: str, first: Any, second: Any) -> Any:
    """What satisfies both, where one keyword can say that."""
    if key == "properties" and isinstance(first, dict) and isinstance(second, dict):
        shared = {name: {"allOf": [first[name], second[name]]} for name in first.keys() & second.keys()}
        both = Placed(first | second | shared, at=first)
        both.lines = getattr(second, "lines", {}) | both.lines
        return both
    if key == "items":
        return {"allOf": [first, second]}
    if key == "required" and isinstance(first, list) and isinstance(second, list):
        return first + second
    if key in ("type", "enum"):
        ours, theirs = as_list(first), as_list(second)
        whole = ["integer"] if key == "type" and {"integer", "number"} <= set(map(as_text, ours + theirs)) else []
        return [item for item in ours if item in theirs] or whole or None
    if not isinstance(first, str) and not isinstance(second, str) and None not in (exact(first), exact(second)):
        return max(first, second) if "min" in key.lower() else min(first, second) if "max" in key.lower() else None
    return None
