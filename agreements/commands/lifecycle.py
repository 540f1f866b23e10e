"""The steps that follow from a decision or from time: settling, coming into force, and ending."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from dateutil.relativedelta import relativedelta

from agreements import approvals, assessment, events, queries
from agreements.commands.submissions import AccessSubmission
from agreements.models import REQUESTED, Agreement
from agreements.terms import PROVIDER
from meshgov.core.actors import SYSTEM, Actor
from meshgov.core.connections.models import Connection
from meshgov.core.connections.queries import covering
from meshgov.core.errors import Conflict
from meshgov.core.log.commands import Tx, command
from meshgov.core.work import schedule

REASSESS_AFTER = relativedelta(years=1)


def note(
    tx: Tx, agreement: Agreement, kind: type[events.AccessEvent], by: Actor | None = None, **facts: Any
) -> Agreement:
    """Records an event, and returns the agreement as it is afterwards."""
    tx.record(kind(id=agreement.id, generation=agreement.generation, **facts), by=by)
    return reread(agreement)


def reread(agreement: Agreement) -> Agreement:
    # Not `refresh_from_db`: django-fsm lifts the field's protection during it, for all threads at once.
    return Agreement.objects.get(position=agreement.position)


def current(tx: Tx, agreement_id: str) -> Agreement:
    """With any deadline applied that has passed, so that no decision depends on how quick the workers are."""
    return advance(tx, queries.agreement(agreement_id))


def provisioner_of(agreement: Agreement) -> Connection | None:
    """The connection through which meshgov itself provisions or observes this agreement."""
    return covering(agreement.address) if agreement.principal else None


def settle(tx: Tx, agreement: Agreement, *, new_terms: bool = False, policed: bool = False) -> Agreement:
    """Approves a request that has all its approvals. New terms first get the port's automatic one, if it applies.

    Unless the caller has `policed` it, this follows from somebody else's command, which a policy must not fail.
    """
    if agreement.state != REQUESTED:
        return agreement
    today = tx.now.date()
    is_automatic = new_terms and PROVIDER in approvals.outstanding(agreement) and _approves_itself(agreement, today)
    if not policed and (is_automatic or not approvals.outstanding(agreement)):
        blocking = [breach for breach in AccessSubmission.of(agreement).breaches() if breach.blocks]
        if blocking and not is_automatic:
            # Nobody is left who could approve it later, so it would wait for ever.
            return note(tx, agreement, events.AccessRejected, SYSTEM, reason=" ".join(map(str, blocking)))
        is_automatic &= not blocking
    if is_automatic:
        agreement = note(
            tx, agreement, events.AccessApprovalGiven, SYSTEM, revision=agreement.revision, capacities=[PROVIDER]
        )
    if approvals.outstanding(agreement) or (agreement.deal.info.end_date or today) < today:
        return agreement
    return agree(tx, agreement, events.AccessApproved, today + REASSESS_AFTER)


def _approves_itself(agreement: Agreement, today: date) -> bool:
    old = queries.replaced(agreement)
    try:
        return assessment.approves_itself(
            agreement.deal, agreement.basis, today + REASSESS_AFTER, old.deal if old else None
        )
    except Conflict:
        # The port is not on offer at the moment, which leaves the decision to people.
        return False


def agree(tx: Tx, agreement: Agreement, kind: type[events.Agreed], usual_reassessment: date) -> Agreement:
    info = agreement.deal.info
    # 31 December 9999 is a common way to say never, and has no next day.
    ends_at = _midnight(info.end_date + timedelta(days=1)) if info.end_date and info.end_date < date.max else None
    agreement = note(
        tx,
        agreement,
        kind,
        revision=agreement.revision,
        starts_at=max(tx.now, _midnight(info.start_date or date.min)),
        ends_at=ends_at,
        reassess_on=info.next_reassessment_date or usual_reassessment,
        ceiling=agreement.basis.level,
    )
    return advance(tx, agreement)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def advance(tx: Tx, agreement: Agreement) -> Agreement:
    """Applies the deadlines that have passed, and schedules the next."""
    if agreement.is_binding and agreement.ends_at and agreement.ends_at <= tx.now:
        return _run_out(tx, agreement)
    if agreement.is_binding and not agreement.active and agreement.starts_at and agreement.starts_at <= tx.now:
        agreement = activate(tx, agreement)
    if due := agreement.next_deadline:
        schedule.at(due, "deadline", str(agreement.position))
    return agreement


def _run_out(tx: Tx, agreement: Agreement) -> Agreement:
    # A replacement that starts at the same midnight goes first, so that there is no gap.
    for successor in queries.amendments(agreement):
        advance(tx, successor)
    agreement = reread(agreement)
    if not agreement.is_binding:
        return agreement
    return terminate(tx, agreement, "notice" if agreement.state == "terminating" else "end-date", by=SYSTEM)


@command
def apply_deadlines(tx: Tx, position: int) -> None:
    if agreement := Agreement.objects.filter(position=position).first():
        advance(tx, agreement)


def activate(tx: Tx, agreement: Agreement) -> Agreement:
    old = queries.replaced(agreement)
    old = old if old and old.is_binding else None
    agreement = _switch(tx, agreement, events.AccessActivated, events.AccessProvisioningStarted, leaving=old)
    if old:
        terminate(tx, old, "replaced", by=SYSTEM, replaced_by=agreement.id)
    return agreement


def terminate(tx: Tx, agreement: Agreement, cause: str, by: Actor | None = None, **facts: Any) -> Agreement:
    agreement = note(tx, agreement, events.AccessTerminated, by, cause=cause, **facts)
    if agreement.active:
        agreement = _switch(tx, agreement, events.AccessDeactivated, events.AccessDeprovisioningStarted)
    return agreement


def close(tx: Tx, agreement: Agreement, cause: str, reason: str) -> None:
    """Ends a live agreement in whatever state, since what it rests on is gone."""
    if agreement.is_waiting:
        note(tx, agreement, events.AccessRejected, SYSTEM, reason=reason)
    elif agreement.is_binding:
        terminate(tx, agreement, cause, by=SYSTEM, reason=reason)


def _switch(
    tx: Tx,
    agreement: Agreement,
    kind: type[events.Switched],
    start: type[events.Progress],
    leaving: Agreement | None = None,
) -> Agreement:
    same_reader = {"principal": agreement.principal}
    if not agreement.principal:
        same_reader |= {"consumer_team": agreement.consumer_team, "consumer_user": agreement.consumer_user}
    others = Agreement.objects.filter(
        active=True, address=agreement.address, product_id=agreement.product_id, port=agreement.port, **same_reader
    )
    in_force = [other for other in others if other not in (agreement, leaving)]
    in_force += [agreement] if kind is events.AccessActivated else []
    readable = {reading.path: reading for other in in_force for reading in other.basis.readings}
    named = readable | {reading.path: reading for reading in agreement.basis.readings}
    agreement = note(
        tx,
        agreement,
        kind,
        SYSTEM,
        team_id=agreement.provider_team,
        data_product_id=agreement.product_id,
        output_port_id=agreement.port,
        principal=agreement.principal or None,
        server=agreement.basis.server if agreement.basis.server["type"] else None,
        columns=agreement.basis.paths,
        readable=list(readable),
        physical={path: {"schema": r.schema_name, "table": r.table, "column": r.column} for path, r in named.items()},
    )
    if connection := provisioner_of(agreement):
        agreement = note(
            tx, agreement, start, SYSTEM, status=start.becomes, platform=connection.platform, executor="meshgov"
        )
        schedule.now("reconcile", connection.id)
    return agreement
