"""A contract as JSON Schema 2020-12, for one row. Several tables become `$defs`."""

import json
from fractions import Fraction
from urllib.parse import quote

from contracts.formats import annotations
from contracts.formats.jsonschema.reader import ENGINE, MOMENT_BOUNDS, TEMPORAL
from contracts.spec import patterns
from contracts.spec.domain import Domain
from contracts.spec.model import NOWHERE, Column, Contract, Element, Table, is_yes
from contracts.spec.quality import Rule
from contracts.spec.spans import Span, strptime_format
from meshgov.core.values import Json, as_dict, as_list, stated

LEAVES_OUT = ("quality rules", "relationships", "unique combinations", "terms")
_TYPES = dict.fromkeys(TEMPORAL.values(), "string") | {"map": "object", "vector": "array"}
_FORMATS = {logical: format for format, logical in TEMPORAL.items()}


def write(contract: Contract, tables: list[Table], dialect: str, notes: list[str]) -> str:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {table.name: _table(table) for table in tables}
    chosen = set(tables)
    for found in (found for found in contract.everything if found.table in chosen):
        domain = Domain(found.field)
        if not all(map(patterns.for_json_schema, domain.patterns)) or (
            domain.type in _FORMATS and not _limits(found.field, domain)
        ):
            notes.append(f"JSON Schema cannot say how {found.path} is written, so that is not checked.")
    if len(tables) == 1:
        body = schemas[tables[0].name]
    else:
        pointers = (quote(name.replace("~", "~0").replace("/", "~1"), safe="~") for name in schemas)
        body = {"anyOf": [{"$ref": f"#/$defs/{pointer}"} for pointer in pointers], "$defs": schemas}
        notes.append("A row of any table is valid. For the schema of one table, name it with --table.")
    return (
        json.dumps(
            head | body | {annotations.CONTRACT_KEY: annotations.for_contract(contract)}, indent=2, ensure_ascii=False
        )
        + "\n"
    )


def _table(table: Table) -> Json:
    title = NOWHERE.locate(table)[1]
    note = annotations.for_element(table, title)
    return (
        stated({"title": title, "description": table.description, "type": "object"})
        | _object(table)
        | _kept(table)
        | stated({annotations.KEY: note})
    )


def _object(holder: Element) -> Json:
    required = [c.physical for c in holder.properties if Domain(c).required or c.custom("missingAs") == ["null"]]
    closed = {"additionalProperties": False} if is_yes(holder.custom("closed")) else {}
    return stated({"properties": {c.physical: _column(c) for c in holder.properties}, "required": required}) | closed


def _kept(element: Element) -> Json:
    """The keywords that were read from JSON Schema as they stood."""
    kept: Json = {}
    for rule in map(Rule, element.quality):
        kept |= as_dict(rule.implementation) if rule.engine == ENGINE and rule.binds else {}
    return kept


def _column(column: Column) -> Json:
    domain = Domain(column)
    nullable = not domain.required and "null" in as_list(column.custom("missingAs") or "null")
    schema = stated({"title": column.business_name, "description": column.description})
    if column.variants:
        schema["anyOf"] = [*map(_column, column.variants), *[{"type": "null"}] * nullable]
    elif kind := _TYPES.get(domain.type, domain.type):
        schema["type"] = [kind, "null"] if nullable else kind
    elif not nullable:
        schema["not"] = {"type": "null"}
    if domain.values is not None:
        schema["enum"] = [*domain.typed_values(), *[None] * nullable]
    schema |= _limits(column, domain) | _kept(column)
    is_unsaid = domain.type in TEMPORAL.values() and "format" not in schema
    keys = ("primaryKey", "primaryKeyPosition", "unique", *(("logicalType", "logicalTypeOptions") if is_unsaid else ()))
    note = annotations.for_element(column, column.physical, keys)
    default = {"default": column.custom("suggested")} if "suggested" in column.customs else {}
    return (
        schema | default | stated({"examples": column.examples, "deprecated": column.deprecated, annotations.KEY: note})
    )


def _plain(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 else float(number)


def _ends(span: Span, low: str, high: str) -> Json:
    return {key: _plain(bound.at) for key, bound in zip((low, high), span, strict=True) if bound}


def _limits(column: Column, domain: Domain) -> Json:
    if domain.type in ("integer", "number"):
        # The limits of a 64-bit type are more than many JSON parsers hold exactly.
        low, high = (
            b if b and abs(b.at) < 2**53 else stated_b
            for b, stated_b in zip(domain.range, domain.stated_range, strict=True)
        )
        keys = (
            "exclusiveMinimum" if low and low.strict else "minimum",
            "exclusiveMaximum" if high and high.strict else "maximum",
        )
        return _ends(Span(low, high), *keys) | stated({"multipleOf": domain.stated_step and _plain(domain.stated_step)})
    if domain.type == "string":
        first, *others = sorted(filter(None, map(patterns.for_json_schema, domain.patterns))) or [""]
        more: list[Json] = [{"pattern": pattern} for pattern in others]
        more += [{"not": {"enum": list(domain.excluded.values())}}] if domain.excluded else []
        return _ends(domain.length, "minLength", "maxLength") | stated(
            {"pattern": first, "format": domain.format, "allOf": more}
        )
    if domain.type in _FORMATS:
        is_iso = not domain.format or (strptime_format(domain.format) or "") in ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%z")
        # JSON Schema's times must have a zone.
        if not is_iso or domain.has_zone is False or (domain.type == "time" and not domain.has_zone):
            return {}
        options = column.logical_type_options
        return {"format": _FORMATS[domain.type]} | {
            key: options[own] for key, own in MOMENT_BOUNDS.items() if own in options
        }
    if domain.type in ("array", "vector"):
        items = (
            _column(column.parts["items"]) if column.parts else {"type": "number"} if domain.type == "vector" else {}
        )
        return _ends(domain.count, "minItems", "maxItems") | stated(
            {"items": items, "uniqueItems": domain.distinct_items}
        )
    if domain.type == "map" and column.parts:
        return {"additionalProperties": _column(column.parts["value"])}
    return _object(column) | _ends(domain.count, "minProperties", "maxProperties") if domain.type == "object" else {}
