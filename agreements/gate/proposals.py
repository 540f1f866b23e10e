"""Announcing a breaking change, and answering one."""

from typing import Annotated, Any

from pydantic import Field, StringConstraints

from agreements import queries, rules
from agreements.gate import events, impact
from agreements.gate.events import Announced
from agreements.gate.models import OBJECTED, OPEN, Notice, Proposal
from agreements.models import Agreement
from contracts import queries as registry
from contracts.candidates import Candidate
from contracts.commands.ownership import require_editor
from contracts.formats.loading import load, load_value
from contracts.models import Contract
from contracts.spec.model import RETIRED
from meshgov.core import puts
from meshgov.core.actors import SYSTEM, Actor
from meshgov.core.errors import Conflict, Invalid, NotFound, Refused
from meshgov.core.log.commands import Tx, command
from meshgov.core.shapes import Id, Shape, Text, require_same_id
from meshgov.core.values import Json

Reason = Annotated[Text, StringConstraints(strip_whitespace=True)]


class ProposalBody(Shape):
    id: str | None = None
    data_contract_id: Id
    # The contract as a JSON object, or as the text of its file.
    candidate: Json | str
    reason: Annotated[Reason, StringConstraints(min_length=1)]
    base_version: Text | None = Field(
        None, description="The live version. With it, the same candidate is judged anew once that changes."
    )


class AnswerBody(Shape):
    access_id: Id
    reason: Reason = ""
    # The proposal's revision that was read. With it, nobody agrees to findings that came later.
    revision: int | None = None


def proposal(proposal_id: str) -> Proposal:
    if found := Proposal.objects.filter(id=proposal_id).first():
        return found
    raise NotFound("unknown-proposal", f"There is no proposal {proposal_id}.")


def require_proposer(actor: Actor, proposal_id: str, contract_id: object) -> None:
    known = Proposal.objects.filter(id=proposal_id).values_list("contract_id", flat=True)
    for contract in Contract.objects.filter(id__in=[*known, contract_id if isinstance(contract_id, str) else ""]):
        require_editor(actor, contract)


def put_proposal(actor: Actor, proposal_id: str, body: ProposalBody) -> Proposal:
    """Reading and comparing are slow, so they happen before the log's lock is taken."""
    require_proposer(actor, proposal_id, body.data_contract_id)
    require_same_id(proposal_id, body.id)
    if not Contract.objects.filter(id=body.data_contract_id).exists():
        raise Invalid("unknown-contract", f"There is no contract {body.data_contract_id}.", field="dataContractId")
    loaded = load(body.candidate.encode()) if isinstance(body.candidate, str) else load_value(body.candidate)
    return _save(actor, proposal_id, Candidate.of(body.data_contract_id, loaded).compared(), body)


@command
def _save(tx: Tx, proposal_id: str, candidate: Candidate, body: ProposalBody) -> Proposal:
    candidate, contract_id, document = candidate.refreshed(), candidate.spec.id, candidate.loaded.document
    require_proposer(tx.actor, proposal_id, contract_id)
    contract, stored = registry.contract(contract_id), Proposal.objects.filter(id=proposal_id).first()
    if puts.repeats(events.PROPOSAL, proposal_id, [contract_id, document, body.reason, body.base_version]) and stored:
        return stored
    if stored:
        _require_open(stored)
    if stored and stored.contract_id != contract_id:
        raise Conflict("id-taken", f"The proposal {proposal_id} is about {stored.contract_id}. Choose another id.")
    if (other := impact.open_proposal(contract_id)) and other.id != proposal_id:
        raise Conflict("proposal-open", f"{contract} has the open proposal {other.id}. Update or withdraw that one.")
    if (change := candidate.change) is None or contract.state == RETIRED:
        raise Conflict("not-published", f"{contract} is {contract.state}, so it has no consumers to tell.")
    kind, revision = (events.ProposalUpdated, stored.revision + 1) if stored else (events.ProposalCreated, 1)
    versions = {"version": candidate.spec.version, "base_version": change.base_version}
    facts = {"data_contract_id": contract_id, "reason": body.reason, "candidate": document, "findings": change.findings}
    tx.record(kind.model_validate({"id": proposal_id, "revision": revision} | versions | facts))
    saved = proposal(proposal_id)
    notices = {notice.agreement_id: notice for notice in saved.notices.all()}
    for agreement in queries.live().filter(contract_id=contract_id):
        announce(tx, saved, agreement, notices.get(agreement.position), adds=agreement.is_binding)
    return saved


def announce(
    tx: Tx, of: Proposal, agreement: Agreement, notice: Notice | None, *, adds: bool, like: Notice | None = None
) -> list[str]:
    """Brings an agreement's notice in line with the proposal, and returns the ids of the findings that are new to it.

    What was announced before keeps its date and its consent, also from the agreement that this one replaces.
    """
    # The later answer counts, whichever of the two it was given for.
    earlier = like if like and not (notice and notice.answered_position > like.answered_position) else None
    before = {item.finding.id: item for source in (like, notice, earlier) if source for item in source.announced}
    hitting = {finding.id for finding in impact.findings_on(agreement, of.findings)}
    # After another version, the proposal's paths may no longer be the agreement's.
    hitting |= before.keys() if of.base_version != agreement.basis.contract_version else set()
    ends_at, items = agreement.deal.terms.notice.after(tx.now), []
    for finding in (finding for finding in of.findings if finding.id in hitting):
        if finding.id in before:
            items.append(before[finding.id].model_copy(update={"finding": finding}))
        elif adds:
            items.append(Announced(finding=finding, notice_ends_at=ends_at))
    new, said = [item.finding.id for item in items if item.finding.id not in before], None
    if earlier and earlier.answered_at and items and (earlier.answer == OBJECTED or (earlier.answer and not new)):
        said = events.Answer(
            answer=earlier.answer, reason=earlier.reason, by=earlier.answered_by, at=earlier.answered_at
        )
    if items != (notice.announced if notice else []) or (said and notice and notice.answer != said.answer):
        tx.record(events.ProposalAnnounced(announced=items, earlier_answer=said, **_to(of, agreement)), by=SYSTEM)
    return new


def _to(of: Proposal, agreement: Agreement) -> dict[str, Any]:
    return {"id": of.id, "access_id": agreement.id, "generation": agreement.generation}


def accept_by_requesting(tx: Tx, of: Proposal, agreement: Agreement, finding_ids: list[str]) -> None:
    reason = "Requested access while the proposal was open."
    tx.record(events.ProposalAccepted(finding_ids=finding_ids, reason=reason, **_to(of, agreement)))


def _require_open(of: Proposal) -> None:
    if of.state != OPEN:
        raise Conflict("wrong-state", f"This proposal is {of.state}. A further change needs a new one.")


def require_as_read(of: Proposal, revision: int | None) -> None:
    _require_open(of)
    if revision not in (None, of.revision):
        raise Conflict("stale-revision", "The proposal has changed since you read it. Read it again first.")


def may_answer(actor: Actor, agreement: Agreement) -> bool:
    # A team's key may ask for things, but gives nothing up.
    return actor.is_person and rules.is_consumer(actor, agreement)


def answerable(actor: Actor, agreement_id: str) -> Agreement:
    if (agreement := queries.find(agreement_id)) is None:
        raise Invalid("unknown-agreement", f"There is no agreement {agreement_id}.", field="accessId")
    if not may_answer(actor, agreement):
        raise Refused("not-allowed", "Only a person on the consumer's side of this agreement may answer for it.")
    return agreement


def _answer(tx: Tx, proposal_id: str, body: AnswerBody, kind: type[events.ProposalAnswered]) -> Proposal:
    of, agreement = proposal(proposal_id), answerable(tx.actor, body.access_id)
    require_as_read(of, body.revision)
    notice = of.notices.filter(agreement=agreement).first()
    if notice is None or not (agreement.is_binding or agreement.is_waiting):
        raise Conflict("not-affected", "The proposal breaks nothing that this agreement reads.")
    tx.record(kind(finding_ids=[finding.id for finding in notice.findings], reason=body.reason, **_to(of, agreement)))
    return of


@command
def accept(tx: Tx, proposal_id: str, body: AnswerBody) -> Proposal:
    return _answer(tx, proposal_id, body, events.ProposalAccepted)


@command
def object_to(tx: Tx, proposal_id: str, body: AnswerBody) -> Proposal:
    return _answer(tx, proposal_id, body, events.ProposalObjected)


@command
def withdraw(tx: Tx, proposal_id: str, reason: str) -> Proposal:
    require_proposer(tx.actor, proposal_id, None)
    _require_open(proposal(proposal_id))
    tx.record(events.ProposalWithdrawn(id=proposal_id, reason=reason))
    return proposal(proposal_id)
