"""What people do to an agreement once it binds: give notice, revoke it, confirm it, delete it."""

from agreements import events, queries, rules
from agreements.commands import lifecycle
from agreements.commands.lifecycle import REASSESS_AFTER, note
from agreements.commands.negotiation import Answer, require_answerable
from agreements.models import Agreement
from meshgov.core import puts
from meshgov.core.errors import Invalid
from meshgov.core.log.commands import Tx, command


@command
def cancel(tx: Tx, agreement_id: str, answer: Answer) -> Agreement:
    agreement = require_answerable(tx, agreement_id, "cancel", answer)
    notice_ends = agreement.deal.terms.notice.after(tx.now)
    ends_at = min(notice_ends, agreement.ends_at or notice_ends)
    _drop_amendments(tx, agreement, "Notice was given on the agreement that it would replace.")
    return lifecycle.advance(tx, note(tx, agreement, events.AccessCanceled, ends_at=ends_at, reason=answer.reason))


@command
def revoke(tx: Tx, agreement_id: str, answer: Answer) -> Agreement:
    return _revoke(tx, require_answerable(tx, agreement_id, "revoke", answer), answer.reason)


def _revoke(tx: Tx, agreement: Agreement, reason: str) -> Agreement:
    _drop_amendments(tx, agreement, "The agreement that it would replace was revoked.")
    return lifecycle.terminate(tx, agreement, "revoked", reason=reason)


def _drop_amendments(tx: Tx, agreement: Agreement, reason: str) -> None:
    # Otherwise an offer that is approved already would let the consumer bring the access back.
    for amendment in queries.amendments(agreement):
        lifecycle.close(tx, amendment, "revoked", reason)


@command
def reassess(tx: Tx, agreement_id: str, answer: Answer) -> Agreement:
    agreement = require_answerable(tx, agreement_id, "reassess", answer)
    today = tx.now.date()
    stated = answer.applied_to(agreement.deal.with_info(next_reassessment_date=None)).info.next_reassessment_date
    if stated and stated <= today:
        raise Invalid("invalid-dates", "The next reassessment must be after today.", field="info.nextReassessmentDate")
    return note(
        tx, agreement, events.AccessReassessed, reassess_on=stated or today + REASSESS_AFTER, reason=answer.reason
    )


@command
def delete(tx: Tx, agreement_id: str) -> Agreement:
    """Withdraws or revokes, with those rights. One that is over may be deleted by whoever had either right."""
    agreement = lifecycle.current(tx, agreement_id)
    if agreement.is_waiting:
        rules.require(tx.actor, agreement, "withdraw")
        agreement = note(tx, agreement, events.AccessWithdrawn)
    elif agreement.is_binding:
        rules.require(tx.actor, agreement, "revoke")
        agreement = _revoke(tx, agreement, "Deleted")
    elif not rules.RULES["withdraw"].allows(tx.actor, agreement):
        rules.require_right(tx.actor, agreement, "revoke")
    puts.forget(events.ACCESS, agreement_id)
    return note(tx, agreement, events.AccessDeleted)
