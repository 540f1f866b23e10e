"""Replays what the reconciler saw of one column: which login could read it, when, and by which ways."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from agreements.provisioning.events import Path, ReadersChanged, TableRead
from agreements.provisioning.platform import Cell, TableName, label
from compliance.auditor.past.gaps import Passes, runs_of
from compliance.auditor.past.ledger import Link
from compliance.auditor.past.times import Stretch, within
from meshgov.core import folders
from meshgov.core.connections.location import is_bucket
from meshgov.core.log.models import Entry
from meshgov.core.values import Json


class Sight(NamedTuple):
    """One way by which one login read the column, for as long as nothing about it changed."""

    stretch: Stretch
    login: str
    acts_as: list[str]
    table: TableName
    # The tables whose agreements explain it: a partition's wholes too.
    tables: list[TableName]
    # Those of that table's columns that may show the one asked about.
    columns: list[str]
    path: Path
    # How the table relates to the column's own, if it is another.
    detour: str


@dataclass
class Seen:
    sights: list[Sight]
    # Other tables that show the column: with its name there, or with None for a view, where any column may.
    detours: dict[tuple[TableName, str | None], str]


def share_files(one: str, other: str) -> bool:
    return folders.covers(one, other) or folders.covers(other, one)


def _reads(link: Link, cells: Collection[Cell]) -> Iterator[tuple[Stretch, str, list[str], TableRead]]:
    columns, in_files = {cell.column for cell in cells}, is_bucket(link.address)

    def may_matter(read: Json) -> bool:
        if in_files:
            return any(share_files(read["schema"], cell.schema) for cell in cells)
        return not columns.isdisjoint([*read["columns"], *(cell[2] for cell in read.get("behind", ()))])

    kinds = (ReadersChanged.__name__, "ConnectionDeleted")
    entries = Entry.objects.filter(resource="connection", subject=link.connection_id, name__in=kinds)
    held: dict[str, dict[TableName, tuple[datetime, list[str], Json]]] = {}
    for time, body in entries.filter(time__lte=link.stretch.end).values_list("time", "body").iterator(200):
        change = json.loads(body)["data"]
        for login in [change["principal"]] if "principal" in change else list(held):
            theirs, roles = held.setdefault(login, {}), change.get("actsAs")
            news: dict[TableName, Json | None] = {}
            news |= {table: roles and read for table, (_, known, read) in theirs.items() if known != roles}
            news |= dict.fromkeys(map(tuple, change.get("lost", ())))
            news |= {(read["schema"], read["table"]): read for read in change.get("tables", ())}
            for table, read in news.items():
                if before := theirs.pop(table, None):
                    yield Stretch(before[0], time), login, before[1], TableRead.model_validate(before[2])
                if read and may_matter(read):
                    theirs[table] = time, roles, read
    for login, theirs in held.items():
        for since, roles, read in theirs.values():
            yield Stretch(since), login, roles, TableRead.model_validate(read)


def _valid_for(link: Link, passes: list[Passes]) -> list[Stretch]:
    if not link.is_repointed:
        return [link.stretch]
    first = next((run.first_at for run in runs_of(link, passes) if not run.error), None)
    return [Stretch(first, link.stretch.end)] if first else []


def replay(links: list[Link], passes: list[Passes], cells: Collection[Cell]) -> Seen:
    reads = [
        (part, login, roles, read, is_bucket(link.address))
        for link in links
        for valid in [_valid_for(link, passes)]
        for stretch, login, roles, read in _reads(link, cells)
        for part in within([stretch], *valid)
    ]
    shown = _showing(cells, [read for *_, read, _ in reads])
    seen = Seen([], {(cell[:2], cell.column): how for cell, how in shown.items() if how})
    for stretch, login, roles, read, in_files in reads:
        table = read.schema_name, read.table
        columns = [column for column in read.columns if in_files or Cell(*table, column) in shown]
        detour = shown.get(Cell(*table, columns[0]), "") if columns else ""
        if not columns and any(Cell(*cell) in shown for cell in read.behind):
            columns, detour = read.columns, f"the view {label(table)}, which is made from the column"
            seen.detours[table, None] = detour
        for path in read.paths:
            if given := [column for column in columns if path.columns is None or column in path.columns]:
                seen.sights.append(Sight(stretch, login, roles, table, [table, *read.part_of], given, path, detour))
    return seen


def _showing(cells: Collection[Cell], reads: list[TableRead]) -> dict[Cell, str]:
    """The column itself, and the same one in its table's partitions, and in what its table is a partition of."""
    found = dict.fromkeys(cells, "")
    for table, wholes in {(read.schema_name, read.table): read.part_of for read in reads if read.part_of}.items():
        for cell in cells:
            if cell[:2] in wholes:
                found.setdefault(Cell(*table, cell.column), f"its partition {label(table)}")
            for whole in wholes if cell[:2] == table else ():
                found.setdefault(Cell(*whole, cell.column), f"{label(whole)}, of which its table is a partition")
    return found
