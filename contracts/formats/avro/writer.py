"""A contract as an Avro schema: a record, or a list of them for several tables."""

import json
import re
from typing import Any

from contracts.formats import annotations
from contracts.formats.exporting import BEYOND_A_SCHEMA
from contracts.formats.naming import Scope, pascal, plain
from contracts.spec.domain import Domain
from contracts.spec.model import NOWHERE, Column, Contract, Element, Table
from contracts.spec.physical import BINARY, DECIMAL, INTEGER, UUID
from meshgov.core.values import Json, as_dict, as_text, stated

LEAVES_OUT = BEYOND_A_SCHEMA
_RESERVED = (
    "null",
    "boolean",
    "int",
    "long",
    "float",
    "double",
    "bytes",
    "string",
    "record",
    "enum",
    "array",
    "map",
    "fixed",
    "error",
    "union",
    "request",
)


def write(contract: Contract, tables: list[Table], dialect: str, notes: list[str]) -> str:
    writer = _Writer(notes)
    names = writer.types.claim_all([NOWHERE.locate(table)[1] for table in tables], lambda name: plain(name, "table"))
    records = [writer.table(table, name) for table, name in zip(tables, names, strict=True)]
    records[0][annotations.CONTRACT_KEY] = annotations.for_contract(contract)
    return json.dumps(records if len(records) > 1 else records[0], indent=2, ensure_ascii=False) + "\n"


class _Writer:
    def __init__(self, notes: list[str]) -> None:
        self.notes, self.types = notes, Scope(_RESERVED)
        # The records that are being written, by the name that they had in Avro before.
        self.open: dict[str, str] = {}

    def table(self, table: Table, name: str) -> Json:
        namespace = as_text(as_dict(table.custom("avro")).get("namespace"))
        head = {"type": "record", "name": name, "doc": table.description}
        head["namespace"] = namespace if re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", namespace, re.ASCII) else ""
        self.open = {table.name: name}
        return (
            stated(head)
            | {"fields": self.fields(table)}
            | stated({annotations.KEY: annotations.for_element(table, name)})
        )

    def fields(self, holder: Element) -> list[Json]:
        fields = []
        for column, name in zip(
            holder.properties, Scope().claim_all([c.physical for c in holder.properties]), strict=True
        ):
            kind = self.nullable(column, column.name)
            is_plain = Domain(column).values is None or '"symbols"' in as_text(kind)
            keys = ("primaryKey", "primaryKeyPosition", "unique", "deprecated", *(() if is_plain else ("enum",)))
            field = {"name": name, "type": kind} | stated({"doc": column.description})
            field |= {"default": None} if not Domain(column).required else _default(column, kind)
            fields.append(field | stated({annotations.KEY: annotations.for_element(column, name, keys)}))
        return fields

    def nullable(self, column: Column, name: str) -> Any:
        branches = [self.type(variant, name) for variant in column.variants or [column] if not variant.variants]
        # A union may hold each unnamed type once.
        distinct = {as_dict(kind).get("name") or as_dict(kind).get("type") or kind: kind for kind in branches}
        union = [*["null"] * (not Domain(column).required), *distinct.values()]
        return union if len(union) != 1 else union[0]

    def type(self, column: Column, name: str) -> Any:
        domain = Domain(column)
        stored, wire = domain.stored, as_dict(column.custom("avro"))
        name = as_text(wire.get("name")) or pascal(name)
        if (repeated := as_text(column.custom("sameAs"))) in self.open:
            return self.open[repeated]
        if domain.type == "object" and column.properties:
            outer, own = self.open, self.types.claim(plain(name), "")
            self.open = outer | {name: own}
            record = {"type": "record", "name": own, "fields": self.fields(column)}
            self.open = outer
            return record
        if domain.type in ("array", "vector"):
            unsaid = "float" if domain.type == "vector" else "string"
            return {"type": "array", "items": self.nullable(column.parts["items"], name) if column.parts else unsaid}
        if domain.type == "map" and column.parts:
            return {"type": "map", "values": self.nullable(column.parts["value"], name)}
        if domain.type == "string":
            symbols = [as_text(value) for value in (domain.values or {}).values()]
            if symbols and all(plain(symbol) == symbol for symbol in symbols):
                return {"type": "enum", "name": self.types.claim(plain(name), ""), "symbols": symbols}
            family = stored.family if stored else ""
            return (
                "bytes"
                if family == BINARY
                else {"type": "string", "logicalType": "uuid"}
                if family == UUID
                else "string"
            )
        if domain.type in ("integer", "number"):
            return _number(domain)
        if domain.type in ("timestamp", "time"):
            unit = (
                "millis"
                if stored and stored.family == domain.type and stored.size is not None and stored.size <= 3
                else "micros"
            )
            local = "local-" * (domain.type == "timestamp" and domain.has_zone is False)
            return {
                "type": "int" if (domain.type, unit) == ("time", "millis") else "long",
                "logicalType": f"{local}{domain.type}-{unit}",
            }
        if domain.type not in ("date", "boolean"):
            self.notes.append(f"{column.name or name} has no known structure, so it is written as a string.")
        return {"date": {"type": "int", "logicalType": "date"}, "boolean": "boolean"}.get(domain.type, "string")


def _number(domain: Domain) -> Any:
    stored = domain.stored
    if (
        stored
        and stored.family == DECIMAL
        and stored.size
        and 0 <= (stored.scale or 0) <= stored.size
        and domain.type == "number"
    ):
        return {"type": "bytes", "logicalType": "decimal", "precision": stored.size, "scale": stored.scale or 0}
    if domain.type == "number" and not (stored and stored.family == INTEGER):
        return "float" if domain.float_bits == 32 else "double"
    return "int" if stored and stored.family == INTEGER and (stored.size or 64) + stored.unsigned <= 32 else "long"


def _default(column: Column, kind: Any) -> Json:
    """Only one that was Avro's, and that still fits."""
    value, fitting = (
        column.custom("default"),
        {"string": str, "boolean": bool, "int": int, "long": int, "float": float, "double": float},
    )
    if isinstance(kind, dict):
        fits = value in kind.get("symbols", ()) or (kind["type"], value) in (("array", []), ("map", {}))
    else:
        fits = isinstance(kind, str) and type(value) is fitting.get(kind)
    return {"default": value} if fits and column.custom("avro") else {}
