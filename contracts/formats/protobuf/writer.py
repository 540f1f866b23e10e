"""A contract as proto3: a message for each table."""

import itertools
import re
from collections.abc import Iterator

from contracts.formats import annotations
from contracts.formats.exporting import BEYOND_A_SCHEMA
from contracts.formats.naming import Scope, pascal, plain
from contracts.formats.protobuf.reader import json_name
from contracts.spec.domain import Domain
from contracts.spec.model import NOWHERE, Column, Contract, Element, Table
from contracts.spec.physical import BINARY, DECIMAL, INTEGER
from meshgov.core.values import Json, as_dict, as_list, as_text

LEAVES_OUT = BEYOND_A_SCHEMA
_SCALARS = (
    "double",
    "float",
    "bool",
    "string",
    "bytes",
    "int32",
    "int64",
    "uint32",
    "uint64",
    "sint32",
    "sint64",
    "fixed32",
    "fixed64",
    "sfixed32",
    "sfixed64",
)
_IMPORTS = {"Timestamp": "timestamp", "Struct": "struct", "Value": "struct"}
_PROTOBUFS_OWN = range(19000, 20000)


def _folded(name: str) -> str:
    """proto3 refuses two names that differ only in case and underscores."""
    return name.lower().replace("_", "")


def write(contract: Contract, tables: list[Table], dialect: str, notes: list[str]) -> str:
    writer, scope = _Writer(notes), Scope(["google"])
    names = [scope.claim(pascal(NOWHERE.locate(table)[1]), "") for table in tables]
    package = as_text(as_dict(tables[0].custom("protobuf")).get("type")).rpartition(".")[0]
    writer.package = package if re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", package, re.ASCII) else ""
    messages = []
    for table, name in zip(tables, names, strict=True):
        writer.open = {}
        note = annotations.in_comment(table.description, annotations.for_element(table, name))
        messages += ["", *_comment(note), *writer.message(table, name, table.name)]
    head = [
        f"// meshgov-contract: {annotations.one_line(annotations.for_contract(contract))}",
        "",
        'syntax = "proto3";',
    ]
    head += ["", f"package {writer.package};"] if writer.package else []
    head += (
        ["", *(f'import "google/protobuf/{name}.proto";' for name in sorted(writer.imports))] if writer.imports else []
    )
    return "\n".join([*head, *messages]) + "\n"


def _comment(text: str) -> list[str]:
    return [f"// {line}".rstrip() for line in text.replace("meshgov-contract:", "meshgov contract:").splitlines()]


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f\x7f]', lambda odd: f"\\{ord(odd[0]):03o}", text) + '"'


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _reserved(wire: Json) -> tuple[list[range], list[str]]:
    spans = [
        range(s[0], s[1] + 1)
        for s in as_list(wire.get("reservedNumbers"))
        if isinstance(s, list) and list(map(type, s)) == [int, int]
    ]
    return [span for span in spans if span and span[0] > 0 and span[-1] < 2**29], list(
        map(as_text, as_list(wire.get("reservedNames")))
    )


class _Writer:
    def __init__(self, notes: list[str]) -> None:
        self.notes, self.package = notes, ""
        self.imports: set[str] = set()
        # The messages that are being written, outermost first, each by the name that it had before.
        self.open: dict[str, str] = {}

    def message(self, holder: Element, name: str, former: str) -> list[str]:
        outer, columns = self.open, holder.properties
        self.open = outer | {former: f"{next(reversed(outer.values()), self.package and f'.{self.package}')}.{name}"}
        wire = as_dict(holder.custom("protobuf"))
        spans, reserved_names = _reserved(wire if "values" not in wire else {})
        names = Scope(fold=_folded).claim_all(
            [as_text(as_dict(c.custom("protobuf")).get("field")) or c.physical for c in columns]
        )
        # A map brings a message of its own.
        scope = Scope([*names, *(f"{pascal(field)}Entry" for field in names), "google"])
        nested: list[str] = []
        groups: dict[str, list[str]] = {}
        for column, field, number in zip(columns, names, self.numbers(columns, spans), strict=True):
            oneof = as_text(as_dict(column.custom("protobuf")).get("oneof")) if not column.parts else ""
            groups.setdefault(oneof, []).extend(
                self.field(column, field, number, scope, nested, is_in_oneof=bool(oneof))
            )
        lines = [f"reserved {span[0]}{f' to {span[-1]}' * (len(span) > 1)};" for span in spans]
        lines += [
            f'reserved "{old}";' for old in dict.fromkeys(reserved_names) if plain(old) == old and old not in names
        ]
        lines += groups.pop("", [])
        for oneof, members in groups.items():
            lines += [f"oneof {scope.claim(plain(oneof))} {{", *_indented(members), "}"]
        self.open = outer
        return [f"message {name} {{", *_indented([*lines, *nested]), "}"]

    def numbers(self, columns: list[Column], reserved: list[range]) -> Iterator[int]:
        def is_free(number: object) -> bool:
            return (
                type(number) is int
                and 0 < number < 2**29
                and not any(number in span for span in (*reserved, _PROTOBUFS_OWN))
            )

        given = [as_dict(column.custom("protobuf")).get("number") for column in columns]
        owners = {number: at for at, number in enumerate(given) if is_free(number)}
        start = max((span[-1] + 1 for span in reserved if len(span) > 10**5 and span[0] < 10**5), default=1)
        fresh = (
            number for number in itertools.count(start) if number not in owners and (is_free(number) or number >= 2**29)
        )
        if len(owners) < len(columns):
            self.notes.append(
                "Fields are numbered in order. To fix a number, set the custom property protobuf: {number: N}."
            )
        return (number if is_free(number) and owners[number] == at else next(fresh) for at, number in enumerate(given))  # type: ignore[misc]

    def field(
        self, column: Column, name: str, number: int, scope: Scope, nested: list[str], *, is_in_oneof: bool = False
    ) -> list[str]:
        domain, wire = Domain(column), as_dict(column.custom("protobuf"))
        kind = self.kind(column, name, scope, nested)
        has_presence = not domain.required and (not wire.get("type") or wire.get("label") == "optional")
        label = "optional " if has_presence and not is_in_oneof and not kind.startswith(("repeated ", "map<")) else ""
        in_json = as_text(wire.get("jsonName")) or (json_name(name) if "field" in wire else column.physical or name)
        options = (
            [f"json_name = {_quoted(in_json)}"] if in_json != json_name(name) and not in_json.startswith("[") else []
        )
        options += ["deprecated = true"] * column.deprecated
        keys = ["required", "primaryKey", "primaryKeyPosition", "unique", *["enum"] * (not _symbols(domain, wire))]
        is_text = kind == "string" and domain.type in ("date", "time", "timestamp", "number", "integer")
        note = (
            annotations.for_element(column, name, [*keys, *["logicalType", "physicalType"] * is_text])
            if column.name
            else {}
        )
        settings = f" [{', '.join(options)}]" if options else ""
        declaration = f"{label}{kind} {name} = {number}{settings};"
        return [*_comment(annotations.in_comment(column.description, note)), declaration]

    def kind(self, column: Column, name: str, scope: Scope, nested: list[str]) -> str:
        domain = Domain(column)
        if domain.type == "vector":
            return "repeated float"
        if domain.type == "array":
            return f"repeated {self.single(column.parts.get('items') or Column({}), name, scope, nested)}"
        if domain.type == "map" and column.parts:
            key = _scalar(column.parts["key"])
            key = key if key and key not in ("double", "float", "bytes") else "string"
            return f"map<{key}, {self.single(column.parts['value'], name, scope, nested)}>"
        return self.single(column, name, scope, nested)

    def single(self, column: Column, name: str, scope: Scope, nested: list[str]) -> str:
        """A type that can be repeated. Protobuf has no list of lists, so the inner one is wrapped in a message."""
        domain, wire = Domain(column), as_dict(column.custom("protobuf"))
        former = as_text(wire.get("type")).rpartition(".")[2] or name
        if (repeated := as_text(column.custom("sameAs"))) in self.open:
            return self.open[repeated]
        if domain.type in ("array", "vector") or column.parts or column.properties:
            own = scope.claim(pascal(former), "")
            holder = (
                column
                if column.properties
                else Element({"properties": [column.data | {"name": "values", "physicalName": "values"}]})
            )
            nested += self.message(holder, own, former if column.properties else f"[{own}]")
            return own
        if symbols := _symbols(domain, wire):
            # In a message of its own, since the values of two enums in one message may not share names.
            own = scope.claim(pascal(former) + "Enum", "")
            inner = Scope(symbols).claim(pascal(former), "")
            nested += [
                f"message {own} {{",
                f"  enum {inner} {{",
                *(f"    {s} = {n};" for s, n in symbols.items()),
                "  }",
                "}",
            ]
            return f"{own}.{inner}"
        if scalar := _scalar(column):
            return scalar
        known = "Timestamp" if domain.type == "timestamp" else "Struct" if domain.type in ("object", "map") else "Value"
        self.imports.add(_IMPORTS[known])
        return f".google.protobuf.{known}"


def _symbols(domain: Domain, wire: Json) -> dict[str, int]:
    """The values of an enum, if they can be spelled as they are. Otherwise the field is a string."""
    names = [as_text(value) for value in (domain.values or {}).values()] if domain.type == "string" else []
    if not names or any(plain(name) != name or name in ("option", "reserved") for name in names):
        return {}
    numbers = as_dict(wire.get("values"))
    if (
        list(numbers) != names
        or any(type(n) is not int for n in numbers.values())
        or len(set(numbers.values())) < len(names)
    ):
        numbers = {name: number for number, name in enumerate(names, 1)}
    zero = next((name for name, number in numbers.items() if number == 0), "") or Scope(names, _folded).claim(
        "UNSPECIFIED"
    )
    return {zero: 0} | numbers if len(set(map(_folded, names))) == len(names) else {}


def _scalar(column: Column) -> str:
    domain, former = Domain(column), as_dict(column.custom("protobuf")).get("type")
    stored = domain.stored
    if former in _SCALARS and former == column.physical_type:
        return column.physical_type
    if domain.type == "integer":
        bits = 32 if stored and stored.family == INTEGER and (stored.size or 64) <= 32 else 64
        return f"uint{bits}" if stored and stored.unsigned else f"int{bits}"
    if domain.type == "number":
        # A decimal as text loses no digit.
        return (
            "string"
            if stored and stored.family == DECIMAL and stored.size
            else "float"
            if domain.float_bits == 32
            else "double"
        )
    if domain.type == "string" and stored and stored.family == BINARY:
        return "bytes"
    is_local = domain.type == "timestamp" and domain.has_zone is False
    return (
        "string"
        if domain.type in ("string", "date", "time") or is_local
        else "bool"
        if domain.type == "boolean"
        else ""
    )
