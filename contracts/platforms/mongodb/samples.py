"""Fetches a few failing values, and spells them as people write them."""

from collections.abc import Iterable
from datetime import datetime
from uuid import UUID

from bson import Code, Decimal128, ObjectId, UuidRepresentation, json_util

from contracts.checks.measures import SAMPLE_LENGTH, SAMPLES, Sample
from contracts.platforms.mongodb.expressions import Expression, is_a, let, literal, when
from contracts.platforms.mongodb.session import Document

_MOST_BYTES = 4096
# Of a type that is shown without quotes.
_TOO_LARGE = Code("(too large to show)")
_JSON = json_util.RELAXED_JSON_OPTIONS.with_options(uuid_representation=UuidRepresentation.STANDARD)


def short(value: Expression) -> Expression:
    """One value can fill 16 MB."""

    def cut(whole: str) -> Expression:
        is_small = {"$lte": [{"$bsonSize": {"value": whole}}, _MOST_BYTES]}
        other = when(is_small, whole, literal(_TOO_LARGE))
        return when(is_a(whole, "string"), {"$substrCP": [whole, 0, SAMPLE_LENGTH + 1]}, other)

    return let("whole", value, cut)


def spelled(value: object, *, quoted: bool = False) -> str | None:
    """Where the type is wrong, quotes and Extended JSON tell why."""
    if value is None:
        return None
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds" if value.microsecond else "seconds").replace("+00:00", "Z")
    if isinstance(value, float | Decimal128 | Code) or (isinstance(value, str | ObjectId | UUID) and not quoted):
        return str(value)
    return json_util.dumps(value, json_options=_JSON, ensure_ascii=False)


def samples(rows: Iterable[Document], *, quoted: bool = False) -> list[Sample]:
    """Each row has the parts of a value as `shown`, and its document's `_id` as `key`."""
    found = []
    for row in rows:
        parts = [text for part in row["shown"] if (text := spelled(part, quoted=quoted)) is not None]
        found.append(Sample(", ".join(parts) if parts else None, key=spelled(row.get("key"))))
    return found[:SAMPLES]
