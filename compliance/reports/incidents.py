"""The incidents, with their times to detect and to repair."""

from collections.abc import Callable, Iterator

from compliance.incidents.events import CHECKS, FORCED, UNREACHABLE
from compliance.incidents.models import OPEN, RESOLVED, Incident
from compliance.reports import filters
from compliance.reports.consumers import Consumed
from compliance.reports.report import Asked, Report, parties, seconds_of, time_of
from meshgov.core.actors import Actor
from meshgov.core.connections.models import Connection
from meshgov.core.values import Json

KINDS = {CHECKS: "Failing checks", UNREACHABLE: "Unreachable platform", FORCED: "Forced change"}


def _concerns(party: Actor) -> Callable[[Incident], bool]:
    """Its own contracts, the platforms that hold its tables, and whatever hit one of its agreements."""
    consumed = Consumed(party)
    owned = {id for id, owners in Connection.objects.values_list("id", "owners") if party.teams.keys() & owners}
    return lambda one: (
        party.belongs_to(one.team_id)
        or one.connection_id in owned
        or consumed.any_of(one.ever_affected, one.opened_at, one.resolved_at)
    )


def _rows(actor: Actor, asked: Asked) -> Iterator[Json]:
    tests = [_concerns(party) for party in parties(actor, asked)]
    for incident in Incident.objects.all():
        if all(test(incident) for test in tests):
            yield {
                "id": incident.id,
                "kind": incident.kind,
                "dataContractId": incident.contract_id or None,
                "connection": incident.connection_id or None,
                "teamId": incident.team_id or None,
                "status": incident.status,
                "cause": incident.cause or None,
                "checks": [": ".join(filter(None, (check.place, check.name))) for check in incident.checks],
                "affected": incident.ever_affected,
                "openedAt": time_of(incident.opened_at),
                "acknowledgedAt": time_of(incident.acknowledged_at),
                "resolvedAt": time_of(incident.resolved_at),
                "secondsToDetect": seconds_of(incident.time_to_detect),
                "secondsToRepair": seconds_of(incident.time_to_repair),
            }


def _timed(name: str, column: str, label: str) -> filters.Filter:
    return filters.flag(name, label, "known", "not known", lambda row: row[column] is not None).fixed()


INCIDENTS = Report(
    (
        *("id", "kind", "dataContractId", "connection", "teamId", "status", "cause", "checks", "affected"),
        *("openedAt", "acknowledgedAt", "resolvedAt", "secondsToDetect", "secondsToRepair"),
    ),
    _rows,
    (
        filters.choice("status", "Any status", {OPEN: "Open", RESOLVED: "Resolved"}),
        filters.choice("kind", "Any kind", KINDS),
        *filters.period("openedAt", "Opened from"),
        _timed("hasTimeToDetect", "secondsToDetect", "Time to detect"),
        _timed("hasTimeToRepair", "secondsToRepair", "Time to repair"),
        filters.exactly("dataContractId", "Contract"),
    ),
)
