"""Whose agreement an id meant at some time. The id of a deleted one may be taken again, by anybody."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db.models import OuterRef, Subquery

from agreements.models import Agreement
from agreements.queries import consumed_by
from meshgov.core.actors import Actor


class Consumed:
    def __init__(self, party: Actor) -> None:
        later = Agreement.objects.filter(id=OuterRef("id"), generation=OuterRef("generation") + 1)
        own = Agreement.objects.filter(consumed_by(party)).annotate(until=Subquery(later.values("created_at")))
        self._times = defaultdict[str, list[tuple[datetime, datetime | None]]](list)
        for id, since, until in own.values_list("id", "created_at", "until"):
            self._times[id].append((since, until))

    def any_of(self, ids: Iterable[str], start: datetime, end: datetime | None) -> bool:
        """At some time from `start` to `end`, which is None for what goes on."""
        times = (time for id in ids for time in self._times.get(id, ()))
        return any((end is None or since <= end) and (until is None or start < until) for since, until in times)
