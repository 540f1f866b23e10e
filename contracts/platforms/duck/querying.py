"""Gives SQL rules and `--where` the types that a file's texts and documents stand for."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from contracts.checks.fields import ITEMS, Field, Subject, folded
from contracts.checks.stored import CELL, DOCUMENT
from contracts.platforms.duck.dialect import DuckDialect
from contracts.platforms.duck.engine import Engine, literal
from contracts.platforms.sql.grain import Grain
from contracts.spec.model import Column, Contract
from contracts.spec.quality import Rule
from contracts.spec.sql_rules import dialect_named

_TYPES = {"string": "VARCHAR", "integer": "HUGEINT", "number": "DOUBLE", "boolean": "BOOLEAN", "time": "TIME"}
_TYPES |= {"date": "DATE", "timestamp": "TIMESTAMPTZ"}
_GUESSES = ("integer", "number", "boolean", "date", "timestamp")


def in_own_dialect(rule: Rule, contract: Contract, platform: str) -> Rule:
    """A rule is in DuckDB's SQL, unless the files only stand in for a server that has another."""
    types = [server.type for server in contract.servers]
    if dialect_named(platform) or (platform not in types and any(map(dialect_named, types))):
        return rule
    customs = [*rule.data.get("customProperties", ()), {"property": "dialect", "value": "duckdb"}]
    return Rule(rule.data | {"customProperties": customs})


def guess_types(engine: Engine, grain: Grain, subject: Subject, fields: list[Field]) -> None:
    """A column that is promised no type gets the first that all its values have. With a leading zero it is a code."""
    tries = [replace(f, read_as=kind) for f in fields if not f.kind and _is_written(f) for kind in _GUESSES]
    values = [grain.locate(field)[1] for field in tries]
    fits = (
        f"bool_and({v.typed} IS NOT NULL AND NOT regexp_matches({v.raw}, '^0[0-9]|,')) FILTER ({v.raw} IS NOT NULL)"
        for v in values
    )
    (row,) = engine.all(f"SELECT {', '.join(fits)} FROM {grain.rows()}") if tries else [()]
    guessed = {field.name: field for field, does_fit in zip(tries[::-1], row[::-1], strict=True) if does_fit}
    subject.columns.update({name: guessed.get(field.name, field) for name, field in subject.columns.items()})


def _is_written(field: Field) -> bool:
    return field.stored.kind in (CELL, DOCUMENT) and not (field.column.properties or field.column.parts)


def structure(engine: Engine, grain: Grain, subject: Subject, field: Field, dialect: DuckDialect) -> str:
    """For reading a document as lists and structs. As JSON, a text would keep its quotes, and 10 be below 9."""

    def shape(column: Column, seen: Any) -> Any:
        found = subject.fields.get(column)
        kind = found.kind if found else ""
        if kind in ("date", "timestamp") and found:
            is_usual = not (dialect.writing(found).way or found.domain.format) and found.domain.default_zone == "UTC"
            return _TYPES[kind] if is_usual else "VARCHAR"
        if kind in _TYPES:
            return _TYPES[kind]
        if kind == "array" or ITEMS in column.parts or (not kind and isinstance(seen, list)):
            return [shape(column.parts.get(ITEMS, Column({})), seen[0] if isinstance(seen, list) else None)]
        if column.properties or (kind != "map" and isinstance(seen, dict)):
            return dict(members(column, seen if isinstance(seen, dict) else {})) or "JSON"
        return {"UBIGINT": "BIGINT", "NULL": "JSON"}.get(seen, seen) if isinstance(seen, str) else "JSON"

    def members(column: Column, seen: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        own, keys = {folded(one.physical): one for one in column.properties}, {folded(key): key for key in seen}
        for name, key in ({name: one.physical for name, one in own.items()} | keys).items():
            yield from [(key, shape(own.get(name, Column({})), seen.get(key)))] * bool(key)

    typed = grain.locate(field)[1].typed
    ((seen,),) = engine.all(f"SELECT json_group_structure({typed}) FROM {grain.rows(f'{typed} IS NOT NULL')}")
    return literal(json.dumps(shape(field.column, json.loads(seen or "null"))))
