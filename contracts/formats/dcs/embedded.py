"""The `schema` of early contracts, which holds the tables in another format."""

import dataclasses
import importlib
from typing import Any

from contracts.formats.source import Source, typed
from contracts.spec import findings, reading
from contracts.spec.findings import Report
from contracts.spec.placed import Placed
from contracts.spec.spelling import folded
from meshgov.core.errors import Invalid
from meshgov.core.values import Json, as_dict, as_list, as_text, stated

_READERS = {
    "dbt": "dbt",
    "jsonschema": "jsonschema",
    "avro": "avro",
    "protobuf": "protobuf",
    "sqlddl": "sql",
    "sql": "sql",
}


def tables(schema: Json, line: int, source: Source) -> list[Placed]:
    kind, body = schema.get("type"), schema.get("specification")
    if "tables" in schema:
        # The agreement form names the format under `specification`.
        kind, body = body or "dbt", {"models": schema["tables"]}
    inner = dataclasses.replace(source, report=Report(), dialect=as_text(schema.get("dialect")) or source.dialect)
    found: list[Placed] = []
    try:
        found = _read(folded(as_text(kind)), body, inner)
    except Invalid as error:
        inner.report.add(findings.UNREADABLE, 0, error.detail, loses_columns=True)
    # The lines of an embedded text are not those of the file.
    is_text = isinstance(body, str)
    for finding in inner.report:
        at, loses = (0 if is_text else finding.line) or line, finding in inner.report.losses
        source.report.add(finding.rule, at, f"In the embedded schema: {finding.message}", loses_columns=loses)
    source.report.dangling = inner.report.dangling
    return [_moved(table, line) for table in found] if is_text else found


def _read(kind: str, body: Any, source: Source) -> list[Placed]:
    if kind not in (*_READERS, "bigquery"):
        raise Invalid("unsupported-format", f"meshgov cannot read a schema of type {kind or 'none'}.")
    source.text = as_text(body)
    if isinstance(body, str) and kind not in ("protobuf", "sqlddl", "sql"):
        body = reading.parse(body)
    if kind == "bigquery":
        return _bigquery(body, source.stem)
    if kind == "jsonschema" and isinstance(body, dict) and not body.keys() & {"properties", "type", "$schema", "$ref"}:
        # One schema for each model, under its name.
        body = [as_dict(reading.parse(s) if isinstance(s, str) else s) | {"title": name} for name, s in body.items()]
    contract = importlib.import_module(f"contracts.formats.{_READERS[kind]}.reader").read(source, body)
    if not (found := as_list(contract.get("schema"))):
        raise Invalid("malformed-body", "It describes no table.")
    return found


def _bigquery(body: Any, stem: str) -> list[Placed]:
    entries = [as_dict(entry) for entry in as_list(body)]
    if all("type" in entry and "name" in entry for entry in entries):
        entries = [{"fields": entries}]
    return [
        Placed(
            stated(
                {
                    "name": name,
                    "description": entry.get("description"),
                    "properties": _fields(entry.get("schema") or entry),
                }
            )
        )
        for entry in entries
        for name in [as_dict(entry.get("tableReference")).get("tableId") or entry.get("name") or stem]
    ]


def _fields(holder: Any) -> list[Json]:
    columns = []
    for field in map(as_dict, as_list(as_dict(holder).get("fields") if isinstance(holder, dict) else holder)):
        spelling = as_text(field.get("type")).lower()
        kind = typed({"integer": "int64", "float": "float64"}.get(spelling, spelling)) | {"properties": _fields(field)}
        kind = {"logicalType": "array", "items": stated(kind)} if field.get("mode") == "REPEATED" else kind
        said = {"name": field.get("name"), "description": field.get("description")}
        columns.append(stated(said | kind | {"required": field.get("mode") == "REQUIRED"}))
    return columns


def _moved(value: Any, line: int) -> Any:
    if isinstance(value, dict):
        return Placed({key: _moved(item, line) for key, item in value.items()}, at=line)
    return [_moved(item, line) for item in value] if isinstance(value, list) else value
