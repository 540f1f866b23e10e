"""The SQL that reads a stored value as its promised type."""

from contracts.checks.fields import ALWAYS, CONTAINERS, NEVER, Field
from contracts.checks.stored import A_BOOLEAN, A_DOCUMENT, A_TEXT, CELL, DOCUMENT, LOOSE, MOMENTS, NOTHING
from contracts.platforms.sql.dialect import Dialect, Typed
from contracts.spec.domain import TEMPORAL
from contracts.spec.physical import BINARY, OTHER, TEXT


def when(condition: str, sql: str) -> str:
    return f"CASE WHEN {condition} THEN {sql} END"


def first_step(dialect: Dialect, raw: str, field: Field) -> Typed:
    stored, kind = field.stored, field.kind
    if stored.kind == DOCUMENT:
        return _from_document(dialect, raw, field)
    if stored.kind in (CELL, LOOSE):
        return dialect.loose(raw, field)
    if field.fit == NEVER or stored.kind == NOTHING:
        return Typed(raw, stored)
    if field.fit == ALWAYS:
        is_text = stored.kind in ("string", OTHER) and stored.physical.family not in (TEXT, BINARY)
        return Typed(dialect.as_text(raw, stored), A_TEXT) if is_text else Typed(raw, stored)
    if kind in CONTAINERS:
        return Typed(dialect.document_in(raw), A_DOCUMENT)
    return Typed(raw, stored)


def second_step(dialect: Dialect, read: Typed, field: Field) -> Typed:
    """Apart from the first, so that an expression that is dear, and used several times, is worked out once."""
    sql, held, kind = read.sql, read.stored.kind, field.kind
    if field.fit == NEVER:
        return read
    if kind == "integer" and held == "number":
        # Infinity equals its own floor, and on some platforms so does NaN.
        is_finite = f" AND ABS({sql}) <= {dialect.double(1.7e308)}" * read.stored.is_float
        is_finite = is_finite or f" AND {sql} - {sql} = 0" * dialect.may_be_nan(read.stored)
        return Typed(when(f"{sql} = {dialect.floor(sql, read.stored)}{is_finite}", sql), read.stored)
    if kind == "date" and held == "timestamp":
        return Typed(when(dialect.is_midnight(sql), dialect.as_day(sql)), MOMENTS["date"])
    if kind in TEMPORAL and held == "string":
        return dialect.moment_in(sql, field)
    if kind in CONTAINERS and held == DOCUMENT:
        return Typed(when(dialect.document_is(sql, "array" if kind == "array" else "object"), sql), read.stored)
    return read


def _from_document(dialect: Dialect, raw: str, field: Field) -> Typed:
    kind = field.kind
    if kind in CONTAINERS or (not kind and (field.column.properties or field.column.parts)):
        return Typed(raw, field.stored)
    if not kind:
        return Typed(dialect.document_text(raw), A_TEXT)
    if kind in ("integer", "number"):
        number = dialect.document_number(raw, is_whole=kind == "integer")
        return number._replace(sql=when(dialect.document_is(raw, "number"), number.sql))
    if kind == "boolean":
        return Typed(when(dialect.document_is(raw, kind), f"{dialect.document_text(raw)} = 'true'"), A_BOOLEAN)
    return Typed(when(dialect.document_is(raw, "string"), dialect.document_text(raw)), A_TEXT)
