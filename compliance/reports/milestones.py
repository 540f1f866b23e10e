"""When each agreement was approved, granted and removed. The log has the first grant; the record only the latest."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from agreements import events
from agreements.models import Agreement
from meshgov.core.log import queries as log
from meshgov.core.log.models import Entry

_KINDS = (events.AccessApproved, events.AccessProvisioned, events.AccessDeprovisioned)


@dataclass
class Milestones:
    approved: datetime | None = None
    granted: datetime | None = None
    removed: datetime | None = None


def milestones(agreements: QuerySet[Agreement]) -> dict[tuple[str, int], Milestones]:
    """By id and generation. An agreement that reached none has empty ones."""
    found = defaultdict[tuple[str, int], Milestones](Milestones)
    names = [kind.__name__ for kind in _KINDS]
    entries = Entry.objects.filter(resource=events.ACCESS, subject__in=agreements.values("id"), name__in=names)
    for recorded in log.events(entries):
        event = recorded.event
        assert isinstance(event, events.AccessEvent)
        times = found[event.id, event.generation]
        if isinstance(event, events.AccessApproved):
            times.approved = recorded.time
        elif isinstance(event, events.AccessProvisioned):
            times.granted, times.removed = times.granted or recorded.time, None
        else:
            times.removed = times.removed or recorded.time
    return found
