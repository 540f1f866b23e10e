"""Repairs to tables, columns and relationships."""

import functools

from contracts.spec import findings
from contracts.spec.classification import LEVELS
from contracts.spec.physical import FLOAT, INTEGER, physical
from contracts.spec.placed import Placed, line_of
from contracts.spec.repairs import standard
from contracts.spec.repairs.mending import Mender, Repair, truth
from contracts.spec.spelling import respelled
from meshgov.core.values import as_dict, as_list, as_text
from meshgov.core.words import listed

OPTIONS = "logicalTypeOptions"
_CONSTRAINTS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}
_CONSTRAINTS |= {"pattern", "format", "minItems", "maxItems", "uniqueItems", "timezone", "defaultTimezone"}
_OLD_OPTIONS = {"min": "minimum", "max": "maximum", "regex": "pattern"}
_SINCE = {"timestamp": (3, 1), "time": (3, 1), "map": (3, 2), "vector": (3, 2)}
_FORMATS = ("email", "uuid", "hostname", "password", "binary", "duration", "ipv4", "ipv6", "date-time", "date", "time")
_NESTS = {"properties": "object", "items": "array", "map": "map"}
# Custom properties that meshgov acts on, which people also write as keys.
_OURS = ("pii", "unit", "renamedFrom")


@functools.cache
def _types() -> dict[str, str]:
    return {name: name for name in standard.named("SchemaProperty")["logicalType"].rest["enum"]}


@functools.cache
def _options(logical: str) -> frozenset[str]:
    return standard.named("SchemaProperty").when(logical)[OPTIONS].known


@functools.cache
def _all_options() -> frozenset[str]:
    return frozenset(key for logical in _types() for key in _options(logical))


def _table(node: Placed, mender: Mender) -> None:
    if "name" not in node and "physicalName" in node:
        mender.replace(node, "name", node["physicalName"])
    if node.get("logicalType", "object") != "object":
        node.setdefault("physicalType", node["logicalType"])
        mender.replace(node, "logicalType", "object")
    if key := as_list(node.pop("primaryKey", None)):
        _key_on_columns(node, key, mender)


def _key_on_columns(table: Placed, key: list[object], mender: Mender) -> None:
    columns = [
        Placed(column, at=column) if isinstance(column, dict) else column for column in as_list(table.get("properties"))
    ]
    by_name = {
        as_text(c[key]): c for key in ("physicalName", "name") for c in columns if isinstance(c, dict) and key in c
    }
    if missing := [name for name in map(as_text, key) if name not in by_name]:
        mender.say(
            findings.DANGLING, table, "primaryKey", f"The primary key names {listed(missing)}, which is no column."
        )
        table.keep("primaryKey", key)
        return
    if mender.report.is_native:
        mender.say(findings.OLD_KEY, table, "primaryKey", "A table's primaryKey is read as that of its columns.")
    for position, name in enumerate(key, 1):
        by_name[as_text(name)].update(primaryKey=True, primaryKeyPosition=position)
    table["properties"] = columns


def _column(node: Placed, mender: Mender) -> str:
    if "name" not in node and "physicalName" in node:
        mender.replace(node, "name", node["physicalName"])
    if "nullable" in node or "isNullable" in node:
        _nullable(node, mender)
    for key in (key for key in _OURS if key in node):
        mender.say(findings.UNKNOWN_KEY, node, key, f"ODCS has no key {key}. It is read as that custom property.")
    node.keep_all(node, *_OURS)
    _gather_options(node, mender)
    mender.slip(node, "classification", LEVELS)
    mender.slip(node.get(OPTIONS, node), "format", _FORMATS)
    logical = _logical_type(node, mender)
    _nesting(node, logical, mender)
    if OPTIONS in node:
        _fit_options(node, logical, mender)
    if "enum" in node:
        _enum(node, mender)
    return _with_needed_parts(node, logical, mender)


def _nullable(node: Placed, mender: Mender) -> None:
    for key in ("nullable", "isNullable"):
        if key in node and (nullable := truth(node[key])) is None:
            mender.say(findings.WRONG_VALUE, node, key, f"{key} must be true or false.")
        elif key in node:
            node[key] = not nullable
            if "required" in node:
                node["required"] = truth(node["required"])
            mender.move(node, key, node, "required", "the opposite of required")


def _gather_options(node: Placed, mender: Mender) -> None:
    if not isinstance(node.get(OPTIONS, {}), dict):
        mender.say(findings.WRONG_VALUE, node, OPTIONS, f"{OPTIONS} must be a mapping of keys to values.")
        node.keep_all(node, OPTIONS, prefix="unreadable.")
    if OPTIONS in node:
        options = node.inner(OPTIONS)
        mender.translate(options, _OLD_OPTIONS)
        node[OPTIONS] = options = respelled(options, _all_options() | {"enum"}, mender.report)
        if "enum" in options:
            mender.move(options, "enum", node, "enum", "the column's enum")
        node.add("customProperties", *options.pop("customProperties", ()))
    for key in [key for key in node if key in _CONSTRAINTS]:
        mender.move(node, key, node.inner(OPTIONS), key, f"{OPTIONS}.{key}")


def _logical_type(node: Placed, mender: Mender) -> str:
    given, stored = as_text(node.get("logicalType")), physical(as_text(node.get("physicalType")))
    options = node.get(OPTIONS, {})
    if not given:
        logical = next((kind for key, kind in _NESTS.items() if key in node), "")
        if logical := logical or ((stored.logical or _implied_by(options)) if options else ""):
            mender.replace(node, "logicalType", logical)
        else:
            node.pop("logicalType", None)
    elif given not in _types() and (kind := physical(given)).family != "other":
        if given.strip().lower() not in _types():
            node.setdefault("physicalType", given)
        mender.replace(node, "logicalType", logical := kind.logical or "object")
    elif not (logical := mender.word(node, "logicalType", _types())):
        mender.say(
            findings.WRONG_VALUE, node, "logicalType", f"{given} is not {listed(_types(), most=12, joint='or')}."
        )
        node.setdefault("physicalType", given)
        node.pop("logicalType")
    if logical in _SINCE:
        mender.since(_SINCE[logical], node, "logicalType", f"The type {logical}")
    if logical == "date" and mender.declared < (3, 1) and stored.family in ("timestamp", "time"):
        # Before 3.1 there was no other word for it.
        logical = stored.family
    if logical:
        node["logicalType"] = logical
    return logical


def _implied_by(options: Placed) -> str:
    fitting = [kind for kind in ("string", "number", "timestamp", "array") if options.keys() <= _options(kind)]
    if "number" in fitting and any(isinstance(value, str) and "-" in value[1:] for value in options.values()):
        return "timestamp"
    return fitting[0] if fitting else ""


def _nesting(node: Placed, logical: str, mender: Mender) -> None:
    if logical == "array" and node.get("properties") and "items" not in node:
        mender.say(findings.REPAIRED, node, "properties", "The properties of an array are read as those of its items.")
        node.inner("items").update(logicalType="object", properties=node.pop("properties"))
    if isinstance(items := node.get("items"), list) and len(items) == 1:
        mender.replace(node, "items", items[0])
    for key, kind in _NESTS.items():
        if key in node and kind != logical and (value := node.pop(key)):
            mender.say(
                findings.WRONG_TYPE, node, key, f"Only a column of type {kind} has {key}, and this is {logical}."
            )
            node.keep(f"unreadable.{key}", value)


def _fit_options(node: Placed, logical: str, mender: Mender) -> None:
    options = node[OPTIONS]
    for strict, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(options.get(strict), bool):
            if mender.declared >= (3, 1):
                mender.say(findings.OLD_KEY, options, strict, f"{strict} is the bound itself since ODCS 3.1.")
            if options.pop(strict):
                options.take(options, bound, strict)
    if logical in ("integer", "number") and "format" in options:
        _number_format(node, logical, mender)
    for key in [key for key in options if key not in _options(logical)]:
        if key in _all_options():
            mender.say(
                findings.WRONG_TYPE, options, key, f"{key} does not apply to a column of type {logical or 'any'}."
            )
        else:
            mender.say(
                findings.UNKNOWN_KEY, options, key, f"ODCS has no option {key}. It is kept as a custom property."
            )
        node.keep(key, options.pop(key), line_of(options, key))
    if isinstance(required := options.get("required"), list):
        options["required"] = list(dict.fromkeys(map(as_text, required)))
        if not required:
            del options["required"]
    if not options:
        del node[OPTIONS]


def _number_format(node: Placed, logical: str, mender: Mender) -> None:
    options = node[OPTIONS]
    kind = physical(as_text(options["format"]))
    if kind.family == (INTEGER if logical == "integer" else FLOAT) and kind.size != 24:
        letter = "f" if kind.family == FLOAT else "u" if kind.unsigned else "i"
        mender.replace(options, "format", f"{letter}{kind.size}")
    else:
        why = f"ODCS has no format {options['format']} for a {logical}. It is kept as a custom property."
        mender.say(findings.UNKNOWN_KEY, options, "format", why)
        node.keep_all(options, "format")


def _enum(node: Placed, mender: Mender) -> None:
    mender.since((3, 2), node, "enum", "enum")
    values: dict[str, object] = {}
    for item in as_list(node["enum"]):
        value = as_dict(item).get("value") if isinstance(item, dict) else item
        key = as_text([int(value) if isinstance(value, float) and value.is_integer() else value])
        if key in values:
            mender.say(findings.REPAIRED, node, "enum", f"The allowed value {as_text(value)} is given twice.")
        values.setdefault(key, item)
    node["enum"] = list(values.values())
    if not values:
        mender.say(findings.CONTRADICTION, node, "enum", "enum allows no value.")
        del node["enum"]


def _with_needed_parts(node: Placed, logical: str, mender: Mender) -> str:
    if logical == "map" and isinstance(node.get("map", {}), dict):
        parts = node.inner("map")
        for role in ("key", "value"):
            if parts.get(role) is None:
                parts[role] = {}
    if logical == "vector" and not isinstance(node.get(OPTIONS, {}).get("dimensions"), int):
        mender.say(findings.MISSING, node, "logicalType", f"A vector needs {OPTIONS}.dimensions.")
        node.keep_all(node, OPTIONS, prefix="unreadable.")
        node["logicalType"] = logical = "array"
    return logical


def _finish(node: Placed) -> None:
    if node.get("logicalType") == "map":
        node.setdefault("map", {"key": {}, "value": {}})
    if values := {as_text([item["value"]]): item for item in node.pop("enum", ())} if "enum" in node else None:
        node["enum"] = list(values.values())


def _relationship(node: Placed, mender: Mender) -> None:
    if "type" in node and not mender.word(node, "type", {"foreignkey": "foreignKey"}):
        mender.say(
            findings.UNKNOWN_KEY, node, "type", "ODCS knows only foreignKey. The type is kept as a custom property."
        )
        node.keep_all(node, "type")


TABLE = Repair(
    _table,
    {"table": "name", "columns": "properties", "fields": "properties", "type": "physicalType", "title": "businessName"}
    | {"dataGranularity": "dataGranularityDescription"},
    frozenset({"primaryKey"}),
)
OLD_COLUMN_KEYS = {
    "column": "name",
    **dict.fromkeys(("isPrimary", "isPrimaryKey", "primary"), "primaryKey"),
    **dict.fromkeys(("isRequired", "notNull"), "required"),
    **dict.fromkeys(("partitionStatus", "isPartitioned"), "partitioned"),
    **dict.fromkeys(("sampleValues", "example"), "examples"),
    **dict.fromkeys(("fields", "columns"), "properties"),
    **dict.fromkeys(("type", "dataType"), "logicalType"),
    **dict.fromkeys(("validValues", "allowedValues"), "enum"),
    **dict.fromkeys(("isUnique", "uniq"), "unique"),
    "title": "businessName",
    "criticalDataElementStatus": "criticalDataElement",
    "transformSourceTables": "transformSourceObjects",
    "encryptedColumnName": "encryptedName",
}
COLUMN = Repair(_column, OLD_COLUMN_KEYS, frozenset((*_CONSTRAINTS, *_OURS, "nullable", "isNullable")), finish=_finish)
RELATIONSHIP = Repair(_relationship)
