"""A classification belongs to the physical column, whichever contracts describe it."""

import hashlib
from collections.abc import Iterable

from contracts.changes.matching import Matching
from contracts.events import Mark
from contracts.models import Classification
from contracts.spec.classification import PUBLIC, above, highest
from contracts.spec.model import NOWHERE, Contract, Located
from meshgov.core.values import to_json


def key_of(mark: Mark) -> str:
    return hashlib.sha256(to_json([mark.place, mark.table, mark.column]).encode()).hexdigest()


def marks_of(contract: Contract, found: Located) -> list[Mark]:
    """What the contract says of a column: on each server, and for itself, so that moving the data sheds nothing."""
    places = [(f"contract:{contract.id}", *NOWHERE.locate(found.table))]
    places += [(server.address, *server.locate(found.table)) for server in contract.servers]
    column, level = found.column.physical, found.column.level
    return [
        Mark(place=f"{at}/{schema}", table=table, column=column, classification=level) for at, schema, table in places
    ]


def _held(marks: Iterable[Mark]) -> dict[str, str]:
    return {key: row.level for key, row in Classification.objects.in_bulk(set(map(key_of, marks))).items()}


def levels(contract: Contract, columns: Iterable[Located]) -> dict[str, str]:
    """The classification that counts, by path: the contract's own word, or a higher one that is still held."""
    columns = list(columns)
    known = held(contract, columns)
    return {found.path: highest([found.column.level, known[found.path]]) for found in columns}


def held(contract: Contract, columns: Iterable[Located]) -> dict[str, str]:
    """What was known of these physical columns before, whatever this contract says of them."""
    marks = {found.path: marks_of(contract, found) for found in columns}
    known = _held(mark for group in marks.values() for mark in group)
    return {path: highest(known.get(key_of(mark), PUBLIC) for mark in group) for path, group in marks.items()}


def carried(matching: Matching) -> list[Mark]:
    """The marks that a column takes along to another physical name, so that renaming it sheds nothing."""
    old, new = matching.old, matching.new
    pairs = [(found, new.by_path.get(matching.new_paths.get(found.path, ""))) for found in old.columns]
    moved = [(a, b) for a, b in pairs if b and a.physical_path(NOWHERE) != b.physical_path(NOWHERE)]
    before = levels(old, (a for a, _ in moved))
    marks = [
        mark.model_copy(update={"classification": before[a.path]})
        for a, b in moved
        if above(before[a.path], b.column.level)
        for mark in marks_of(new, b)
    ]
    known = _held(marks)
    return [mark for mark in marks if above(mark.classification, known.get(key_of(mark), PUBLIC))]


def changes(contract: Contract, columns: Iterable[Located], *, rising: bool) -> list[Mark]:
    """The marks that would raise what is held, or those that would lower it."""
    marks: dict[str, Mark] = {}
    for mark in (mark for found in columns for mark in marks_of(contract, found)):
        key = key_of(mark)
        if key not in marks or above(mark.classification, marks[key].classification):
            marks[key] = mark
    known = _held(marks.values())
    if rising:
        return [mark for key, mark in marks.items() if key not in known or above(mark.classification, known[key])]
    return [mark for key, mark in marks.items() if key in known and above(known[key], mark.classification)]
