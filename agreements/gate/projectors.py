from agreements.gate import events
from agreements.gate.models import ACCEPTED, OBJECTED, Notice, Override, Proposal
from agreements.models import Agreement
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import projects


def _agreement(named: events.ToOneAgreement | events.Broken) -> Agreement:
    return Agreement.objects.only("position").get(id=named.access_id, generation=named.generation)


@projects(events.ProposalSaved)
def save_proposal(recorded: Recorded[events.ProposalSaved]) -> None:
    saved = recorded.event
    if isinstance(saved, events.ProposalCreated):
        proposal = Proposal(
            id=saved.id, position=recorded.position, created_at=recorded.time, created_by=recorded.actor
        )
    else:
        proposal = Proposal.objects.get(id=saved.id)
        proposal.update()
    proposal.contract_id, proposal.revision, proposal.reason = saved.data_contract_id, saved.revision, saved.reason
    proposal.version, proposal.base_version = saved.version, saved.base_version
    proposal.candidate, proposal.findings = saved.candidate, saved.findings
    proposal.save()


@projects(events.ProposalPublished, events.ProposalWithdrawn)
def close_proposal(recorded: Recorded[events.ProposalPublished | events.ProposalWithdrawn]) -> None:
    proposal = Proposal.objects.get(id=recorded.event.id)
    if isinstance(recorded.event, events.ProposalPublished):
        proposal.publish()
        proposal.version = recorded.event.version
    else:
        proposal.withdraw()
        proposal.closing_reason = recorded.event.reason
    proposal.closed_at = recorded.time
    proposal.save()


@projects(events.ProposalAnnounced)
def announce(recorded: Recorded[events.ProposalAnnounced]) -> None:
    event = recorded.event
    whose = {"proposal_id": event.id, "agreement": _agreement(event)}
    notice = Notice.objects.filter(**whose).first() or Notice(position=recorded.position, announced=[], **whose)
    if {item.finding.id for item in event.announced} - {finding.id for finding in notice.findings}:
        # An objection stays on show. Consent was for less than this.
        notice.answer = notice.answer if notice.answer == OBJECTED else ""
    if said := event.earlier_answer:
        notice.answer, notice.reason, notice.answered_by, notice.answered_at = (
            said.answer,
            said.reason,
            said.by,
            said.at,
        )
    notice.announced = event.announced
    if event.announced:
        notice.save()
    else:
        notice.delete()


@projects(events.ProposalAnswered)
def answer(recorded: Recorded[events.ProposalAnswered]) -> None:
    event, accepts = recorded.event, isinstance(recorded.event, events.ProposalAccepted)
    notice, named = Notice.objects.get(proposal_id=event.id, agreement=_agreement(event)), set(event.finding_ids)
    notice.announced = [
        item.model_copy(update={"accepted": accepts}) if item.finding.id in named else item for item in notice.announced
    ]
    if not accepts or all(item.accepted for item in notice.announced):
        notice.answer, notice.reason = ACCEPTED if accepts else OBJECTED, event.reason
        notice.answered_by, notice.answered_at = recorded.actor, recorded.time
        notice.answered_position = recorded.position
    notice.save()


@projects(events.GateOverridden)
def override(recorded: Recorded[events.GateOverridden]) -> None:
    event = recorded.event
    facts = {"version": event.version, "base_version": event.base_version, "reason": event.reason, "at": recorded.time}
    Override.objects.bulk_create(
        Override(position=recorded.position, agreement=_agreement(broken), findings=broken.findings, **facts)
        for broken in event.affected
    )
