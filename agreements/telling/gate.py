"""Tells consumers of a change that will break them, and the provider how they stand."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.urls import reverse
from django.utils.http import urlencode

from agreements.gate import events, impact
from agreements.gate.impact import Hit
from agreements.gate.models import OBJECTED, OPEN, PUBLISHED, Override, Proposal
from agreements.naming import named
from agreements.telling import parties
from agreements.telling.parties import day, paragraphs, said
from contracts.events import Finding
from contracts.models import Contract
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Event, Recorded
from meshgov.core.log.hooks import follows
from meshgov.core.messages import telling
from meshgov.core.messages.telling import Audience, Note
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.words import counted, listed
from meshgov.core.work import schedule

REMIND_BEFORE = timedelta(days=7)


def _changes(findings: list[Finding]) -> str:
    lines = list(dict.fromkeys(finding.message for finding in findings))
    return "\n".join([*lines[:8], *[f"And {len(lines) - 8} more."] * (len(lines) > 8)])


@follows(Event)
def look_again(tx: Tx, recorded: Recorded[Event]) -> None:
    if recorded.event.resource == events.PROPOSAL:
        schedule.now("tell-proposal", recorded.event.id)


@schedule.handler("tell-proposal", queue=schedule.SLOW)
def tell(proposal_id: str, now: datetime) -> datetime | None:
    proposal = Proposal.objects.defer("candidate").get(id=proposal_id)
    contract = Contract.objects.filter(id=proposal.contract_id).first()
    title = f"Version {proposal.version} of {contract or proposal.contract_id}"
    hits = [hit for hit in impact.announced(proposal) if hit.findings and not hit.agreement.is_waiting]
    # A consumer with several agreements hears once.
    by_consumer: defaultdict[str, list[Hit]] = defaultdict(list)
    for hit in hits:
        by_consumer[hit.agreement.consumer_user or hit.agreement.consumer_team].append(hit)
    times = [due for group in by_consumer.values() for due in _tell_consumer(proposal, title, group, now)]
    if proposal.state == OPEN and contract:
        _tell_provider(proposal, title, hits, telling.team(contract.team_id), now)
        times += [hit.clears_at for hit in hits if hit.clears_at and hit.clears_at > now]
    return min(times, default=None)


def _say(proposal: Proposal, to: Audience, subject: str, text: str, action: str, *things: str) -> None:
    note = Note(subject, text, reverse("proposal", args=[proposal.id]), action)
    telling.tell(to, note, *(f"proposal/{proposal.position}/{thing}" for thing in things))


def _tell_consumer(proposal: Proposal, title: str, hits: list[Hit], now: datetime) -> Iterator[datetime]:
    to, who = Audience(), named([hits[0].agreement])[0].consumer
    for hit in hits:
        to |= parties.consumer(hit.agreement)
    changes = _changes([finding for hit in hits for finding in hit.findings])
    if proposal.state != OPEN:
        if any(hit.agreement.is_binding or hit.agreement.end_cause == "contract-changed" for hit in hits):
            text = changes if proposal.state == PUBLISHED else paragraphs("The change is off.", proposal.closing_reason)
            keys = [f"{hit.agreement.position}/closed" for hit in hits]
            _say(proposal, to, f"{title} was {proposal.state}", text, "See the proposal", *keys)
        return
    if not (waiting := [hit for hit in hits if not hit.is_cleared(now)]):
        return
    end = min(hit.clears_at or now for hit in waiting)
    text = paragraphs(changes, said(proposal.created_by, proposal.reason), f"Your notice ends on {day(end)}.")
    keys = [f"{hit.agreement.position}/{finding.id}" for hit in waiting for finding in hit.findings]
    reminder = [f"{hit.agreement.position}/{end}" for hit in waiting if now >= end - REMIND_BEFORE]
    if not all(telling.told_at(f"proposal/{proposal.position}/{key}") for key in keys):
        _say(proposal, to, f"{title} will break {who}", text, "Accept or object", *keys, *reminder)
    elif reminder:
        _say(proposal, to, f"Reminder: {title} will break {who}", text, "See what to change", *reminder)
    yield from [] if reminder else [end - REMIND_BEFORE]


def _tell_provider(proposal: Proposal, title: str, hits: list[Hit], to: Audience, now: datetime) -> None:
    for hit, row in zip(hits, named(hit.agreement for hit in hits), strict=True):
        if (notice := hit.notice) and notice.answer == OBJECTED:
            text = paragraphs(said(notice.answered_by, notice.reason), "An objection does not stop the notice.")
            thing = f"objection/{notice.answered_by}/{notice.answered_at}"
            _say(proposal, to.without(notice.answered_by), f"{row.consumer} objects to {title}", text, "Read it", thing)
    if hits and all(hit.is_cleared(now) for hit in hits):
        text = "Every consumer that it breaks has agreed, or has had their notice."
        _say(proposal, to, f"{title} can be published", text, "Publish it", f"clear/{proposal.revision}")


@follows(events.GateOverridden)
def tell_of_emergency(tx: Tx, recorded: Recorded[events.GateOverridden]) -> None:
    event = recorded.event
    broken = list(Override.objects.filter(position=recorded.position).select_related("agreement"))
    to = telling.with_role(COMPLIANCE)
    for override in broken:
        to |= parties.consumer(override.agreement)
    whom = listed(dict.fromkeys(row.consumer for row in named(override.agreement for override in broken)))
    text = paragraphs(
        said(recorded.actor, event.reason),
        f"It broke {counted(len(broken), 'agreement')} without notice, of {whom}." if broken else "",
        _changes([finding for override in broken for finding in override.findings]),
    )
    page = f"{reverse('compare', args=[event.id])}?{urlencode({'from': event.base_version, 'to': event.version})}"
    subject = f"Version {event.version} of {Contract.objects.get(id=event.id)} was published in an emergency"
    telling.tell(to.without(recorded.actor), Note(subject, text, page, "See what changed", is_urgent=True))
