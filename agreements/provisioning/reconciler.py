"""Observes a platform, compares it with the agreements in force now, applies the difference, and observes again."""

from contextlib import AbstractContextManager
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, F, Max, Q

from agreements.commands import lifecycle, progress
from agreements.commands.progress import Outcome
from agreements.models import BINDING, UNREMOVED, Agreement
from agreements.provisioning import brake, record, sightings
from agreements.provisioning.comparison import Comparison, outcome
from agreements.provisioning.leftovers import OldGrant
from agreements.provisioning.models import Leftover, Pass
from agreements.provisioning.platform import OURS, Observation, Session, platform_of
from meshgov.core import clock, names
from meshgov.core.actors import SYSTEM
from meshgov.core.connections import queries as connections
from meshgov.core.connections.models import Connection
from meshgov.core.errors import Unavailable
from meshgov.core.log.events import digest
from meshgov.core.log.models import Entry

RETRY_AFTER = timedelta(seconds=15)
_OURS = ~Q(principal="") & ((Q(active=True) & Q(inherited=False)) | (Q(active=False) & UNREMOVED))
UNMET = _OURS & ~Q(active=True, provisioning_status="provisioned")


def signed_in(connection: Connection, *, read_only: bool) -> AbstractContextManager[Session]:
    at = connection.location
    return platform_of(at).connect(at, connections.password(connection), read_only=read_only)


def reconcile(connection_id: str, now: datetime) -> timedelta | None:
    """One pass. Returns how soon to try again, if that is sooner than usual."""
    ticket = Pass.objects.get_or_create(connection_id=connection_id)[0].asked
    connection = connections.connection(connection_id)
    # Whatever has run out ends first, even if its own worker is behind.
    overdue = Agreement.objects.filter(address=connection.address, state__in=BINDING, ends_at__lte=now)
    for position in overdue.values_list("position", flat=True):
        lifecycle.apply_deadlines(SYSTEM, position)
    last = Pass.objects.filter(connection_id=connection_id)
    try:
        with signed_in(connection, read_only=not connection.enforces) as session:
            before = _fingerprint(connection, session)
            if before and last.filter(fingerprint=before).update(answered=ticket, finished_at=now, observed_at=now):
                sightings.note(connection, now)
                return None
            last.update(fingerprint="")
            comparison = Comparison(connection, session)
            # Connecting can be slow, and an agreement approved after a switch to observe must not be granted.
            if not connections.is_current(connection):
                return timedelta(0)
            waiting = brake.held_back(connection.id, comparison.losing(), len(comparison.granting))
            outcomes = comparison.run(waiting)
    except Unavailable as error:
        sightings.note(connection, clock.now(), error.detail)
        # A grant that was proved stays proved: the outage shows on the connection.
        if not _record([outcome(connection, a, failed=error.detail) for a in unmet(connection)]):
            return timedelta(0)
        last.update(answered=ticket, finished_at=clock.now(), error=error.detail, fingerprint="")
        return RETRY_AFTER
    # These come before the outcomes, so that whoever waits for a status finds the rest in place.
    if waiting or brake.hold_of(connection.id).position:
        brake.note_hold(SYSTEM, connection.id, waiting, comparison.losing())
    _keep_old_grants(connection, comparison.old_grants())
    record.note_readers(connection, comparison.seen)
    sightings.note(connection, clock.now())
    if not _record(outcomes):
        return timedelta(0)
    # Whatever this pass recorded is itself a change, so only a pass that had no news lets the next one end early.
    is_settled = not (comparison.ran or comparison.asked_for_sessions)
    seen = {"principals": _principals(connection, comparison.seen), "observed_at": clock.now(), "error": ""}
    last.update(answered=ticket, finished_at=clock.now(), fingerprint=before if is_settled else "", **seen)
    return RETRY_AFTER if comparison.errors else None


def _fingerprint(connection: Connection, session: Session) -> str:
    """Of all that a pass depends on. Most passes find it as it was, and need to load nothing."""
    if not (theirs := session.fingerprint()):
        return ""
    agreements = Agreement.objects.filter(address=connection.address).aggregate(Max("last_position"), Count("pk"))
    ours = Entry.objects.filter(resource="connection", subject=connection.id).aggregate(Max("position"))
    return digest(f"{theirs} {agreements} {ours}")


def forget_fingerprints() -> None:
    """When a process starts, since another version of meshgov may judge the same facts differently."""
    Pass.objects.update(fingerprint="")


def _record(outcomes: list[Outcome]) -> bool:
    """False if an agreement has changed meanwhile, so that the platform must be looked at again."""
    news = [found for found in outcomes if found.repairs or found.is_news_for(found.agreement)]
    # In batches, so that a first pass over thousands of agreements does not hold the log's lock for long.
    current = [progress.observed(SYSTEM, news[start : start + 50]) for start in range(0, len(news), 50)]
    return all(current)


@transaction.atomic
def _keep_old_grants(connection: Connection, found: dict[int, list[OldGrant]]) -> None:
    stored = Leftover.objects.filter(connection_id=connection.id)
    known = dict(stored.values_list("agreement_position", "grants"))
    stored.filter(agreement_position__in=[key for key in known if known[key] != found.get(key)]).delete()
    Leftover.objects.bulk_create(
        Leftover(key, connection.id, found[key]) for key in found if found[key] != known.get(key)
    )


def unmet(connection: Connection) -> list[Agreement]:
    return list(Agreement.objects.filter(UNMET, address=connection.address))


def ask_for_pass(connection_id: str) -> int:
    """A ticket: once `Pass.answered` has reached it, a pass that began after this call has ended."""
    Pass.objects.get_or_create(connection_id=connection_id)
    Pass.objects.filter(connection_id=connection_id).update(asked=F("asked") + 1)
    return Pass.objects.get(connection_id=connection_id).asked


def _principals(connection: Connection, seen: Observation) -> dict[str, list[str]]:
    patterns = connection.principal_patterns
    theirs = (role for role in sorted(seen.roles()) if role in patterns or not role.startswith((OURS, "pg_")))
    return {role: seen.logins_of(role) for role in theirs if any(names.fits(role, pattern) for pattern in patterns)}
