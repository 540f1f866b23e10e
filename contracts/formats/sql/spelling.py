"""Names, values and types as PostgreSQL writes them. This loads no parser."""

import re

from contracts.spec.domain import Domain
from contracts.spec.model import Column
from contracts.spec.physical import BINARY, DECIMAL, FLOAT, INTEGER, JSON, TEXT, UUID, physical
from meshgov.core import names
from meshgov.core.values import as_text

# PostgreSQL's reserved words, and those that it allows only as the name of a function or type.
_RESERVED = frozenset(
    """all analyse analyze and any array as asc asymmetric authorization binary both case cast check collate collation
    column concurrently constraint create cross current_catalog current_date current_role current_schema current_time
    current_timestamp current_user default deferrable desc distinct do else end except false fetch for foreign freeze
    from full grant group having ilike in initially inner intersect into is isnull join lateral leading left like limit
    localtime localtimestamp natural not notnull null offset on only or order outer overlaps placing primary references
    returning right select session_user similar some symmetric system_user table tablesample then to trailing true
    union unique user using variadic verbose when where window with""".split()  # noqa: SIM905
)
_OWN_TYPES = ("interval", "inet", "cidr", "macaddr", "xml", "money", "tsvector", "point")
_BY_LOGICAL = {"string": "text", "integer": "bigint", "number": "numeric", "boolean": "boolean", "date": "date"}


def identifier(name: str) -> str:
    return name if re.fullmatch("[a-z_][a-z0-9_]*", name) and name not in _RESERVED else names.quoted(name)


def literal(value: object) -> str:
    text = as_text(value)
    return "'" + text.replace("'", "''") + "'" if isinstance(value, str) else text


def postgres_type(column: Column) -> str:
    """Never the contract's own text, which nobody has checked: only what it is understood to mean."""
    domain = Domain(column)
    options, stored = column.logical_type_options, domain.stored
    width = physical(options["format"]) if domain.type in ("integer", "number") and "format" in options else None
    kind = stored or width
    if kind and kind.family == JSON:
        return "jsonb"
    if domain.type in ("array", "vector"):
        item = column.parts.get("items") or Column(
            {"physicalType": column.physical_type.removesuffix("[]")} if column.physical_type.endswith("[]") else {}
        )
        inner = "real" if domain.type == "vector" else postgres_type(item)
        return (
            "jsonb"
            if inner == "jsonb" or inner.endswith("]") or (not Domain(item).type and domain.type == "array")
            else f"{inner}[]"
        )
    if domain.type in ("object", "map") or column.variants:
        return "jsonb"
    if kind and kind.family == TEXT:
        return f"varchar({kind.size})" if kind.size and kind.size <= 10485760 else "text"
    if kind and kind.family in (UUID, BINARY):
        return "uuid" if kind.family == UUID else "bytea"
    if kind and kind.text in _OWN_TYPES:
        return kind.text
    if domain.type in ("timestamp", "time") or (kind and kind.family == "timestamp"):
        is_zoned = (
            domain.has_zone
            if domain.has_zone is not None
            else domain.type == "timestamp" and not kind and domain.default_zone == "UTC"
        )
        digits = (
            f"({kind.size})" if kind and kind.family == domain.type and kind.size is not None and kind.size <= 6 else ""
        )
        return f"{'time' if domain.type == 'time' else 'timestamp'}{'tz' * bool(is_zoned)}{digits}"
    if kind and domain.type in ("integer", "number"):
        if kind.family == INTEGER:
            bits = (kind.size or 64) + kind.unsigned
            return (
                "smallint"
                if bits <= 16
                else "integer"
                if bits <= 32
                else "bigint"
                if bits <= 64
                else f"numeric({len(str(2**bits))},0)"
            )
        if kind.family == DECIMAL and kind.size and 0 <= (kind.scale or 0) <= kind.size:
            return f"numeric({kind.size},{kind.scale or 0})"
        if kind.family == FLOAT:
            return "real" if kind.size == 32 else "double precision"
    return _BY_LOGICAL.get(domain.type, "text")
