"""Tables and columns that come, go, move or change their name."""

from collections.abc import Iterator
from typing import Any

from contracts.changes.catalogue import BREAKING, COLUMN, CONTRACT, HOLDER, PRODUCERS, TABLE, WARNING, Change, rule
from contracts.changes.matching import Matching, Pair
from contracts.spec.classification import RESTRICTED
from contracts.spec.domain import Domain
from contracts.spec.model import Column, Table, is_yes
from meshgov.core import names
from meshgov.core.values import as_text

_UNORDERED = ("object", "message")


@rule("table-removed", CONTRACT, consumers=BREAKING, advice="Stop reading {path}.")
def table_removed(matching: Matching) -> Iterator[Change]:
    """A table is gone."""
    for table in matching.removed_tables:
        yield Change(
            f"The table {table.name} was removed.", path=names.join(table.name), line=matching.new.line("schema")
        )


@rule("table-added", CONTRACT)
def table_added(matching: Matching) -> Iterator[Change]:
    """There is a new table."""
    for table in matching.added_tables:
        yield Change(f"The table {table.name} was added.", path=names.join(table.name), line=table.line())


@rule("table-renamed", TABLE, consumers=BREAKING, producers=BREAKING, advice="Read the table under its new name.")
def table_renamed(pair: Pair[Table]) -> Iterator[Change]:
    """A table has another physical name or schema."""
    if pair.matching.is_moved(pair):
        yield Change(f"The table {pair.old.physical} was renamed to {pair.new.physical}.", pair.new.physical)


@rule("columns-reordered", TABLE, consumers=WARNING, advice="Read columns by name, not by position.")
def columns_reordered(pair: Pair[Table]) -> Iterator[Change]:
    """A table's columns come in another order. JSON objects and Protobuf messages have none."""
    places = {column: at for at, column in enumerate(pair.new.properties)}
    order = [places[child.new] for child in pair.children if not child.is_merge]
    if order != sorted(order) and pair.new.physical_type not in _UNORDERED:
        yield Change(f"The columns of {pair.path} are in another order.")


@rule("column-removed", HOLDER, consumers=BREAKING, producers=BREAKING, advice="Stop selecting {path}.")
def column_removed(pair: Pair[Any]) -> Iterator[Change]:
    """A column or nested field is gone. For producers this breaks only where no other keys are allowed."""
    for column in pair.removed:
        spares = "" if _is_closed(pair.new) else PRODUCERS
        yield Change(f"{pair.path_of(column)} was removed.", path=pair.path_of(column), spares=spares)


def _is_closed(holder: Table | Column) -> bool:
    return is_yes(holder.custom("closed"))


def _must_be_sent(column: Column) -> bool:
    is_needed = Domain(column).required or column.custom("missingAs") == ["null"]
    return is_needed and "default" not in column.customs


@rule("column-added", HOLDER)
def column_added(pair: Pair[Any]) -> Iterator[Change]:
    """There is a new column that may be left out, or has a default."""
    for column in (column for column in pair.added if not _must_be_sent(column)):
        yield Change(f"{pair.path_of(column)} was added.", path=pair.path_of(column), line=column.line())


@rule("required-column-added", HOLDER, producers=BREAKING)
def required_column_added(pair: Pair[Any]) -> Iterator[Change]:
    """There is a new column that every row must have."""
    for column in filter(_must_be_sent, pair.added):
        yield Change(
            f"{pair.path_of(column)} was added, and is required.", path=pair.path_of(column), line=column.line()
        )


@rule("object-opened", HOLDER, consumers=BREAKING, advice="Accept keys that you do not know.")
def object_opened(pair: Pair[Any]) -> Iterator[Change]:
    """An object that allowed no other keys (`additionalProperties: false`) gains one, or allows any."""
    if _is_closed(pair.old) and not _is_closed(pair.new):
        yield Change(f"{pair.subject} may now hold any other keys.")
    elif _is_closed(pair.old):
        for column in pair.added:
            message = f"{pair.subject} allowed no other keys, and now has {column.name}."
            yield Change(message, path=pair.path_of(column), line=column.line())


@rule("object-closed", HOLDER, producers=BREAKING)
def object_closed(pair: Pair[Any]) -> Iterator[Change]:
    """An object no longer allows other keys."""
    if _is_closed(pair.new) and not _is_closed(pair.old):
        yield Change(f"{pair.subject} no longer allows other keys.")


def _renaming(pair: Pair[Column], verb: str, more: str = "") -> Iterator[Change]:
    if not pair.part and pair.old.physical != pair.new.physical:
        spares = "" if pair.after.required else PRODUCERS
        is_withheld = not pair.is_guess and pair.new.level == RESTRICTED != pair.old.level
        more = " It becomes restricted, so access to it must be requested anew." if is_withheld else more
        yield Change(f"{pair.path} {verb} {pair.new.physical}.{more}", [pair.new.physical, is_withheld], spares=spares)


@rule("column-renamed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Select it under its new name.")
def column_renamed(pair: Pair[Column]) -> Iterator[Change]:
    """A column has another physical name, and the same `id`, name or field number, or `renamedFrom`."""
    if not pair.is_guess:
        yield from _renaming(pair, "was renamed to")


@rule("column-probably-renamed", COLUMN, consumers=BREAKING, producers=BREAKING, advice="Ask for the new column.")
def column_probably_renamed(pair: Pair[Column]) -> Iterator[Change]:
    """A column is gone, and an equal one stands in its place. Its readers do not follow."""
    if pair.is_guess:
        more = f" Without the custom property renamedFrom: {pair.old.name}, access does not follow."
        yield from _renaming(pair, "is gone, and seems to be renamed to", more)


@rule("column-replaced", HOLDER, consumers=BREAKING, advice="Check whether {path} still holds what you need.")
def column_replaced(pair: Pair[Any]) -> Iterator[Change]:
    """A physical name stays, but an `id` or a new `renamedFrom` says that another column's data is now under it."""
    heirs = {child.new: child for child in pair.children if child.is_merge}
    by_id = {column.id: column for column in pair.new.properties if column.id}
    for child in (child for child in pair.children if not child.is_merge):
        # Where it said so before, the two only stood side by side.
        said_before = child.old.custom("renamedFrom") == child.new.custom("renamedFrom")
        if (heir := heirs.get(child.new)) and (not said_before or heir.old.id == child.new.id != ""):
            yield Change(
                f"{child.path} now holds what was {heir.path}.", heir.old.physical, child.path, child.new.line()
            )
        elif (moved := by_id.get(child.old.id, child.new)) is not child.new:
            message = f"{child.path} is another column now: its id went to {moved.physical}."
            yield Change(message, moved.physical, child.path, child.new.line())


@rule("name-changed", HOLDER)
def name_changed(pair: Pair[Any]) -> Iterator[Change]:
    """Only the name in the contract changed. The physical name is the same."""
    if not pair.part and pair.old.name != pair.new.name and pair.old.physical == pair.new.physical:
        yield Change(f"{pair.path} is now called {pair.new.name} in the contract, and is stored as before.")


@rule("deprecated", HOLDER, consumers=WARNING, advice="Plan to stop reading {path}.")
def deprecated(pair: Pair[Any]) -> Iterator[Change]:
    """A table or column is marked as deprecated."""
    if _is_deprecated(pair.new) and not _is_deprecated(pair.old):
        yield Change(f"{pair.subject} is deprecated.")


def _is_deprecated(element: Table | Column) -> bool:
    return element.deprecated or is_yes(element.custom("deprecated"))


def _classification(element: Table | Column) -> str:
    word = element.classification if isinstance(element, Column) else as_text(element.custom("classification"))
    return (word.strip().lower() or "internal") + " and personal" * element.is_personal


@rule(
    "classification-changed",
    HOLDER,
    consumers=WARNING,
    advice="Check that you may still hold and use {path} as you do.",
)
def classification_changed(pair: Pair[Any]) -> Iterator[Change]:
    """A table or column is classified otherwise, or is marked as personal data or no longer."""
    if (before := _classification(pair.old)) != (after := _classification(pair.new)):
        yield Change(f"{pair.subject} is now {after}; it was {before}.", after)
