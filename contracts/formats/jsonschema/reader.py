"""JSON Schema, drafts 4 to 2020-12."""

from typing import Any

from contracts.formats import annotations
from contracts.formats.jsonschema.resolver import Resolver
from contracts.formats.source import Expansion, Source, Unresolved, expanded
from contracts.spec import findings
from contracts.spec.placed import Placed, line_of
from contracts.spec.repairs.columns import OPTIONS
from contracts.spec.spelling import near_miss, respelled
from meshgov.core.values import Json, as_dict, as_list, as_text

ENGINE = "jsonschema"
TEMPORAL = {"date-time": "timestamp", "date": "date", "time": "time"}
MOMENT_BOUNDS = {
    f"format{key[0].upper()}{key[1:]}": key for key in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
}
_NUMBERS = (*MOMENT_BOUNDS.values(), "multipleOf")
_BY_TYPE = {
    "object": ("properties", "required", "additionalProperties", "minProperties", "maxProperties"),
    "array": ("items", "minItems", "maxItems", "uniqueItems"),
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": _NUMBERS,
    "integer": _NUMBERS,
    "boolean": (),
}
_STRUCTURE = ("properties", "required", "additionalProperties", "items")
# They rule values out, and the model has no word for them.
_OTHER_RULES = (
    *("if", "then", "else", "not", "allOf", "anyOf", "oneOf", "dependencies", "dependentRequired", "dependentSchemas"),
    *("patternProperties", "propertyNames", "additionalProperties", "unevaluatedProperties", "unevaluatedItems"),
    *("items", "prefixItems", "additionalItems", "contains", "minContains", "maxContains", "required"),
)
_PLUMBING = ("$schema", "$id", "id", "$defs", "definitions", "$anchor", "$dynamicAnchor", "$recursiveAnchor")
_WORDS = dict.fromkeys(("description", "examples", "deprecated", "customProperties"), "") | {"title": "businessName"}
_KEYS = frozenset(
    {*(key for keys in _BY_TYPE.values() for key in keys), *_OTHER_RULES, *_PLUMBING, *_WORDS, *MOMENT_BOUNDS}
    | {"type", "enum", "const", "default", "example", "nullable", "$comment", "readOnly", "writeOnly", "$ref"}
) - {"customProperties"}
_PYTHON = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", type(None): "null"}


def read(source: Source, value: Any) -> Placed:
    resolver, contract = Resolver(source, value), Placed(at=line_of(value))
    contract["schema"] = expanded(lambda expansion: _Reader(source, resolver, expansion).tables(value), source.report)
    if isinstance(version := as_dict(value).get("version"), str):
        contract["version"], contract.lines["version"] = version, line_of(value, "version")
    return contract


class _Reader:
    def __init__(self, source: Source, resolver: Resolver, expansion: Expansion) -> None:
        self.source, self.report, self.resolver, self.expansion = source, source.report, resolver, expansion

    def flat(self, given: Any, line: int) -> tuple[Placed, Any, str]:
        schema, named, name = self.resolver.flat(given, line, self.expansion)
        checked = respelled(schema, _KEYS, self.report, ("units",))
        # Here a null says something.
        checked.update({key: None for key in ("const", "default") if key in schema and schema[key] is None})
        return checked, named, name

    def tables(self, root: Any) -> list[Placed]:
        if isinstance(root, list):
            return [table for schema in root for table in self.tables(as_dict(schema))]
        schema, _, name = self.flat(root, line_of(root))
        title = as_text(schema.get("title")) or self.source.stem
        if "properties" not in schema and isinstance(schema.get("items"), dict):
            rows, _, name = self.flat(schema["items"], line_of(schema, "items"))
            return [self.table(as_text(rows.get("title") or schema.get("title")) or name or title, rows)]
        if "properties" in schema:
            return [self.table(as_text(schema.get("title")) or name.strip("#") or title, schema)]
        definitions = as_dict(schema.get("$defs") or schema.get("definitions"))
        branches = [("", branch) for branch in as_list(schema.get("oneOf") or schema.get("anyOf"))]
        found = []
        for number, (key, branch) in enumerate(branches or definitions.items(), 1):
            flat, _, name = self.flat(branch, line_of(branch))
            if "properties" in flat:
                found.append(self.table(as_text(flat.get("title")) or key or name or f"{title}_{number}", flat))
        return found

    def table(self, name: str, schema: Placed) -> Placed:
        table = Placed({"name": name, "physicalType": "object"}, at=schema.line)
        for key in ("title", "type", "version", annotations.CONTRACT_KEY):
            schema.pop(key, None)
        table.take_all(schema, {key: new for key, new in _WORDS.items() if key != "examples"})
        self.object(table, schema)
        for key in ("minProperties", "maxProperties", "enum", "const"):
            if key in schema:
                schema.add("allOf", {key: schema.pop(key)})
        self.rest(table, schema)
        return table

    def object(self, holder: Placed, schema: Placed) -> None:
        properties = schema.pop("properties", {})
        if not isinstance(properties, dict):
            self.report.add(
                findings.WRONG_VALUE,
                line_of(schema, "properties"),
                "properties must map names to schemas.",
                loses_columns=True,
            )
            return
        listed = schema.pop("required", None)
        required = set(map(as_text, listed)) if isinstance(listed, list) else set()
        for name, given in properties.items():
            # In draft 3, a property said so itself.
            is_listed = name in required or as_dict(given).get("required") is True
            column = Placed({"name": name}, at=line_of(properties, name) or holder.line)
            holder.setdefault("properties", []).append(self.column(column, given, is_listed))
        for name in sorted(required - properties.keys()):
            if meant := near_miss(name, frozenset(properties)):
                self.report.add(
                    findings.DANGLING,
                    line_of(schema, "required"),
                    f"{name} is required, but no property. Did you mean {meant}?",
                )
            holder.setdefault("properties", []).append(self.column(Placed({"name": name}, at=holder.line), {}, True))
        for key in ("additionalProperties", "unevaluatedProperties"):
            if schema.get(key, {}) in (True, False, {}) and schema.pop(key, True) is False:
                holder.keep("closed", True)

    def column(self, column: Placed, given: Any, is_listed: bool | None = None) -> Placed:
        """`is_listed`: whether its object requires the key. None for what has no key, as an array's items."""
        self.expansion.count()
        schema, named, name = self.flat(given, column.line)
        branches, allows_null = self.branches(schema)
        if len(branches) == 1:
            schema = self.flat({"allOf": [schema, branches[0]]}, column.line)[0]
            _, inner, inner_name = self.flat(branches.pop(), column.line)
            named, name = (named, name) if named is not None else (inner, inner_name)
        types, stated_null = self.types(schema, bool(branches))
        nullable = stated_null or allows_null
        if not nullable and is_listed is not False:
            column["required"] = True
        elif is_listed is not None:
            column.keep("missingAs", ["absent"] * (not is_listed) + ["null"] * nullable)
        column.take_all(schema, _WORDS)
        identities = [id(node) for node in (named, given) if isinstance(node, dict) and node]
        is_container = bool(branches) or bool({"object", "array"} & set(types))
        if is_container and any(self.expansion.repeats(column, identity, name or "parent") for identity in identities):
            column.update({"logicalType": types[0]} if len(types) == 1 else {})
            return column
        with self.expansion.inside(*identities if is_container else ()):
            if branches or len(types) > 1:
                shared = {
                    key: schema.pop(key)
                    for key in list(schema)
                    if key == "enum" or any(key in keys for keys in _BY_TYPE.values())
                }
                options: list[Json] = [
                    {"allOf": [shared, {"type": types} if types else {}, branch]} for branch in branches
                ]
                options = options or [_of_type(shared, kind) for kind in types]
                column.keep("anyOf", [self.column(Placed(at=column.line), option) for option in options])
            else:
                self.typed(column, schema, types[0] if types else "")
        self.rest(column, schema)
        return column

    def branches(self, schema: Placed) -> tuple[list[Any], bool]:
        """The branches of a union, without that for null, and whether it had one."""
        key = next((key for key in ("anyOf", "oneOf") if isinstance(schema.get(key), list)), "")
        given = schema.get(key, [])
        flats = [self.flat(branch, schema.line)[0] for branch in given]
        if (
            not flats
            or "properties" in schema
            or not all(f.keys() & {"type", "enum", "const", "properties", "allOf", "anyOf", "oneOf"} for f in flats)
        ):
            return [], False
        del schema[key]
        if all("const" in flat and flat.keys() <= {"const", "title", "description", "type"} for flat in flats):
            schema["enum"] = [flat["const"] for flat in flats]
            return [], False
        others = [branch for branch, flat in zip(given, flats, strict=True) if flat.get("type") != "null"]
        return others, len(others) < len(given) or any("null" in as_list(flat.get("type")) for flat in flats)

    def types(self, schema: Placed, is_union: bool) -> tuple[list[str], bool]:
        if "const" in schema:
            schema["enum"] = [schema.pop("const")]
        values, types = as_list(schema.get("enum")), []
        for given in map(as_text, as_list(schema.get("type"))):
            if given not in (*_BY_TYPE, "null"):
                meant = near_miss(given, frozenset(_BY_TYPE))
                hint = f" Did you mean {meant}?" if meant else ""
                self.report.add(
                    findings.WRONG_VALUE, line_of(schema, "type"), f"JSON Schema has no type {given}.{hint}"
                )
                given = meant
            types += [given] if given else []
        is_open = not (types or values or is_union)
        types = types or [_PYTHON.get(type(value), "object") for value in values]
        if is_open:
            types = [kind for kind in ("object", "array", "string", "number") if schema.keys() & {*_BY_TYPE[kind]}][:1]
        schema.pop("type", None)
        nullable = (is_open and not types) or schema.pop("nullable", None) is True or "null" in types
        kinds = set(types) - {"null"} - ({"integer"} if "number" in types else set())
        return sorted(kinds), nullable and (not values or None in values)

    def typed(self, column: Placed, schema: Placed, kind: str) -> None:
        if kind:
            column["logicalType"] = kind
        if "enum" in schema:
            values = [value for value in as_list(schema["enum"]) if value is not None]
            if values and not any(isinstance(value, list | dict) for value in values):
                column["enum"], column.lines["enum"] = [{"value": value} for value in values], line_of(schema, "enum")
                del schema["enum"]
            else:
                schema.add("allOf", {"enum": schema.pop("enum")})
        if (
            kind == "string"
            and as_text(schema.get("format")) in TEMPORAL
            and not schema.keys() & {"pattern", "minLength", "maxLength"}
        ):
            column["logicalType"] = TEMPORAL[schema.pop("format")]
            for key in (key for key in MOMENT_BOUNDS if key in schema):
                column.inner(OPTIONS).take(schema, key, MOMENT_BOUNDS[key])
        if kind in ("integer", "number"):
            _number(column, schema)
        for key in (key for key in _BY_TYPE.get(kind, ()) if key in schema and key not in _STRUCTURE):
            column.inner(OPTIONS).take(schema, key)
        if kind == "array" and isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
            column["items"] = self.column(Placed(at=line_of(schema, "items")), schema.pop("items"))
        elif (
            kind == "object"
            and not schema.get("properties")
            and as_dict(schema.get("additionalProperties"))
            and OPTIONS not in column
        ):
            value = self.column(Placed(at=column.line), schema.pop("additionalProperties"))
            column.update(logicalType="map", map={"key": {"logicalType": "string"}, "value": value})
        elif kind == "object":
            self.object(column, schema)

    def rest(self, holder: Placed, schema: Placed) -> None:
        note = schema.pop(annotations.KEY, None)
        if not isinstance(schema.get("required"), list):
            schema.pop("required", None)
        for key in (key for key in _OTHER_RULES if key in schema):
            rule = {"type": "custom", "engine": ENGINE, "implementation": {key: self.inlined(schema.pop(key), ())}}
            holder.add("quality", Placed(rule, at=line_of(schema, key)))
        for key in ("x-unit", "units"):
            schema.take(schema, key, "unit")
        holder.take_all(
            schema, {"classification": "", "x-classification": "classification"} if "logicalType" in holder else {}
        )
        schema.take(schema, "x-pii", "pii")
        # Unlike Avro's or SQL's, it fills nothing in.
        schema.take(schema, "default", "suggested")
        holder.keep_all(schema, *(key for key in schema if key not in _PLUMBING))
        annotations.apply(holder, note)

    def inlined(self, value: Any, trail: tuple[int, ...]) -> Any:
        """With its references written out, so that a change behind one is a change of the rule."""
        if isinstance(value, list):
            return [self.inlined(item, trail) for item in value]
        if not isinstance(value, dict):
            return value
        self.expansion.count()
        result = {key: self.inlined(item, trail) for key, item in value.items() if key not in ("$defs", "definitions")}
        if isinstance(value.get("$ref"), str):
            try:
                target = self.resolver.target(value, value["$ref"])
            except (Unresolved, KeyError):
                return result
            if id(target) not in trail and len(trail) < 4:
                del result["$ref"]
                result["allOf"] = [*as_list(result.get("allOf")), self.inlined(target, (*trail, id(target)))]
        return result


def _number(column: Placed, schema: Placed) -> None:
    for strict, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        # In draft 4, these only said whether the bound itself is out.
        if isinstance(schema.get(strict), bool) and schema.pop(strict):
            schema.take(schema, bound, strict)
    if schema.get("format") in ("int32", "int64", "float", "double"):
        column["physicalType"] = schema.pop("format")


def _of_type(schema: Json, kind: str) -> Json:
    fitting = (kind, "integer" if kind == "number" else kind)
    values = [value for value in as_list(schema.get("enum")) if _PYTHON.get(type(value), "object") in fitting]
    return schema | {"type": kind} | ({"enum": values} if values else {})
