"""What ODCS allows where, worked out from the standard's own JSON Schema."""

import functools
import json
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from meshgov.core.values import Json, as_list

API_VERSION = "v3.2.0"


@functools.cache
def schema() -> Json:
    # Read as a file, since importing the package builds models that we have no use for.
    package = find_spec("open_data_contract_standard")
    assert package
    assert package.origin
    standard: Json = json.loads(Path(package.origin).with_name("schema.json").read_bytes())
    return standard


class Form:
    """One place in a document, with the references and conditions of its schema folded in."""

    def __init__(self, definition: Json, case: str) -> None:
        self.definition, self._case = definition, case
        self.name = "Contract" if definition is schema() else ""
        self.types: set[str] = set()
        self.keys: dict[str, Json] = {}
        self.required: list[str] = []
        self.rest: Json = {}
        self._fold(definition, binding=True)
        self.known = frozenset(self.keys)

    def _fold(self, part: Json, *, binding: bool) -> None:
        if reference := part.get("$ref"):
            *_, target = steps = reference.split("/")[1:]
            self.name = self.name or target
            self._fold(functools.reduce(dict.__getitem__, steps, schema()), binding=binding)
        self.types.update(as_list(part.get("type")))
        # One of several alternatives must not narrow what the others allow.
        self.keys |= {
            key: value for key, value in part.get("properties", {}).items() if binding or key not in self.keys
        }
        self.required += [key for key in part.get("required", ()) if binding and key not in self.required]
        self.rest |= {key: part[key] for key in ("enum", "items", "minimum", "exclusiveMinimum") if key in part}
        for branch in (*part.get("oneOf", ()), *part.get("anyOf", ())):
            self._fold(branch, binding=False)
        for branch in part.get("allOf", ()):
            self._fold(branch, binding=binding)
        if "then" in part and (self._case == ANY or self._case in _constants(part["if"])):
            self._fold(part["then"], binding=binding and self._case != ANY)

    def __getitem__(self, key: str) -> "Form":
        return form(self.keys[key])

    @property
    def item(self) -> "Form | None":
        return form(self.rest["items"]) if "items" in self.rest else None

    def when(self, case: str) -> "Form":
        """For one type of column, server or rule."""
        return form(self.definition, case if case in _cases() else "")


ANY = "*"
_FORMS: dict[tuple[int, str], Form] = {}


def form(definition: Json, case: str = ANY) -> Form:
    if (key := (id(definition), case)) not in _FORMS:
        _FORMS[key] = Form(definition, case)
    return _FORMS[key]


def named(name: str) -> Form:
    return form(schema()["$defs"][name])


def _constants(condition: Any) -> Iterator[str]:
    if isinstance(condition, dict):
        yield from as_list(condition.get("const"))
        yield from as_list(condition.get("enum"))
    for part in condition.values() if isinstance(condition, dict) else condition if isinstance(condition, list) else ():
        yield from _constants(part)


@functools.cache
def _cases() -> frozenset[str]:
    selectors = (("SchemaProperty", "logicalType"), ("Server", "type"), ("DataQuality", "type"))
    return frozenset(case for name, key in selectors for case in named(name)[key].rest["enum"])
