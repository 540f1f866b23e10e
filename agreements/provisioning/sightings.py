"""Keeps when each platform was really looked at. A meshgov that is down writes nothing, and so leaves a gap."""

from datetime import datetime

from django.conf import settings

from agreements.provisioning.models import Sighting
from meshgov.core.connections.models import Connection


def note(connection: Connection, now: datetime, error: str = "") -> None:
    # A pass may be slow, or wait for a worker. Only one that is later than this leaves a gap.
    allowed = 2 * settings.MESHGOV_RECONCILE_SECONDS + 60
    last = Sighting.objects.filter(connection_id=connection.id).last()
    first_at = now = max(now, last.last_at) if last else now
    is_alike = last is not None and (last.address, bool(last.error)) == (connection.address, bool(error))
    if last and is_alike and (now - last.last_at).total_seconds() <= last.slack_seconds:
        if last.slack_seconds == allowed:
            Sighting.objects.filter(id=last.id).update(last_at=now, error=error)
            return
        first_at = last.last_at
    Sighting.objects.create(
        connection_id=connection.id,
        address=connection.address,
        first_at=first_at,
        last_at=now,
        slack_seconds=allowed,
        error=error,
    )
