from compliance.incidents import events
from compliance.incidents.models import Incident
from contracts.events import DataContractUpdated
from contracts.models import Contract
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import projects


@projects(events.IncidentOpened)
def open_incident(recorded: Recorded[events.IncidentOpened]) -> None:
    opened = recorded.event
    Incident.objects.create(
        id=opened.id,
        position=recorded.position,
        kind=opened.kind,
        contract_id=opened.data_contract_id or "",
        connection_id=opened.connection or "",
        team_id=opened.team_id or "",
        checks=opened.checks,
        affected=opened.affected,
        ever_affected=opened.affected,
        began_at=opened.began_at,
        opened_at=recorded.time,
    )


@projects(events.IncidentChanged)
def change_incident(recorded: Recorded[events.IncidentChanged]) -> None:
    incident, changed = Incident.objects.get(id=recorded.event.id), recorded.event
    incident.checks, incident.affected = changed.checks, changed.affected
    incident.ever_affected = list(dict.fromkeys([*incident.ever_affected, *changed.affected]))
    incident.save()


@projects(events.IncidentAcknowledged)
def acknowledge_incident(recorded: Recorded[events.IncidentAcknowledged]) -> None:
    Incident.objects.filter(id=recorded.event.id).update(acknowledged_at=recorded.time, acknowledged_by=recorded.actor)


@projects(events.IncidentResolved)
def resolve_incident(recorded: Recorded[events.IncidentResolved]) -> None:
    Incident.objects.filter(id=recorded.event.id).update(resolved_at=recorded.time, cause=recorded.event.cause)


@projects(DataContractUpdated)
def follow_handover(recorded: Recorded[DataContractUpdated]) -> None:
    owner = Contract.objects.filter(id=recorded.event.id).values("team_id")
    Incident.objects.filter(contract_id=recorded.event.id, resolved_at=None).update(team_id=owner)
