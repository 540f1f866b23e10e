"""Teams, products, contracts and connections as the log had them at one position. Projections forget the deleted."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import Max, QuerySet

from compliance.monitors.targets import located
from contracts import events
from contracts.classifications import marks_of
from contracts.spec import model as spec
from contracts.spec.classification import PUBLIC, above, highest
from contracts.spec.repairs.standard import API_VERSION
from meshgov.core.connections.events import ConnectionCreated, ConnectionDeleted, ConnectionSaved, ConnectionUpdated
from meshgov.core.connections.models import Connection
from meshgov.core.log import queries as log
from meshgov.core.log.events import Event
from meshgov.core.log.models import Entry
from meshgov.core.teams.events import TeamCreated, TeamDeleted, TeamSaved, TeamUpdated

_TEAMS = (TeamCreated, TeamUpdated, TeamDeleted)
_PRODUCTS = (events.DataProductCreated, events.DataProductUpdated, events.DataProductDeleted)
_CONTRACTS = (events.DataContractCreated, events.DataContractUpdated, events.DataContractDeleted)
_CONNECTIONS = (ConnectionCreated, ConnectionUpdated, ConnectionDeleted)
_MARKS = (events.ColumnsClassified, events.ColumnsDeclassified)
# Classifications by the name of the column, and then by its place and table.
_Held = dict[str, dict[tuple[str, str], str]]


@dataclass(frozen=True)
class Offered:
    """The live version of a contract."""

    name: str
    team_id: str
    spec: spec.Contract
    # The highest classification that counts for any of its columns, if it has some.
    level: str | None


@dataclass(frozen=True)
class Registry:
    teams: dict[str, str] = field(default_factory=dict)
    products: dict[str, events.ProductSaved] = field(default_factory=dict)
    contracts: dict[str, Offered] = field(default_factory=dict)
    # Not saved, and with no more than says what they cover.
    connections: dict[str, Connection] = field(default_factory=dict)

    def watched_through(self, connection_id: str) -> list[str]:
        """The contracts with a server whose tables that connection assigns to their team."""
        connection = self.connections.get(connection_id)
        return [
            id
            for id, contract in self.contracts.items()
            if connection
            and contract.spec.tables
            and any(
                all(connection.assigns(contract.team_id, *located(server, table)) for table in contract.spec.tables)
                for server in contract.spec.servers
                if server.address == connection.address
            )
        ]


def at(position: int) -> Registry:
    kinds = (*_TEAMS, *_PRODUCTS, *_CONTRACTS, *_MARKS, *_CONNECTIONS)
    last = _entries(position, *kinds).values_list("position", "hash").last()
    return _replayed(*last) if last else Registry()


# The hash stands for the whole log up to there, so an entry can never be stale, not even after a restore.
@functools.lru_cache(maxsize=4)
def _replayed(position: int, _hash: str) -> Registry:
    held: _Held = {}
    for marked in _read(_entries(position, *_MARKS)):
        assert isinstance(marked, events.ColumnsMarked)
        for mark in marked.marks:
            held.setdefault(mark.column, {})[mark.place, mark.table] = mark.classification
    peaks = {column: highest(set(places.values())) for column, places in held.items()}
    return Registry(
        teams={team.id: team.name for team in _latest(position, *_TEAMS) if isinstance(team, TeamSaved)},
        products={one.id: one for one in _latest(position, *_PRODUCTS) if isinstance(one, events.ProductSaved)},
        contracts={saved.id: _offered(saved, held, peaks) for saved in _live_versions(position)},
        connections={
            one.id: Connection(address=one.location.address, platform=one.location.platform, owners=one.owners)
            for one in _latest(position, *_CONNECTIONS)
            if isinstance(one, ConnectionSaved)
        },
    )


def _entries(position: int, *kinds: type[Event]) -> QuerySet[Entry]:
    return Entry.objects.filter(position__lte=position, name__in=[kind.__name__ for kind in kinds])


def _read(entries: QuerySet[Entry]) -> Iterator[Event]:
    return (recorded.event for recorded in log.events(entries))


def _latest(position: int, *kinds: type[Event]) -> Iterator[Event]:
    last = _entries(position, *kinds).order_by().values("subject").annotate(last=Max("position")).values("last")
    return _read(Entry.objects.filter(position__in=last))


def _is_draft(event: Event) -> bool:
    return isinstance(event, events.ContractSaved) and event.status == spec.DRAFT


def _live_versions(position: int) -> list[events.ContractSaved]:
    last = {event.id: event for event in _latest(position, *_CONTRACTS)}
    # A draft leaves the live version as it is, so only those contracts need their earlier events read.
    drafted = [id for id, event in last.items() if _is_draft(event)]
    last |= {e.id: e for e in _read(_entries(position, *_CONTRACTS).filter(subject__in=drafted)) if not _is_draft(e)}
    saved = (event for event in last.values() if isinstance(event, events.ContractSaved))
    return [event for event in saved if event.status in (spec.ACTIVE, spec.DEPRECATED)]


def _offered(saved: events.ContractSaved, held: _Held, peaks: dict[str, str]) -> Offered:
    contract = spec.Contract(saved.odcs or saved.document | {"apiVersion": API_VERSION})
    level = highest(found.column.level for found in contract.columns)
    for found in contract.columns:
        # Working out a column's places is slow, and of use only if some column of its name is held higher.
        if above(peaks.get(found.column.physical, PUBLIC), level):
            places = held[found.column.physical]
            level = highest([level, *(places.get((m.place, m.table), PUBLIC) for m in marks_of(contract, found))])
    return Offered(contract.name or saved.id, saved.team_id, contract, level if contract.columns else None)
