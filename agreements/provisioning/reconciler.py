"""Observes a platform, compares it with the agreements in force now, applies the difference, and observes again."""

from datetime import datetime, timedelta

from django.db.models import F, Q

from agreements.commands import lifecycle, progress
from agreements.models import BINDING, UNREMOVED, Agreement, Pass
from agreements.provisioning.comparison import Comparison, outcome
from agreements.provisioning.platform import Observation, platform_of
from meshgov.core import clock, names
from meshgov.core.actors import SYSTEM
from meshgov.core.connections import queries as connections
from meshgov.core.connections.models import Connection
from meshgov.core.errors import Unavailable

RETRY_AFTER = timedelta(seconds=15)
_OURS = ~Q(principal="") & ((Q(active=True) & Q(inherited=False)) | (Q(active=False) & UNREMOVED))
UNMET = _OURS & ~Q(active=True, provisioning_status="provisioned")


def reconcile(connection_id: str, now: datetime) -> timedelta | None:
    """One pass. Returns how soon to try again, if that is sooner than usual."""
    ticket = Pass.objects.get_or_create(connection_id=connection_id)[0].asked
    connection = connections.connection(connection_id)
    # Whatever has run out ends first, even if its own worker is behind.
    overdue = Agreement.objects.filter(address=connection.address, state__in=BINDING, ends_at__lte=now)
    for position in overdue.values_list("position", flat=True):
        lifecycle.apply_deadlines(SYSTEM, position)
    facts: dict[str, object]
    try:
        with platform_of(connection).connect(connection, connections.password(connection)) as session:
            comparison = Comparison(connection, session)
            # Connecting can be slow, and an agreement approved after a switch to observe must not be granted.
            if not connections.is_current(connection):
                return timedelta(0)
            outcomes, troubled = comparison.run(), bool(comparison.errors)
        facts = {"error": "", "principals": _principals(connection, comparison.seen), "observed_at": clock.now()}
    except Unavailable as error:
        # A grant that was proved stays proved: the outage shows on the connection.
        outcomes = [outcome(connection, a, failed=error.detail) for a in unmet(connection)]
        facts, troubled = {"error": error.detail}, True
    news = [found for found in outcomes if found.repairs or found.is_news_for(found.agreement)]
    # In batches, so that a first pass over thousands of agreements does not hold the log's lock for long.
    current = [progress.observed(SYSTEM, news[start : start + 50]) for start in range(0, len(news), 50)]
    if not all(current):
        return timedelta(0)
    Pass.objects.filter(connection_id=connection_id).update(answered=ticket, finished_at=clock.now(), **facts)
    return RETRY_AFTER if troubled else None


def unmet(connection: Connection) -> list[Agreement]:
    return list(Agreement.objects.filter(UNMET, address=connection.address))


def ask_for_pass(connection_id: str) -> int:
    """A ticket: once `Pass.answered` has reached it, a pass that began after this call has ended."""
    Pass.objects.get_or_create(connection_id=connection_id)
    Pass.objects.filter(connection_id=connection_id).update(asked=F("asked") + 1)
    return Pass.objects.get(connection_id=connection_id).asked


def _principals(connection: Connection, seen: Observation) -> dict[str, list[str]]:
    patterns = connection.principal_patterns
    theirs = (role for role in sorted(seen.roles()) if role in patterns or not role.startswith(("meshgov_", "pg_")))
    return {role: seen.logins_of(role) for role in theirs if any(names.fits(role, pattern) for pattern in patterns)}
