"""An incident in words, for pages and messages."""

from datetime import timedelta

from compliance.incidents.events import CLOSED, FORCED, GATE, PLATFORM, REPAIRED, UNREACHABLE, UNWATCHED, Failure
from compliance.incidents.models import Incident
from meshgov.core.words import counted

CAUSES = {REPAIRED: "Repaired", CLOSED: "Closed by compliance", UNWATCHED: "No longer checked"}


def title(incident: Incident, contract_name: str) -> str:
    if incident.kind == UNREACHABLE:
        return f"The platform {incident.connection_id} cannot be reached"
    name = contract_name or incident.contract_id
    return f"{name} was changed in an emergency" if incident.kind == FORCED else f"{name} breaks its contract"


def sentence(failure: Failure) -> str:
    if failure.source in (GATE, PLATFORM):
        return f"The reason given: “{failure.reason}”" if failure.type == "emergency" else failure.reason
    reason = failure.reason or f"fails the check “{failure.name}”"
    return f"{failure.place}: {reason}" if failure.place else reason[0].upper() + reason[1:]


def spoken(span: timedelta | float) -> str:
    seconds = abs(span.total_seconds() if isinstance(span, timedelta) else span)
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds), "second")
