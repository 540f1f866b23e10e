"""The checks that a column's type and options ask for."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from contracts.checks import formats
from contracts.checks import measures as m
from contracts.checks.check import Check, Verdict, none_may, skipped
from contracts.checks.fields import ALWAYS, NAMED, NEVER, Field
from contracts.checks.results import FAILED, PASSED, WARNING
from contracts.checks.stored import CELL, DOCUMENT, LOOSE, NOTHING
from contracts.spec.domain import TEMPORAL, Domain
from contracts.spec.model import Column, is_yes
from contracts.spec.physical import DECIMAL, INTEGER, TEXT, physical
from contracts.spec.spans import Span, exact, shown, strptime_format
from meshgov.core.values import as_text
from meshgov.core.words import listed

_BOUNDS = {
    "minimum": ("<", "at least", "below"),
    "exclusiveMinimum": ("<=", "above", "not above"),
    "maximum": (">", "at most", "above"),
    "exclusiveMaximum": (">=", "below", "not below"),
}
_TIME_BOUNDS = {
    "minimum": ("<", "not before", "before"),
    "exclusiveMinimum": ("<=", "after", "not after"),
    "maximum": (">", "not after", "after"),
    "exclusiveMaximum": (">=", "before", "not before"),
}
_EXTENTS = {"Length": (m.LENGTH, "character"), "Items": (m.SIZE, "item"), "Properties": (m.SIZE, "property")}
_A = {"integer": "a whole number", "object": "an object", "array": "an array", "string": "a text"}
_A |= {"boolean": "true or false"}


def a_value_of(kind: str) -> str:
    return _A.get(kind, f"a {kind}")


def each_value(field: Field, type: str, name: str, fault: str, *faults: m.Fault, binds: bool = True) -> Check:
    noun = "value" if field.role == NAMED else "item"
    return Check(type, name, field.table.name, field.label, none_may(fault, noun), m.Faulty(field, faults), binds)


def _settled(field: Field, type: str, name: str, verdict: Verdict) -> Check:
    return Check(type, name, field.table.name, field.label, verdict)


def type_check(field: Field, *, guesses_types: bool, schema_only: bool) -> Iterator[Check]:
    if field.column.variants:
        yield _settled(field, "type", "is one of several types", skipped("a choice of types is not checked"))
    if not field.kind:
        return
    wanted = a_value_of(field.kind)
    if field.kind in TEMPORAL and strptime_format(field.domain.format):
        wanted += f" written as {field.domain.format}"
    why = f"the column is {field.stored.spelled}, which is not {wanted}"

    def misfit(found: m.Measured) -> Verdict:
        is_blank = guesses_types and found.total and not found.count
        return Verdict(PASSED) if is_blank else Verdict(FAILED, why, found.count, found.total)

    if field.fit == ALWAYS:
        yield _settled(field, "type", f"is {wanted}", Verdict(PASSED))
    elif field.fit == NEVER and schema_only:
        yield _settled(field, "type", f"is {wanted}", Verdict(FAILED, why))
    elif field.fit == NEVER:
        yield Check("type", f"is {wanted}", field.table.name, field.label, misfit, m.Faulty(field, (m.WrongType(),)))
    else:
        yield each_value(field, "type", f"is {wanted}", f"is not {wanted}", m.WrongType())


def is_required(column: Column) -> bool:
    return column.required or column.primary_key


def value_checks(field: Field) -> Iterator[Check]:
    column = field.column
    if is_required(column):
        yield each_value(field, "required", "has a value", "is missing", m.Null())
    if column.unique and field.table.primary_key != [column]:
        yield unique("unique", (field,))
    if column.enum:
        values = tuple(item.get("value") for item in column.enum if item.get("value") is not None)
        choice = listed(map(as_text, values), joint="or")
        yield each_value(field, "enum", f"is {choice}", f"is not {choice}", m.Unlisted(values))
    if is_yes(column.custom("closed")) and field.stored.inner is None:
        yield _settled(field, "closed", "has no other fields", skipped("unknown keys are not looked for in a document"))
    if column.logical_type_options or column.physical_type:
        for kind in _KINDS:
            yield from kind(field)


def unique(type: str, fields: tuple[Field, ...]) -> Check:
    judge = none_may("repeats another", "value" if len(fields) == 1 else "row")
    label = ",".join(field.label for field in fields)
    return Check(type, "is unique", fields[0].table.name, label, judge, m.Duplicates(fields))


def _bounds(field: Field) -> Iterator[Check]:
    options = field.column.logical_type_options
    for key, (breaks, kept, broken) in (_TIME_BOUNDS if field.kind in TEMPORAL else _BOUNDS).items():
        if key in options and (limit := field.domain.position(options[key])) is not None:
            text = as_text(options[key])
            yield each_value(field, key, f"is {kept} {text}", f"is {broken} {text}", m.Beyond(m.VALUE, breaks, limit))
    if step := exact(options.get("multipleOf")):
        multiple = f"a multiple of {shown(step)}"
        yield each_value(field, "multipleOf", f"is {multiple}", f"is not {multiple}", m.NoMultiple(step))


def _extents(field: Field) -> Iterator[Check]:
    options = field.column.logical_type_options
    for suffix, (of, noun) in _EXTENTS.items():
        for key, breaks, kept, broken in (("min", "<", "at least", "fewer"), ("max", ">", "at most", "more")):
            if (limit := options.get(key + suffix)) is not None:
                amount = f"{limit} {noun if limit == 1 else f'{noun}s'.replace('ys', 'ies')}"
                fault = m.Beyond(of, breaks, Fraction(limit))
                yield each_value(field, key + suffix, f"has {kept} {amount}", f"has {broken} than {amount}", fault)
    if size := options.get("dimensions"):
        faults = _outside(m.SIZE, Span.between(size, size))
        yield each_value(field, "dimensions", f"has {size} items", f"does not have {size} items", *faults)
    if options.get("uniqueItems"):
        yield each_value(field, "uniqueItems", "has no item twice", "has an item twice", m.RepeatedItems())


def _texts(field: Field) -> Iterator[Check]:
    if pattern := field.column.logical_type_options.get("pattern"):
        yield each_value(field, "pattern", f"matches {pattern}", f"does not match {pattern}", m.Unmatched(pattern))
    format = field.domain.format
    if field.kind != "string" or format in formats.ANY_TEXT:
        return
    name = f"has the format {format}"
    if field.stored.physical.family == format:
        yield _settled(field, "format", name, Verdict(PASSED))
    elif format in formats.PATTERNS:
        yield each_value(field, "format", name, f"is no valid {format}", m.Unmatched(formats.PATTERNS[format]))
    else:
        known = listed(formats.PATTERNS, most=20)
        yield _settled(field, "format", name, skipped(f"meshgov knows the formats {known}, and not {format}"))


def _times(field: Field) -> Iterator[Check]:
    is_written = field.stored.kind in (CELL, DOCUMENT, LOOSE, "string")
    if field.kind in TEMPORAL and is_written and (format := field.domain.format) and not strptime_format(format):
        yield _settled(field, "format", f"is written as {format}", skipped("meshgov cannot read this format"))
    wanted = field.column.logical_type_options.get("timezone")
    if wanted is None or field.kind != "timestamp":
        return
    has, lacks = ("has a time zone", "has no time zone")[:: 1 if wanted else -1]
    if is_written:
        yield each_value(field, "timezone", has, lacks, m.Zoned(not wanted))
    elif field.stored.kind == "timestamp":
        differs = Verdict(WARNING, f"the column is {field.stored.spelled}, which {lacks}")
        yield _settled(field, "timezone", has, Verdict(PASSED) if field.stored.has_zone == wanted else differs)


def _outside(of: str, span: Span) -> list[m.Fault]:
    return [m.Beyond(of, breaks, end.at) for end, breaks in zip(span, "<>", strict=True) if end]


def _widths(field: Field) -> Iterator[Check]:
    """A format such as `i32` binds. A physicalType only warns: `integer` has another width on each platform."""
    format = field.column.logical_type_options.get("format", "") if field.kind in ("integer", "number") else ""
    for type, spelled in (("format", format), ("physicalType", field.column.physical_type)):
        kind = physical(spelled)
        if kind.size is None or kind.family not in (TEXT, INTEGER, DECIMAL) or field.fit == NEVER:
            continue
        if kind == field.stored.physical or field.stored.kind == NOTHING:
            yield _settled(field, type, f"fits {spelled}", Verdict(PASSED))
            continue
        limits = Domain(Column({"logicalType": field.kind, "physicalType": spelled}))
        faults = [*_outside(m.VALUE, limits.range), *_outside(m.LENGTH, limits.length)]
        faults += [m.NoMultiple(limits.step)] if limits.step and field.kind == "number" else []
        if faults:
            yield each_value(field, type, f"fits {spelled}", f"does not fit {spelled}", *faults, binds=type == "format")


_KINDS: tuple[Callable[[Field], Iterator[Check]], ...] = (_bounds, _extents, _texts, _times, _widths)
