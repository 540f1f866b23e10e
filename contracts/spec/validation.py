"""Checks a document against ODCS 3.x, and against what meshgov needs in order to act on it."""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path as FilePath
from typing import Any

import jsonschema_rs

from contracts.spec.model import NOWHERE, STATUSES, Column, Contract
from contracts.spec.reading import Document, Path
from contracts.spec.versions import Version
from meshgov.core import names
from meshgov.core.durations import Duration
from meshgov.core.errors import Invalid
from meshgov.core.shapes import Json, parse
from meshgov.core.words import did_you_mean, listed

Problem = tuple[Path, str]
MAX_COLUMNS, MAX_UNKNOWN_KEYS = 20_000, 200
_FREE_FORM = ("value", "examples", "enum", "implementation", "arguments")
_SECRET_KEY = re.compile(r"(password|passwd|pwd|secret|token|(api|access|private)[_-]?key)$", re.IGNORECASE)
_SECRET_IN_URL = re.compile(r"://[^/@\s:]*:(?!\$\{)[^/@\s]+@|[?&;](password|pwd)=(?!\$\{)[^&;]", re.IGNORECASE)


def validated(document: Document) -> Contract:
    value = document.mapping("A contract")
    if not str(value.get("apiVersion")).startswith("v3."):
        detail = (
            "Only ODCS 3.x is accepted: the contract must have `kind: DataContract` and an apiVersion such as v3.1.0."
        )
        raise Invalid("unsupported-format", detail, field="apiVersion")
    _refuse(document, list(_credentials(value.get("servers"), ("servers",))))
    _refuse(document, list(_credentials(value.get("customProperties"), ("customProperties",))))
    _refuse(document, list(_against_standard(value)))
    contract = parse(Contract, value)
    _refuse(document, list(_meaningless(contract)))
    return contract


def _refuse(document: Document, problems: list[Problem]) -> None:
    if problems:
        shown = [f"At {document.where(path)}: {why}" for path, why in problems[:5]]
        more = f" There are {len(problems) - 5} more problems." if len(problems) > 5 else ""
        raise Invalid("invalid-contract", " ".join(shown) + more, field=".".join(map(str, problems[0][0])))


@functools.cache
def _standard() -> Json:
    # Read as a file, since importing the package builds models that we have no use for.
    file = distribution("open-data-contract-standard").locate_file("open_data_contract_standard/schema.json")
    schema: Json = json.loads(FilePath(str(file)).read_bytes())
    # As packaged, the schema takes a column with no logicalType for a map, and then misses its `map`.
    for clause in schema["$defs"]["SchemaBaseProperty"]["allOf"]:
        if clause.get("then", {}).get("required") == ["map"]:
            clause["if"]["required"] = ["logicalType"]
    return schema


@functools.cache
def _validator() -> Any:
    return jsonschema_rs.validator_for(_standard(), validate_formats=False)


def _keys_in(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from _keys_in(part)


@functools.cache
def _known_keys() -> frozenset[str]:
    return frozenset(_keys_in(_standard()))


class _Tolerance:
    """Makes the copy that is validated: without what ODCS 3.0 allowed, or keys that are nobody's mistake."""

    def __init__(self) -> None:
        self.hints: dict[str, str] = {}

    def hint(self, key: str) -> str:
        """What an unknown key nearly spells, if anything. Ignoring such a key could lose a promise."""
        if key not in self.hints:
            if len(self.hints) == MAX_UNKNOWN_KEYS:
                detail = f"The contract has over {MAX_UNKNOWN_KEYS} keys that ODCS does not know. Use customProperties."
                raise Invalid("invalid-contract", detail)
            self.hints[key] = did_you_mean(key, _known_keys())
        return self.hints[key]

    def copy(self, value: Any, key: str = "") -> Any:
        if key in _FREE_FORM or not isinstance(value, list | dict):
            return value
        if isinstance(value, list):
            return [self.copy(item, key) for item in value]
        if key == "quality" and "rule" in value and "metric" not in value:
            # In 3.0, a library rule could have any name, and needed no operator.
            return {"type": "text"}
        kept = (name for name in value if name in _known_keys() or self.hint(name))
        return {name: self.copy(value[name], "map value" if key == "map" else name) for name in kept}


def _against_standard(value: Json) -> Iterator[Problem]:
    tolerance = _Tolerance()
    causes: dict[Path, str] = {}
    misplaced: dict[Path, str] = {}
    for error in _validator().iter_errors(tolerance.copy(value)):
        path = tuple(error.instance_path)
        if not (keys := getattr(error.kind, "unexpected", None)):
            causes.setdefault(path, _plain(error))
        for key in keys or ():
            if key in _known_keys():
                misplaced[(*path, key)] = f"ODCS does not allow {key} here."
            else:
                causes[(*path, key)] = f"ODCS has no key {key}.{tolerance.hint(key)}"
    # Around a real mistake, the validator also calls every good key unexpected.
    yield from (causes or misplaced).items()


def _plain(error: Any) -> str:
    if options := getattr(error.kind, "options", None):
        given = str(error.instance)[:60]
        return f"{given} is not one of {listed(options, most=12, joint='or')}.{did_you_mean(given, map(str, options))}"
    if len(error.message) > 160 or "keyword" in error.message:
        return "this does not have a form that ODCS allows here."
    return f"{error.message}."


def _credentials(value: Any, path: Path) -> Iterator[Problem]:
    advice = "a contract must hold no credentials. Keep them in a connection."
    if isinstance(value, str) and _SECRET_IN_URL.search(value):
        yield path, advice
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _credentials(item, (*path, index))
    if isinstance(value, dict):
        for key, item in value.items():
            name = str(value.get("property", "")) if key == "value" else key
            if _SECRET_KEY.search(name) and item and item is not True and not re.fullmatch(r"\$\{\w+\}", str(item)):
                yield (*path, key), advice
            else:
                yield from _credentials(item, (*path, key))


def _meaningless(contract: Contract) -> Iterator[Problem]:
    checks = [
        ("version", Version.parse, contract.version),
        ("customProperties", Duration.parse, contract.notice_period),
    ]
    for key, check, text in checks:
        try:
            check(text)
        except ValueError as error:
            yield (key,), f"{'noticePeriod' if key != 'version' else text[:60]} {error}."
    if contract.status.strip().lower() not in STATUSES:
        yield ("status",), f"the status must be {listed(STATUSES, joint='or')}."
    if not 0 <= (contract.price.price_amount or 0) < 10**12:
        yield ("price", "priceAmount"), "a price must be at least 0, and below a trillion."
    if len(contract.everything) > MAX_COLUMNS:
        yield ("schema",), f"a contract may have at most {MAX_COLUMNS:,} columns and fields."
    yield from _repeated(("servers",), "server", [server.server for server in contract.servers])
    tables = contract.tables
    places = ([names.join(*filter(None, server.locate(t))) for t in tables] for server in (NOWHERE, *contract.servers))
    yield from _repeated(("schema",), "table", [table.name for table in tables], *places)
    for index, table in enumerate(tables):
        yield from _repeated_columns(("schema", index, "properties"), table.properties)


def _repeated_columns(path: Path, columns: list[Column]) -> Iterator[Problem]:
    yield from _repeated(path, "column", [c.name for c in columns], [c.physical for c in columns])
    for index, column in enumerate(columns):
        yield from _repeated_columns((*path, index, "properties"), column.fields)


def _repeated(path: Path, noun: str, *spellings: list[str]) -> Iterator[Problem]:
    found: dict[Path, str] = {}
    for spelling in spellings:
        seen: Counter[str] = Counter()
        for index, name in enumerate(spelling):
            seen[name] += 1
            if not name or len(name) > 256:
                found[(*path, index)] = f"a {noun}'s name must have 1 to 256 characters."
            elif seen[name] > 1:
                found[(*path, index)] = f"the {noun} {name} is given twice."
    yield from found.items()
