"""Stops a pass from taking many grants away at once while their agreements are still in force.

That is seldom meant: it follows from a slip in a connection's owners or principals, or from a renamed schema.
The grants of agreements that have ended are never held back.
"""

from agreements.provisioning import events
from agreements.provisioning.models import Hold
from meshgov.core.connections import queries as connections
from meshgov.core.connections.events import ConnectionDeleted
from meshgov.core.errors import Conflict
from meshgov.core.log.commands import Tx, command
from meshgov.core.log.events import Event, Recorded
from meshgov.core.log.hooks import projects
from meshgov.core.people.models import ADMIN
from meshgov.core.work import schedule

AT_LEAST, SHARE = 3, 0.2


def hold_of(connection_id: str) -> Hold:
    return Hold.objects.filter(connection_id=connection_id).first() or Hold(connection_id=connection_id)


def held_back(connection_id: str, losing: set[str], granted: int) -> set[str]:
    hold = hold_of(connection_id)
    asked = losing.difference(hold.confirmed)
    # Once asked, the question stays open, even if it comes to concern only a few.
    is_open = not asked.isdisjoint(hold.waiting)
    return asked if is_open or (len(asked) >= AT_LEAST and len(asked) > SHARE * granted) else set()


@command
def note_hold(tx: Tx, connection_id: str, waiting: set[str], still_losing: set[str]) -> None:
    hold = hold_of(connection_id)
    waiting = waiting.difference(hold.confirmed)
    if waiting and waiting != set(hold.waiting):
        tx.record(events.RemovalsHeld(id=connection_id, access_ids=sorted(waiting)))
    elif not waiting and (hold.waiting or (hold.confirmed and still_losing.isdisjoint(hold.confirmed))):
        tx.record(events.RemovalsSettled(id=connection_id))


@command
def confirm(tx: Tx, connection_id: str, access_ids: list[str]) -> None:
    """The ids are those that the administrator was shown, so that nobody confirms more than they saw."""
    tx.actor.require_role(ADMIN, to="confirm removals")
    waiting = hold_of(connections.connection(connection_id).id).waiting
    if not waiting:
        raise Conflict("nothing-held", f"No removal on {connection_id} waits to be confirmed.")
    if set(access_ids) != set(waiting):
        raise Conflict("stale-revision", "Other grants wait to be removed than those that you saw. Look again.")
    tx.record(events.RemovalsConfirmed(id=connection_id, access_ids=waiting))
    schedule.now("reconcile", connection_id)


@projects(events.AboutRemovals)
def save_hold(recorded: Recorded[events.AboutRemovals]) -> None:
    hold, ids = hold_of(recorded.event.id), recorded.event.access_ids
    if isinstance(recorded.event, events.RemovalsHeld):
        hold.position, hold.waiting = hold.position if hold.waiting else recorded.position, ids
    else:
        hold.waiting, hold.confirmed = [], [*hold.confirmed, *ids]
    hold.save()


@projects(events.RemovalsSettled, ConnectionDeleted)
def drop_hold(recorded: Recorded[Event]) -> None:
    Hold.objects.filter(connection_id=recorded.event.id).delete()
