"""Policies take part in publishing and agreeing: they answer a review, and refuse what they block."""

from django.urls import reverse

from compliance.policies import judging
from compliance.policies.events import PolicyOverridden
from compliance.policies.models import BLOCK
from contracts.commands.submissions import ContractSubmission
from contracts.queries import contract
from meshgov.core import clock
from meshgov.core.errors import Conflict
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import follows, guards, reviews
from meshgov.core.messages import telling
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.submissions import Breach, Submission, with_breaches


@reviews(Submission)
def review(submission: Submission) -> list[Breach]:
    return judging.breaches(submission, clock.now())


@guards(Submission)
def no_policy_blocks(tx: Tx, submission: Submission) -> None:
    if not (blocking := judging.breaches(submission, tx.now, effect=BLOCK)):
        return
    if isinstance(submission, ContractSubmission) and submission.emergency:
        forced = {"data_contract_id": submission.contract.id, "version": submission.contract.version}
        for breach in blocking:
            tx.record(PolicyOverridden(id=breach.policy_id, name=breach.name, reason=submission.emergency, **forced))
        return
    detail = " ".join(map(str, blocking))
    facts = submission.verdict | {"reason": detail} if isinstance(submission, ContractSubmission) else {}
    raise Conflict("blocked-by-policy", detail, facts=with_breaches(facts, judging.breaches(submission, tx.now)))


@follows(PolicyOverridden)
def tell_compliance(tx: Tx, recorded: Recorded[PolicyOverridden]) -> None:
    event = recorded.event
    subject = f"{contract(event.data_contract_id)} {event.version} was published against the policy “{event.name}”"
    text = f"Its owner declared an emergency: {event.reason}"
    note = telling.Note(subject, text, reverse("policy", args=[event.id]), "See the policy", is_urgent=True)
    telling.tell(telling.with_role(COMPLIANCE).without(tx.actor.id), note)
