"""A column's type, and what its values mean."""

import re
from collections.abc import Iterator
from datetime import datetime

from contracts.changes.catalogue import BREAKING, COLUMN, CONSUMERS, PRODUCERS, Change, rule
from contracts.changes.matching import Pair
from contracts.spec.domain import TEMPORAL, Domain, zone_named
from contracts.spec.model import JSON_OBJECT, Column
from contracts.spec.physical import NUMERIC, OTHER, TEXT, UUID, Physical
from contracts.spec.spans import strptime_format
from contracts.spec.versions import PATCH
from meshgov.core.values import as_text

_EMBEDDING = ("elementType", "distanceMetric", "embeddingModel", "embeddingModelVersion", "normalized")
_ISO = ("%Y-%m-%d", "%H:%M:%S", "%Y-%m-%dT%H:%M:%S")


def _holds(wide: str, narrow: str, *, in_json: bool) -> bool:
    """In JSON, a date is a string that has a format."""
    return (
        wide in ("", narrow)
        or (wide, narrow) == ("number", "integer")
        or (in_json and wide == "string" and narrow in TEMPORAL)
    )


def _retyped(pair: Pair[Column], *, widened: bool, narrowed: bool) -> Iterator[Change]:
    old, new = pair.before.type, pair.after.type
    if old == new or pair.is_union:
        return
    # A string with limits of its own may not hold every date.
    is_plain = not any(
        column.logical_type == "string" and (column.logical_type_options or column.enum)
        for column in (pair.old, pair.new)
    )
    in_json = is_plain and pair.matching.old.by_path[pair.path].table.physical_type == JSON_OBJECT
    if (not _holds(old, new, in_json=in_json), not _holds(new, old, in_json=in_json)) == (widened, narrowed):
        yield Change(f"{pair.subject} changed its type from {old or 'any'} to {new or 'any'}.", new)


@rule(
    "type-changed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Convert {path}, or change what stores it."
)
def type_changed(pair: Pair[Column]) -> Iterator[Change]:
    """The logical types share no values."""
    return _retyped(pair, widened=True, narrowed=True)


@rule("type-widened", COLUMN, consumers=BREAKING, advice="Expect more kinds of value in {path}.")
def type_widened(pair: Pair[Column]) -> Iterator[Change]:
    """An integer becomes a number, a date in JSON a plain string, or a column loses its type."""
    return _retyped(pair, widened=True, narrowed=False)


@rule("type-narrowed", COLUMN, producers=BREAKING)
def type_narrowed(pair: Pair[Column]) -> Iterator[Change]:
    """The reverse of `type-widened`."""
    return _retyped(pair, widened=False, narrowed=True)


def _kind(variant: Column) -> str:
    return variant.business_name or variant.physical_type or variant.logical_type or "anything"


@rule("variant-added", COLUMN, consumers=BREAKING, advice="Handle the new kind of value in {path}.")
def variant_added(pair: Pair[Column]) -> Iterator[Change]:
    """A union gains a branch."""
    for variant in pair.new_variants if pair.old.variants or pair.before.type else ():
        yield Change(f"{pair.subject} may now also be {_kind(variant)}.", variant.data)


@rule("variant-removed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Stop reading its fields.")
def variant_removed(pair: Pair[Column]) -> Iterator[Change]:
    """A union loses a branch. For consumers this breaks only if fields go with it."""
    for variant in pair.lost_variants if pair.new.variants or pair.after.type else ():
        yield Change(
            f"{pair.subject} can no longer be {_kind(variant)}.",
            _kind(variant),
            spares="" if variant.fields else CONSUMERS,
        )


def _is_judged_by_limits(old: Physical, new: Physical) -> bool:
    families = {old.family, new.family}
    if families <= set(NUMERIC) or families == {TEXT, UUID}:
        return True
    return (
        len(families) == 1
        and OTHER not in families
        and (old.zone, old.text, old.element) == (new.zone, new.text, new.element)
    )


def _is_stored_otherwise(pair: Pair[Column]) -> bool:
    old, new = pair.before.stored, pair.after.stored
    if not (old and new and old != new and pair.is_comparable):
        return False
    if old.family == new.family and pair.old.unnamed + pair.old.properties and pair.new.unnamed + pair.new.properties:
        # ARRAY<INT> is compared item by item, unless the items say nothing of how they are stored.
        inner = [element for column in (pair.old, pair.new) for element in list(column.walk())[1:]]
        return not all(element.physical_type or element.properties or element.unnamed for element in inner)
    # Digits in a text column have no limits that could be compared.
    is_hidden = old.family in (*NUMERIC, TEXT) and (old.family == TEXT) != (pair.before.type == "string")
    return not _is_judged_by_limits(old, new) or (is_hidden and old.family != TEXT)


@rule("storage-changed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Check each query that reads {path}.")
def storage_changed(pair: Pair[Column]) -> Iterator[Change]:
    """The physical type is of another kind, such as text for a date, or is one that meshgov does not know."""
    if _is_stored_otherwise(pair):
        message = f"{pair.subject} is now stored as {pair.new.physical_type}; it was {pair.old.physical_type}."
        yield Change(message, pair.after.stored)


@rule("physical-type-changed", COLUMN)
def physical_type_changed(pair: Pair[Column]) -> Iterator[Change]:
    """The physical type changed within its kind. What that does to range, length and precision is found apart."""
    if pair.before.stored != pair.after.stored and pair.is_comparable and not _is_stored_otherwise(pair):
        yield Change(f"{pair.subject} has another physical type{pair.by_type}.")


def _unit(domain: Domain) -> str:
    # Words are the same in any case. Symbols are not: mW and MW, Mbps and MBps.
    return domain.unit.lower() if re.fullmatch("[A-Z][a-z]{3,}|[A-Z]{4,}", domain.unit) else domain.unit


@rule("unit-changed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Convert {path} before you use it.")
def unit_changed(pair: Pair[Column]) -> Iterator[Change]:
    """The custom property `unit` changed, or is gone."""
    if pair.before.unit and _unit(pair.before) != _unit(pair.after):
        message = f"{pair.subject} is now in {pair.after.unit or 'no stated unit'}; it was in {pair.before.unit}."
        yield Change(message, _unit(pair.after), spares="" if pair.after.unit else PRODUCERS)


@rule("unit-stated", COLUMN)
def unit_stated(pair: Pair[Column]) -> Iterator[Change]:
    """A column that named no unit now does."""
    if pair.after.unit and not pair.before.unit:
        yield Change(f"{pair.subject} is stated to be in {pair.after.unit}.")


def _is_one_zone(name: str, other: str) -> bool:
    """Asia/Calcutta is Asia/Kolkata."""
    if name == other or not ((one := zone_named(name)) and (two := zone_named(other))):
        return name == other
    days = (datetime(year, month, 1) for year in range(1900, 2040) for month in (1, 4, 7, 10))  # noqa: DTZ001
    return all(one.utcoffset(day) == two.utcoffset(day) for day in days)


@rule(
    "time-zone-changed",
    COLUMN,
    consumers=BREAKING,
    producers=BREAKING,
    advice="Convert {path} to the zone that you work in.",
)
def time_zone_changed(pair: Pair[Column]) -> Iterator[Change]:
    """Times are in another default zone (none means UTC), or gain or lose their zone."""
    old, new = pair.before, pair.after
    if old.type != new.type:
        return
    if not _is_one_zone(old.default_zone, new.default_zone):
        yield Change(f"{pair.subject} is now in {new.default_zone}; it was in {old.default_zone}.", new.default_zone)
    if old.has_zone != new.has_zone and not _is_stored_otherwise(pair):
        says = {True: "with a zone", False: "without a zone", None: "with or without a zone"}
        spares = CONSUMERS if old.has_zone is None else PRODUCERS if new.has_zone is None else ""
        yield Change(
            f"{pair.subject} is now {says[new.has_zone]}; it was {says[old.has_zone]}.", new.has_zone, spares=spares
        )


@rule("format-changed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Parse {path} in its new format.")
def format_changed(pair: Pair[Column]) -> Iterator[Change]:
    """A format changed. Dropping one spares producers. Adding one spares consumers, unless it is no ISO date's."""
    old, new = pair.before.format, pair.after.format
    if pair.is_comparable and old != new:
        is_usual = pair.after.type not in TEMPORAL or (strptime_format(new) or "").startswith(_ISO)
        spares = PRODUCERS if not new else CONSUMERS if not old and is_usual else ""
        yield Change(f"{pair.subject} now has {_format(new)}; it had {_format(old)}.", new, spares=spares)


@rule("encoding-changed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Decode {path} in the new way.")
def encoding_changed(pair: Pair[Column]) -> Iterator[Change]:
    """The custom property `contentEncoding`, `contentMediaType` or `format` changed, or is gone."""
    for key in ("contentEncoding", "contentMediaType", "format"):
        before, after = (as_text(column.custom(key)) for column in (pair.old, pair.new))
        if before and before.lower() != after.lower():
            yield Change(f"{key} of {pair.path} is now {after or 'not stated'}; it was {before}.", [key, after])


def _format(format: str) -> str:
    return f"the format {format}" if format else "no format"


@rule("embedding-changed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Embed your own vectors again.")
def embedding_changed(pair: Pair[Column]) -> Iterator[Change]:
    """A vector comes from another model, or has other elements or another metric."""
    old, new = ({"elementType": "float32"} | column.logical_type_options for column in (pair.old, pair.new))
    for key in (key for key in _EMBEDDING if pair.is_comparable and old.get(key) and old[key] != new.get(key)):
        yield Change(
            f"{key} of {pair.path} is now {as_text(new.get(key)) or 'not stated'}; it was {as_text(old[key])}.",
            [key, new.get(key)],
        )


@rule("type-stated", COLUMN, bump=PATCH)
def type_stated(pair: Pair[Column]) -> Iterator[Change]:
    """The logical type that the physical one implied is now written out, or no longer."""
    if pair.before.type == pair.after.type and pair.old.logical_type != pair.new.logical_type:
        yield Change(f"{pair.subject} is still {pair.after.type}, as its physical type says.")
