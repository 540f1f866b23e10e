"""Keeps who can read what in the log, so that the past can be asked."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_

from django.db.models import Q

from agreements.provisioning import readers
from agreements.provisioning.events import Path, ReadersChanged, TableRead
from agreements.provisioning.models import Login, Readable
from agreements.provisioning.platform import Cell, Observation, Way
from agreements.provisioning.readers import Reader
from meshgov.core.actors import SYSTEM
from meshgov.core.connections import events as connection_events
from meshgov.core.connections.models import Connection
from meshgov.core.log.commands import Tx, command
from meshgov.core.log.events import Event, Recorded
from meshgov.core.log.hooks import projects

# Few enough that no event holds the log's lock for long.
TABLES_AN_EVENT = 200


def as_reader(login: str, read: TableRead) -> Reader:
    ways = [Way(path.via, tuple(path.columns or read.columns), path.carrier, path.standing) for path in read.paths]
    behind = [Cell(*cell) for cell in read.behind]
    return Reader(login, read.schema_name, read.table, read.columns, ways, behind, read.part_of)


def _as_stored(reader: Reader) -> TableRead:
    paths = [
        Path(
            via=way.words,
            columns=None if len(way.columns) == len(reader.columns) else list(way.columns),
            carrier=way.carrier,
            standing=way.standing,
        )
        for way in reader.ways
    ]
    facts = {"columns": list(reader.columns), "behind": list(reader.behind), "part_of": list(reader.part_of)}
    return TableRead.model_validate({"schema": reader.schema, "table": reader.table, "paths": paths} | facts)


def _digest(acts_as: list[str], rows: Iterable[Reader]) -> str:
    """The same for what is observed and for what is stored of it."""
    parts = list(acts_as)
    for row in rows:
        parts += ("\n", row.schema, row.table, *row.columns, *(step for cell in row.behind for step in cell))
        parts += (step for table in row.part_of for step in table)
        for way in row.ways:
            parts += ("\t", way.words, way.carrier, way.standing, *way.columns)
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def note_readers(connection: Connection, seen: Observation) -> None:
    known = dict(Login.objects.filter(connection_id=connection.id).values_list("name", "digest"))
    logins = set(seen.logins())
    for login in sorted(logins | known.keys()):
        rows = list(readers.of_login(seen, login)) if login in logins else []
        acts_as = sorted(seen.acts_as(login)) if rows else []
        if known.get(login) != (_digest(acts_as, rows) if rows else None):
            for change in _changes(connection.id, login, acts_as, rows):
                _record(SYSTEM, change, connection.address)


def _changes(connection_id: str, login: str, acts_as: list[str], rows: list[Reader]) -> Iterator[ReadersChanged]:
    before = {
        (row.schema, row.table): row.read for row in Readable.objects.filter(connection_id=connection_id, login=login)
    }
    changed = [read for read in map(_as_stored, rows) if before.pop((read.schema_name, read.table), None) != read]
    lost = sorted(before)
    for at in range(0, max(len(changed), len(lost), 1), TABLES_AN_EVENT):
        part = slice(at, at + TABLES_AN_EVENT)
        yield ReadersChanged(id=connection_id, principal=login, acts_as=acts_as, tables=changed[part], lost=lost[part])


@command
def _record(tx: Tx, change: ReadersChanged, address: str) -> None:
    if Connection.objects.filter(id=change.id, address=address).exists():
        tx.record(change)


@projects(ReadersChanged)
def save_readers(recorded: Recorded[ReadersChanged]) -> None:
    change = recorded.event
    theirs = Readable.objects.filter(connection_id=change.id, login=change.principal)
    if touched := [*change.lost, *((read.schema_name, read.table) for read in change.tables)]:
        theirs.filter(reduce(or_, (Q(schema=schema, table=table) for schema, table in touched))).delete()
    Readable.objects.bulk_create(
        Readable(
            connection_id=change.id,
            login=change.principal,
            schema=read.schema_name,
            table=read.table,
            read=read,
            standing=as_reader("", read).standing,
        )
        for read in change.tables
    )
    Login.objects.filter(connection_id=change.id, name=change.principal).delete()
    if rows := sorted((as_reader(change.principal, row.read) for row in theirs), key=lambda row: row[1:3]):
        digest = _digest(change.acts_as, rows)
        Login.objects.create(connection_id=change.id, name=change.principal, acts_as=change.acts_as, digest=digest)


@projects(connection_events.ConnectionDeleted)
def forget_readers(recorded: Recorded[Event]) -> None:
    for model in (Login, Readable):
        model.objects.filter(connection_id=recorded.event.id).delete()
