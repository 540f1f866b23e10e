"""Tells people how an agreement stands.

It looks at the state and not at each event, so that a request which was approved at once asks nobody to decide.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta

from django.conf import settings
from django.urls import reverse

from agreements import approvals, events, queries, representation
from agreements.models import APPROVED, COUNTERED, REJECTED, REQUESTED, TERMINATED, TERMINATING, Agreement
from agreements.naming import named
from agreements.provisioning.models import Hold
from agreements.review.service import is_plain_take_over
from agreements.telling import parties
from agreements.telling.parties import day, paragraphs, quoted, said
from agreements.terms import PROVIDER
from contracts.spec.classification import INTERNAL, above
from meshgov.core.log import queries as log
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import follows
from meshgov.core.messages import telling
from meshgov.core.messages.telling import Audience, Note
from meshgov.core.people.models import ADMIN
from meshgov.core.words import counted, listed
from meshgov.core.work import schedule

# A grant that comes this soon is told together with the approval.
WAIT_FOR_GRANT = timedelta(seconds=30)
WARNINGS_BEFORE_END = (timedelta(days=14), timedelta(days=2))
# So that a whole adoption is told in one message.
AFTER_ADOPTION = timedelta(minutes=5)


@follows(events.AccessEvent)
def look_again(tx: Tx, recorded: Recorded[events.AccessEvent]) -> None:
    event = recorded.event
    if isinstance(event, events.AccessCreated | events.AccessLabelled | events.AccessRepaired | events.Switched):
        return
    found = Agreement.objects.filter(id=event.id, generation=event.generation)
    position, team_id, ends_at = found.values_list("position", "provider_team", "ends_at").get()
    if isinstance(event, events.AccessInherited):
        schedule.at(tx.now + AFTER_ADOPTION, "tell-review", team_id)
    if ends_at or not isinstance(event, events.AccessInherited):
        schedule.now("tell-access", str(position))


@schedule.handler("tell-access", queue=schedule.SLOW)
def tell(position: str, now: datetime) -> datetime | None:
    agreement = Agreement.objects.filter(position=int(position)).first()
    return min(News(agreement, now).tell(), default=None) if agreement else None


class News:
    """Each method says what is due, and yields the times at which to look again."""

    def __init__(self, agreement: Agreement, now: datetime) -> None:
        self.agreement, self.now, self.row = agreement, now, named([agreement])[0]
        self.access = f"{self.row.consumer}'s access to {self.row.product}"

    def _say(self, to: Audience, subject: str, text: str, action: str, *things: object) -> None:
        page = reverse("agreement", args=[self.agreement.id])
        if self.agreement.state == REQUESTED and is_plain_take_over(self.agreement):
            page = reverse("review")
        telling.tell(to, Note(subject, text, page, action), *map(self._key, things))

    def _key(self, thing: object) -> str:
        return f"access/{self.agreement.position}/{thing}"

    def _latest(self, *kinds: type[events.Explained]) -> Recorded[events.Explained] | None:
        found = filter(None, (log.latest(kind, self.agreement.id) for kind in kinds))
        return max(found, key=lambda recorded: recorded.position, default=None)

    def _last(self, *kinds: type[events.Explained]) -> tuple[str, str]:
        """Who did it, and what they said."""
        last = self._latest(*kinds)
        return (last.actor, said(last.actor, last.event.reason)) if last else ("", "")

    def tell(self) -> Iterator[datetime]:
        agreement = self.agreement
        if agreement.is_waiting:
            yield from self._ask()
        elif agreement.state == REJECTED:
            who, why = self._last(events.AccessRejected)
            subject = f"{self.row.consumer}'s request for {self.row.product} was rejected"
            self._say(parties.consumer(agreement).without(who), subject, why, "See the request", "rejected")
        elif agreement.is_binding:
            yield from self._approved()
            yield from self._ending()
        elif agreement.state == TERMINATED and agreement.end_cause not in ("replaced", "moved"):
            self._ended()
        self._answer_to_offer()
        if not agreement.is_waiting:
            telling.outdate(reverse("agreement", args=[agreement.id]), "Decide")
        self._trouble()
        if agreement.state == APPROVED and agreement.reassess_on:
            schedule.at(datetime.combine(agreement.reassess_on, time(), UTC), "tell-review", agreement.provider_team)

    def _ask(self) -> Iterator[datetime]:
        agreement, row = self.agreement, self.row
        seats = approvals.Directory().seats(agreement) if agreement.state == REQUESTED else []
        who, why = self._last(events.AccessCreated, events.AccessUpdated, events.AccessCountered)
        if agreement.state == COUNTERED:
            to, subject = (
                parties.consumer(agreement),
                f"{row.provider} offers {row.consumer} other terms for {row.product}",
            )
        else:
            to = telling.persons(user for seat in seats for user in seat.people)
            to |= Audience(teams=frozenset(agreement.provider_team for seat in seats if seat.role == PROVIDER))
            subject = f"{row.consumer} asks for {'changed ' * bool(agreement.replaces)}access to {row.product}"
            subject = f"{row.provider} wants to keep {self.access}" if is_plain_take_over(agreement) else subject
        sensitive = [r.path for r in agreement.basis.readings if above(r.classification, INTERNAL)]
        columns = counted(len(agreement.basis.readings), "column") + f". Sensitive: {listed(sensitive) or 'none'}."
        purpose = f"Purpose: {quoted(agreement.deal.info.purpose)}"
        text = paragraphs(purpose, columns, self._price, *representation.notes(agreement), why)
        turn = f"{agreement.state}/{agreement.revision}"
        self._say(to.without(who), subject, text, "Decide", turn)
        since = telling.told_at(self._key(turn)) or self.now
        waiting = f"It has waited since {day(since)}."
        remind_at, escalate_at = since + settings.MESHGOV_REMIND_AFTER, since + settings.MESHGOV_ESCALATE_AFTER
        if self.now >= remind_at:
            self._say(to, f"Reminder: {subject}", paragraphs(waiting, text), "Decide", f"{turn}/reminder")
        if advice := paragraphs(*(seat.advice for seat in seats)):
            self._say(telling.with_role(ADMIN), f"Nobody may approve: {subject}", advice, "See it", f"{turn}/nobody")
        if seats and self.now >= escalate_at:
            whom = listed(f"{seat.title} ({listed(seat.people, joint='or') or 'nobody'})" for seat in seats)
            text = f"{waiting} It needs {whom}."
            self._say(telling.with_role(ADMIN), f"Still undecided: {subject}", text, "See it", f"{turn}/escalation")
        yield from (due for due in (remind_at, *[escalate_at] * bool(seats)) if due > self.now)

    def _answer_to_offer(self) -> None:
        offer = self._latest(events.AccessCreated, events.AccessUpdated, events.AccessCountered)
        answer = self._latest(events.AccessAccepted, events.AccessWithdrawn)
        if offer and answer and answer.position > offer.position and getattr(offer.event, "side", "") == PROVIDER:
            verb = "accepted" if isinstance(answer.event, events.AccessAccepted) else "declined"
            to = Audience(frozenset([offer.actor])).without(answer.actor)
            subject = f"{self.row.consumer} {verb} your offer for {self.row.product}"
            self._say(to, subject, said(answer.actor, answer.event.reason), "See it", f"answer/{answer.position}")

    def _approved(self) -> Iterator[datetime]:
        agreement, record = self.agreement, self.agreement.provisioning
        to = parties.consumer(agreement)
        if agreement.inherited or agreement.state == TERMINATING:
            return
        if agreement.active and agreement.provisioning_status == "provisioned":
            text = f"It is approved, and {agreement.principal or 'the consumer'} can read the agreed columns."
            self._say(
                to,
                f"{self.access} is ready",
                paragraphs(text, self._price),
                "See how to read it",
                "approved",
                "granted",
            )
        elif record and record.status == "provisioning" and not record.diagnostics and self.now < self._grace:
            yield self._grace
        else:
            later = f"It begins on {agreement.starts_at:%Y-%m-%d}." if not agreement.active else ""
            text = later or (record and "It has not been granted yet. You will hear when it is.") or ""
            self._say(to, f"{self.access} was approved", paragraphs(text, self._price), "See the agreement", "approved")

    @property
    def _price(self) -> str:
        price = self.agreement.deal.terms.price
        return f"Price: {price}." if price and price.amount else ""

    @property
    def _grace(self) -> datetime:
        return self.agreement.changed_at + WAIT_FOR_GRANT

    def _ending(self) -> Iterator[datetime]:
        agreement, end = self.agreement, self.agreement.ends_at
        if end is None:
            return
        passed = [f"ends/{end}/{before}" for before in WARNINGS_BEFORE_END if end - before <= self.now]
        if agreement.state == TERMINATING:
            who, why = self._last(events.AccessCanceled)
            to = (parties.consumer(agreement) | parties.provider(agreement)).without(who)
            if not telling.told_at(self._key("notice")):
                self._say(to, f"Notice: {self.access} ends on {day(end)}", why, "See the agreement", "notice", *passed)
        # Access that is agreed for only a few days needs no warning straight after its approval.
        began = agreement.starts_at or self.now
        is_news = passed and (agreement.state == TERMINATING or began < end - WARNINGS_BEFORE_END[len(passed) - 1])
        if is_news and not queries.amendments(agreement).filter(state=APPROVED, starts_at__lte=end).exists():
            advice = "To keep it, amend the agreement." if agreement.state == APPROVED else "Notice was given."
            subject = f"{self.access} ends on {day(end)}"
            self._say(parties.consumer(agreement), subject, advice, "See the agreement", *passed)
        yield from (end - before for before in WARNINGS_BEFORE_END[len(passed) :])

    def _ended(self) -> None:
        to, (who, why) = parties.consumer(self.agreement), self._last(events.AccessTerminated)
        # With no notice period, the end is also the first that the other side hears of the notice.
        if self.agreement.end_cause == "notice" and not telling.told_at(self._key("notice")):
            to, (who, why) = to | parties.provider(self.agreement), self._last(events.AccessCanceled)
        self._say(to.without(who), f"{self.access} has ended", why, "See why", "ended")

    def _trouble(self) -> None:
        agreement, record = self.agreement, self.agreement.provisioning
        status, admins = agreement.provisioning_status, telling.with_role(ADMIN)
        if not record or any(agreement.id in hold.waiting for hold in Hold.objects.all()):
            return
        # It is said anew only after the grant has worked again.
        thing = f"{status}/{record.provisioned_at}/{record.deprovisioned_at}"
        doing = "Granting" if agreement.active else "Removing"
        if status.endswith("failed"):
            to = (
                admins | parties.provider(agreement) | (parties.consumer(agreement) if agreement.active else Audience())
            )
            self._say(to, f"{doing} {self.access} failed", record.diagnostics or "", "See what to do", thing)
        elif status.endswith("ing") and record.statements:
            subject = f"{doing} {self.access} waits for a database administrator"
            self._say(admins, subject, record.diagnostics or "", "See the statements", thing)
