"""The measurements that say when meshgov looked."""

from collections import defaultdict
from datetime import datetime

from django.conf import settings
from django.db.models import Q

from agreements.provisioning.models import Sighting
from agreements.provisioning.sightings import slack
from compliance.auditor.past.gaps import Passes, Watched
from compliance.auditor.past.times import Stretch
from compliance.levels.models import Promise, Span


def passes(**where: object) -> list[Passes]:
    rows = Sighting.objects.filter(**where).values()
    return [Passes.model_validate(row | {"connection": row["connection_id"]}) for row in rows]


def watched(period: Stretch) -> list[Watched]:
    promises = Promise.objects.filter(Q(ended_at=None) | Q(ended_at__gt=period.start), began_at__lt=period.end)
    known = defaultdict[int, list[tuple[datetime, datetime]]](list)
    # Also those after the period, which tell a gap at its end from the wait for the next look.
    spans = Span.objects.filter(promise__in=promises, end__gte=period.start).order_by("start")
    for promise_id, start, end in spans.values_list("promise_id", "start", "end"):
        times = known[promise_id]
        if times and start <= times[-1][1]:
            times[-1] = times[-1][0], max(end, times[-1][1])
        elif not times or times[-1][1] < period.end:
            times.append((start, end))
    return [
        Watched(
            data_contract_id=promise.contract_id,
            server=promise.server,
            promise=_words(promise),
            began_at=promise.began_at,
            ended_at=promise.ended_at,
            slack_seconds=slack(settings.MESHGOV_MONITOR_SECONDS),
            known=known[promise.id],
        )
        for promise in promises.defer("memory")
    ]


def _words(promise: Promise) -> str:
    element = f" of {promise.element}" if promise.element else ""
    return f"{promise.kind}{element}{f' for agreement {promise.access_id}' if promise.access_id else ''}"
