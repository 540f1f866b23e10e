"""The columns that an Avro schema declares, for a run that reads no message."""

from typing import Any

from contracts.checks.fields import folded
from contracts.checks.stored import A_DOCUMENT, Held, Stored, stored_as
from contracts.platforms.kafka import avro
from contracts.spec.domain import TEMPORAL, Domain
from contracts.spec.model import Column, Element, Table
from contracts.spec.physical import Physical

_SPELLED = {"enum": "string", "fixed": "bytes", "null": "json"}


def columns(schemas: list[Any], origin: str, table: Table) -> tuple[Held, ...] | None:
    """None where it is not one record."""
    named: dict[str, Any] = {}
    return _stored(avro.parsed(schemas, origin, named), table, named).inner


def _stored(schema: Any, promised: Element | None, named: dict[str, Any]) -> Stored:
    """Only as deep as the contract goes, since a record may hold itself."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return _stored(branches[0], promised, named) if len(branches) == 1 else A_DOCUMENT
    schema = named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
    kind, logical = schema["type"], str(schema.get("logicalType")).removeprefix("local-").partition("-")[0]
    if promised is None:
        return A_DOCUMENT
    if kind == "record":
        known = {folded(column.physical): column for column in promised.properties}
        inner = (Held(f["name"], _stored(f["type"], known.get(folded(f["name"])), named)) for f in schema["fields"])
        return Stored("object", "record", Physical("object"), tuple(inner))
    if not isinstance(promised, Column):
        return A_DOCUMENT
    if kind in ("array", "map"):
        role, key = ("items", "items") if kind == "array" else ("value", "values")
        parts = [Held("key", stored_as("string"))] * (kind == "map")
        return Stored(
            kind, kind, Physical(kind), (*parts, Held(role, _stored(schema[key], promised.parts.get(role), named)))
        )
    # Only its values tell whether a string is a time.
    if kind == "string" and Domain(promised).type in TEMPORAL:
        return A_DOCUMENT
    return stored_as(logical if logical in (*TEMPORAL, "decimal") else _SPELLED.get(kind, kind))
