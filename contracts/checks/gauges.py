"""What only a series of looks can judge: the ends of a column of times, and how a column's values are spread."""

from collections.abc import Iterator
from dataclasses import replace

from contracts.checks import measures as m
from contracts.checks.fields import NEVER, Field, Subject, folded
from contracts.spec.references import References, is_unique

# So that a wide table's scan does not grow without bound.
MAX_PROFILED = 100


def as_clock(field: Field) -> Field | None:
    """The field, read as times. None if it holds none."""
    if field.kind in ("date", "timestamp"):
        return field
    field = replace(field, read_as="date" if field.stored.kind == "date" else "timestamp")
    return None if field.fit == NEVER or field.domain.type not in ("", "string") else field


def profiled(subject: Subject, references: References) -> Iterator[m.Measure]:
    """Keys and ids only count up, so they have no scale."""
    keys = {path for key in references.keys_by_table[subject.table] for path in key.columns}
    linked = {found.field for path in keys if (found := references.contract.by_path.get(path))}
    fields = [field for field in subject.fields.values() if not field.parent and field.fit != NEVER]
    for field in fields[:MAX_PROFILED]:
        yield m.Faulty(field, (m.Null(),))
        column = field.column
        is_id = column.primary_key or is_unique(column) or column in linked
        is_id = is_id or folded(column.name).rpartition("_")[2] == "id" or column.name.endswith("Id")
        if (field.kind or field.stored.kind) in ("integer", "number") and not is_id:
            yield m.Magnitude(field)
