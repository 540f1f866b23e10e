"""The models and fields of the Data Contract Specification."""

import posixpath
from typing import Any

from contracts.formats.source import Expansion, Source, Unresolved, pointed_at, typed
from contracts.spec import findings
from contracts.spec.physical import DECIMAL, OTHER, physical
from contracts.spec.placed import Placed, copy_of, line_of
from contracts.spec.repairs.columns import OPTIONS
from contracts.spec.spelling import near_miss, respelled
from meshgov.core.values import MAX_DEPTH, Json, as_dict, as_text

_OPTIONS = ("minLength", "maxLength", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_SAME = ("description", "required", "unique", "primaryKey", "enum", "classification", "tags", "examples", "quality")
_FIELD_KEYS = dict.fromkeys((*_SAME, "deprecated", "customProperties"), "") | {"title": "businessName"}
_FIELD_KEYS |= {"primary": "primaryKey"}
_FIELD = frozenset(
    {*_FIELD_KEYS, *_OPTIONS, "type", "fields", "items", "keys", "values", "references", "precision", "scale"}
    | {"example", "pii", "links", "$ref", "lineage", "config", "name", "domain"}
)
_MODEL_KEYS = dict.fromkeys(("description", "quality", "primaryKey", "tags", "customProperties"), "")
_MODEL_KEYS |= {"title": "businessName", "type": "physicalType"}
_MODEL = frozenset({*_MODEL_KEYS, "fields", "examples", "additionalFields", "config", "$ref"})
_PLATFORMS = (
    "physical",
    "postgres",
    "snowflake",
    "bigquery",
    "databricks",
    "redshift",
    "sqlserver",
    "mysql",
    "oracle",
    "trino",
    "glue",
)
_TYPES = frozenset(
    "number decimal numeric integer long bigint float double string text varchar boolean timestamp date array"  # noqa: SIM905
    " object record struct bytes".split()
)


def tables(models: Any, document: Json, source: Source, expansion: Expansion) -> list[Placed]:
    reader = _Reader(document, source, expansion)
    return [reader.table(*entry) for entry in reader.entries(models, "models", 0)]


def _configured(node: Json, suffix: str, key: str) -> Json:
    """What `config` says for a platform, such as postgresType. Of several, the first."""
    config = as_dict(node.get("config"))
    return next(({key: config[name + suffix]} for name in _PLATFORMS if name + suffix in config), {})


class _Reader:
    def __init__(self, document: Json, source: Source, expansion: Expansion) -> None:
        self.source, self.report, self.expansion = source, source.report, expansion
        self.documents: dict[str, Any] = {"": document}

    def entries(self, holder: Any, key: str, line: int) -> list[tuple[str, Json, int]]:
        if isinstance(holder, list) and all(isinstance(item, dict) and "name" in item for item in holder):
            return [(as_text(item["name"]), item, line_of(item) or line) for item in holder]
        if holder and not isinstance(holder, dict):
            self.report.add(findings.WRONG_VALUE, line, f"{key} must map names to definitions.", loses_columns=True)
        return [
            (name, item if isinstance(item, dict) else {"type": item}, line_of(holder, name) or line)
            for name, item in as_dict(holder).items()
        ]

    def resolved(self, given: Json, file: str, line: int, *, is_model: bool = False) -> tuple[Placed, str, int]:
        """With its definition filled in. Also the file that this came from, and the definition's identity."""
        node, identity = copy_of(given, line), 0
        for _ in range(MAX_DEPTH):
            if "$ref" not in node:
                return node, file, identity
            reference = as_text(node.pop("$ref"))
            try:
                file, target = self._follow(reference, file)
            except Unresolved as why:
                message = f"{reference} cannot be read: {why}."
                self.report.add(findings.UNRESOLVED, line_of(given, "$ref") or line, message, loses_columns=is_model)
                node.keep("ref", reference)
                continue
            identity = id(target)
            for key in (key for key in target if key not in node and key != "name"):
                node[key], node.lines[key] = target[key], line_of(target, key) or line
        self.report.add(findings.UNRESOLVED, line, "This $ref leads round in a circle.", loses_columns=is_model)
        node.keep_all(node, "$ref")
        return node, file, 0

    def _follow(self, reference: str, file: str) -> tuple[str, Json]:
        path, _, pointer = reference.removeprefix("file://").partition("#")
        if path:
            file = path if "://" in path else posixpath.normpath(posixpath.join(posixpath.dirname(file), path))
        if file not in self.documents:
            self.documents[file] = self.source.neighbour_value(file)
        if not isinstance(target := pointed_at(self.documents[file], pointer), dict):
            raise Unresolved("it is no definition")
        return file, target

    def table(self, name: str, given: Json, line: int) -> Placed:
        model, file, _ = self.resolved(given, "", line, is_model=True)
        model = respelled(model, _MODEL, self.report)
        table = Placed({"name": name}, at=line)
        table.take_all(model, _MODEL_KEYS)
        if "fields" not in model:
            model.take(model, "columns", "fields")
        table.update(_configured(model, "Table", "physicalName"))
        table["properties"] = self.fields(model, file)
        model.pop("name", None)
        table.keep_all(model, *model)
        return table

    def fields(self, holder: Placed, file: str) -> list[Placed]:
        entries = self.entries(holder.pop("fields", None), "fields", line_of(holder, "fields"))
        return [self.column(Placed({"name": name}, at=line), field, file) for name, field, line in entries]

    def column(self, column: Placed, given: Json, file: str) -> Placed:
        self.expansion.count()
        field, file, identity = self.resolved(given, file, column.line)
        field = respelled(field, _FIELD, self.report)
        field.pop("name", None)
        self._type(column, field)
        column.take_all(field, _FIELD_KEYS)
        if isinstance(column.get("enum"), list):
            column["enum"] = [{"value": value} for value in column["enum"]] or None
        for key in (key for key in _OPTIONS if key in field):
            column.inner(OPTIONS).take(field, key)
        if "example" in field:
            column.add("examples", field.pop("example"))
        if "references" in field:
            column.add("relationships", Placed({"to": field.pop("references")}, at=line_of(field, "references")))
        for name, url in as_dict(field.pop("links", None)).items():
            column.add("authoritativeDefinitions", {"type": name, "url": url})
        if "unit" in as_dict(field.get("config")):
            column.keep("unit", field["config"]["unit"])
        if identity and self.expansion.repeats(column, identity, as_text(given.get("$ref")).rpartition("/")[2]):
            field = copy_of(
                {key: value for key, value in field.items() if key not in ("fields", "items", "keys", "values")}
            )
        with self.expansion.inside(*filter(None, [identity])):
            self._parts(column, field, file)
        column.keep_all(field, *field)
        return column

    def _type(self, column: Placed, field: Placed) -> None:
        name = as_text(field.pop("type", None))
        if physical(name).family == OTHER and (meant := near_miss(name, _TYPES)):
            self.report.add(
                findings.MISSPELT, line_of(field, "type"), f"There is no type {name}. Did you mean {meant}?"
            )
            name = meant
        if physical(name).family == DECIMAL and "precision" in field:
            name = f"decimal({field.pop('precision')},{field.pop('scale', 0)})"
        # There, a plain timestamp has a zone.
        column.update(typed("timestamp_tz" if name.lower() == "timestamp" else name))
        column.update(_configured(field, "Type", "physicalType"))

    def _parts(self, column: Placed, field: Placed, file: str) -> None:
        if "fields" in field:
            column["properties"] = self.fields(field, file)
        for key, role in (("items", "items"), ("keys", "key"), ("values", "value")):
            if key in field:
                part = field.pop(key)
                holder = column if key == "items" else column.inner("map")
                holder[role] = self.column(Placed(at=line_of(field, key)), as_dict(part) or {"type": part}, file)
