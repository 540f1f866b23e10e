"""Protobuf 2 and 3. Each top-level message is a table. What the wire needs is in the custom property `protobuf`."""

import re
from typing import TYPE_CHECKING, Any

from contracts.formats import annotations
from contracts.formats.protobuf.compiler import compiled
from contracts.formats.source import Expansion, Source, expanded, typed
from contracts.spec import findings
from contracts.spec.placed import Placed
from meshgov.core.values import Json, stated

if TYPE_CHECKING:
    from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto

_WRAPPED = ("double", "float", "int64", "uint64", "int32", "uint32", "bool", "string", "bytes")
_WELL_KNOWN: dict[str, Json] = {f"{name}value": typed(name) for name in _WRAPPED} | {
    "timestamp": typed("timestamptz"),
    "duration": {"logicalType": "string", "logicalTypeOptions": {"format": "duration"}},
    "fieldmask": {"logicalType": "string"},
    "listvalue": {"logicalType": "array"},
    "value": {},
    **{name: {"logicalType": "object"} for name in ("struct", "any", "empty")},
}
# A declaration, the file that holds it, and its path in that file's source information.
_Declared = tuple[Any, str, tuple[int, ...]]
_MESSAGES, _ENUMS, _SERVICES, _EXTENSIONS = 4, 5, 6, 7
_FIELDS, _NESTED_MESSAGES, _NESTED_ENUMS = 2, 3, 4


def json_name(name: str) -> str:
    return re.sub("_+(.?)", lambda letter: letter[1].upper(), name)


def read(source: Source, value: object) -> Placed:
    files = compiled(source)
    main, index = files[-1], _Index(files)

    def tables(expansion: Expansion) -> list[Placed]:
        reader = _Reader(index, expansion)
        return [reader.table(".".join(filter(None, [main.package, message.name]))) for message in main.message_type]

    contract = Placed({"schema": expanded(tables, source.report)}, at=1)
    for kind, key in (("service", _SERVICES), ("extension", _EXTENSIONS)):
        for number, declaration in enumerate(getattr(main, kind)):
            line = index.line((declaration, main.name, (key, number)))
            source.report.add(findings.NOT_CARRIED, line, f"The {kind} {declaration.name} is not read, nor compared.")
    for name, declared in index.types.items():
        if declared[1] == main.name and name not in index.used:
            source.report.add(findings.NOT_CARRIED, index.line(declared), f"No field uses {name}, so it is not read.")
    if found := re.search(r"(?:\boption|[\[,])\s*\(([\w.]+)\)[\w.]*\s*=", source.text):
        line = source.text.count("\n", 0, found.start(1)) + 1
        source.report.add(findings.NOT_CARRIED, line, f"Custom options, such as {found[1]}, are not read.")
    return contract


class _Index:
    def __init__(self, files: "list[FileDescriptorProto]") -> None:
        self.main = files[-1].name
        self.types: dict[str, _Declared] = {}
        self.used: set[str] = set()
        self.places = {(f.name, tuple(place.path)): place for f in files for place in f.source_code_info.location}
        for file in files:
            self._add(file.package, file.name, (_MESSAGES,), file.message_type)
            self._add(file.package, file.name, (_ENUMS,), file.enum_type)

    def _add(self, scope: str, file: str, path: tuple[int, ...], declarations: Any) -> None:
        for number, declaration in enumerate(declarations):
            self.types[name := f"{scope}.{declaration.name}".lstrip(".")] = declaration, file, (*path, number)
            self._add(name, file, (*path, number, _NESTED_MESSAGES), getattr(declaration, "nested_type", ()))
            self._add(name, file, (*path, number, _NESTED_ENUMS), getattr(declaration, "enum_type", ()))

    def use(self, name: str) -> _Declared:
        self.used.add(name)
        return self.types[name]

    def line(self, declared: _Declared) -> int:
        place = self.places.get(declared[1:])
        return place.span[0] + 1 if place and declared[1] == self.main else 0

    def comment(self, declared: _Declared) -> str:
        place = self.places.get(declared[1:])
        return (place.leading_comments or place.trailing_comments).lstrip("*") if place else ""


def _reserved(declaration: Any, *, inclusive: bool) -> Json:
    ranges = [[span.start, span.end - (not inclusive)] for span in declaration.reserved_range]
    return stated({"reservedNumbers": ranges, "reservedNames": list(declaration.reserved_name)})


class _Reader:
    def __init__(self, index: _Index, expansion: Expansion) -> None:
        self.index, self.expansion = index, expansion

    def table(self, name: str) -> Placed:
        declared = self.index.use(name)
        table = Placed({"name": declared[0].name, "physicalType": "message"}, at=self.index.line(declared))
        table["properties"] = self.fields(declared, table.line)
        table.keep("protobuf", {"type": name} | _reserved(declared[0], inclusive=False))
        self.describe(table, declared)
        return table

    def describe(self, node: Placed, declared: _Declared) -> None:
        if declared[0].options.deprecated:
            node["deprecated"] = True
        annotations.describe(node, self.index.comment(declared))

    def fields(self, declared: _Declared, line: int) -> list[Placed]:
        message, file, path = declared
        columns = []
        for number, field in enumerate(message.field):
            own = field, file, (*path, _FIELDS, number)
            columns.append(column := Placed({"name": field.name}, at=self.index.line(own) or line))
            self.field(column, field, message)
            self.describe(column, own)
        return columns

    def field(self, column: Placed, field: "FieldDescriptorProto", message: "DescriptorProto") -> None:
        self.expansion.count()
        is_required = field.label == field.LABEL_REQUIRED or field.options.features.field_presence == 3
        wire = {
            "field": field.name,
            "number": field.number,
            "label": "required" if is_required else "optional" if field.proto3_optional else "",
            "jsonName": field.json_name if field.json_name != json_name(field.name) else "",
            "default": field.default_value,
        }
        if field.HasField("oneof_index") and not field.proto3_optional:
            wire["oneof"] = message.oneof_decl[field.oneof_index].name
        if is_required:
            column["required"] = True
        entry = self.index.use(field.type_name[1:])[0] if field.type == field.TYPE_MESSAGE else None
        if entry and entry.options.map_entry:
            key, value = (self.part(column, part) for part in entry.field)
            column.update(logicalType="map", map={"key": key, "value": value})
            wire["label"] = "map"
        elif field.label == field.LABEL_REPEATED:
            column.update(logicalType="array", items=self.part(column, field))
            wire["label"] = "repeated"
        else:
            wire |= self.typed(column, field)
        column.keep("protobuf", stated(wire))

    def part(self, column: Placed, field: "FieldDescriptorProto") -> Placed:
        part = Placed({"required": True}, at=column.line)
        part.keep("protobuf", self.typed(part, field))
        return part

    def typed(self, column: Placed, field: "FieldDescriptorProto") -> Json:
        if not (name := field.type_name[1:]):
            column.update(typed(name := field.Type.Name(field.type).removeprefix("TYPE_").lower()))
            return {"type": name}
        declared = self.index.use(name)
        if name.startswith("google.protobuf.") and (short := name.rpartition(".")[2].lower()) in _WELL_KNOWN:
            column.update(_WELL_KNOWN[short])
            return {"type": name}
        if field.type == field.TYPE_ENUM:
            column.update(logicalType="string", enum=[{"value": value.name} for value in declared[0].value])
            numbers = {value.name: value.number for value in declared[0].value}
            return {"type": name, "values": numbers} | _reserved(declared[0], inclusive=True)
        column["logicalType"] = "object"
        if self.expansion.repeats(column, name, declared[0].name):
            return {"type": name}
        with self.expansion.inside(name):
            column["properties"] = self.fields(declared, column.line)
        return stated({"type": name, "group": field.type == field.TYPE_GROUP}) | _reserved(declared[0], inclusive=False)
