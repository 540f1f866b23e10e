"""All access that the platforms show, and the part of it that no agreement explains."""

from collections.abc import Iterator, Mapping
from functools import cache

from agreements.api import instant
from agreements.provisioning import audit, drift
from agreements.provisioning.readers import Reader, most_telling_first
from compliance.reports import filters
from compliance.reports.report import Report, parties
from meshgov.core.actors import Actor
from meshgov.core.connections.models import Connection
from meshgov.core.values import Json


def _concerning(actor: Actor, connection: Connection, readers: list[Reader]) -> list[Reader]:
    """A team sees who reads its tables, and what its own roles read."""
    owns = cache(lambda schema, table: any(connection.assigns(team, schema, table) for team in actor.teams))
    holders = [(None, actor.id), *((team, None) for team in actor.teams)]
    uses = cache(lambda login: any(connection.lists(login, *holder) for holder in holders))
    return [reader for reader in readers if owns(reader.schema, reader.table) or uses(reader.principal)]


def _matches(reader: Reader, words: list[str]) -> bool:
    text = " ".join([reader.principal, *(f"{reader.label}.{column}" for column in reader.columns), reader.via]).lower()
    return all(word in text for word in words)


def _rows(actor: Actor, asked: Mapping[str, str], *, unexplained: bool) -> Iterator[Json]:
    then = instant(asked["asOf"]) if asked.get("asOf") else None
    words = asked.get("q", "").lower().split()
    for connection in Connection.objects.all():
        if asked.get("connection", "") not in ("", connection.id):
            continue
        access = drift.as_of(connection, then) if then else drift.today(connection)
        found = list(access.unexplained()) if unexplained else access.readers
        for party in parties(actor, asked):
            found = _concerning(party, connection, found)
        for reader in most_telling_first(reader for reader in found if not words or _matches(reader, words)):
            yield {"connection": connection.id} | reader.dump()


_COLUMNS = ("connection", *audit.COLUMNS)
_PERSONAL = filters.flag(
    "personal", "Any data", "Likely personal data", "Other data", lambda row: row["personal"] or row["behind"]
)
READERS = Report(_COLUMNS, lambda actor, asked: _rows(actor, asked, unexplained=False), [_PERSONAL])
DRIFT = Report(_COLUMNS, lambda actor, asked: _rows(actor, asked, unexplained=True), [_PERSONAL])
