"""The measurements that say when meshgov looked."""

from collections import defaultdict
from datetime import datetime

from django.db.models import Q

from agreements.provisioning.models import Sighting
from compliance.auditor.past.gaps import Passes, Watched
from compliance.auditor.past.times import Stretch
from compliance.levels.models import Promise, Span
from compliance.monitors import timing
from compliance.monitors.planning import KEEP
from meshgov.core.log.models import Entry


def passes(**where: object) -> list[Passes]:
    rows = Sighting.objects.filter(**where).values()
    return [Passes.model_validate(row | {"connection": row["connection_id"]}) for row in rows]


def watched(period: Stretch, now: datetime) -> list[Watched]:
    return _forgotten(period, now - KEEP) + _kept(period)


def _forgotten(period: Stretch, until: datetime) -> list[Watched]:
    """Old promises are deleted with their spans, and that must not pass for a time with no gaps."""
    began = Entry.objects.filter(resource="datacontract").values_list("time", flat=True).first()
    if began is None or max(began, period.start) >= until:
        return []
    why = f"what the monitors measured is kept for {KEEP.days} days"
    times = {"began_at": began, "ended_at": until, "slack_seconds": 0, "known": []}
    return [Watched.model_validate(times | {"data_contract_id": "every contract", "server": "", "promise": why})]


def _kept(period: Stretch) -> list[Watched]:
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
            slack_seconds=timing.patience().total_seconds(),
            known=known[promise.id],
        )
        for promise in promises.defer("memory")
    ]


def _words(promise: Promise) -> str:
    element = f" of {promise.element}" if promise.element else ""
    return f"{promise.kind}{element}{f' for agreement {promise.access_id}' if promise.access_id else ''}"
