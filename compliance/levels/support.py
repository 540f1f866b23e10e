"""Tells those who still read a contract that its support is about to end, and that it has."""

from datetime import datetime, timedelta

from django.urls import reverse

from agreements.telling import parties
from compliance.incidents import reach
from compliance.levels import promises
from contracts import queries as registry
from meshgov.core.messages import telling
from meshgov.core.messages.telling import Note
from meshgov.core.words import counted
from meshgov.core.work import schedule

WARN_BEFORE = timedelta(days=30)


@schedule.handler("tell-support", queue=schedule.SLOW)
def tell(promise_id: str, now: datetime) -> datetime | None:
    promise = promises.standing().filter(pk=promise_id).first()
    contract = registry.contracts().filter(id=promise.contract_id).first() if promise else None
    if not (promise and contract and (end := promises.support_ends(promise))):
        return None
    if now < end - WARN_BEFORE:
        return end - WARN_BEFORE
    readers = [a for a in reach.in_force(contract_id=contract.id) if promise.access_id in ("", a.id)]
    if readers := [agreement for agreement in readers if not agreement.ends_at or agreement.ends_at > end]:
        to, has_ended = telling.team(contract.team_id), now >= end
        for agreement in readers:
            to |= parties.consumer(agreement)
        what = f"Support for {contract}" if promise.kind == "endOfSupport" else f"The life of {contract}"
        subject = f"{what} {'ended' if has_ended else 'ends'} on {parties.day(end)}"
        text = f"It is still read under {counted(len(readers), 'agreement')}. Access does not end by itself."
        note = Note(subject, text, reverse("contract", args=[contract.id]), "See the contract")
        telling.tell(to, note, f"support/{contract.id}/{promise.access_id}/{promise.kind}/{end}/{has_ended}")
    return end if now < end else None
