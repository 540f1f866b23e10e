from datetime import datetime, timedelta

from django.conf import settings

from agreements.commands import lifecycle
from agreements.provisioning import reconciler
from meshgov.core import clock
from meshgov.core.actors import SYSTEM
from meshgov.core.connections.models import Connection
from meshgov.core.work import schedule


@schedule.handler("deadline", queue=schedule.DEADLINES)
def apply_deadlines(position: str, now: datetime) -> None:
    lifecycle.apply_deadlines(SYSTEM, int(position))


def _all_anew() -> list[str]:
    reconciler.forget_fingerprints()
    return list(Connection.objects.values_list("id", flat=True))


@schedule.handler("reconcile", queue=schedule.GRANTS, on_start=_all_anew)
def reconcile(connection_id: str, now: datetime) -> datetime | None:
    if not Connection.objects.filter(id=connection_id).exists():
        return None
    interval = timedelta(seconds=settings.MESHGOV_RECONCILE_SECONDS)
    retry_after = reconciler.reconcile(connection_id, now)
    return clock.now() + (interval if retry_after is None else min(interval, retry_after))
