"""Keeps an open proposal true while agreements come and versions are published."""

from agreements import events as access_events
from agreements import queries
from agreements.gate import events, impact, proposals
from agreements.gate.models import Proposal
from agreements.models import Agreement
from contracts.changes.catalogue import BREAKING
from contracts.events import DataContractDeleted, DataContractUpdated
from contracts.spec.model import RETIRED
from contracts.spec.versions import Version
from meshgov.core.actors import SYSTEM
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Event, Recorded
from meshgov.core.log.hooks import follows


@follows(access_events.AccessRequested, access_events.Agreed)
def tell_newcomer(tx: Tx, recorded: Recorded[access_events.AccessEvent]) -> None:
    """Whoever asks while a proposal is open accepts it. Whoever asked before gets notice from their approval."""
    event = recorded.event
    agreement = Agreement.objects.get(id=event.id, generation=event.generation)
    if (proposal := impact.open_proposal(agreement.contract_id)) is None:
        return
    notice = proposal.notices.filter(agreement=agreement).first()
    replaced = queries.replaced(agreement)
    inherited = proposal.notices.filter(agreement=replaced).first() if replaced else None
    new = proposals.announce(tx, proposal, agreement, notice, adds=True, like=inherited)
    if new and isinstance(event, access_events.AccessRequested) and recorded.actor != SYSTEM.id:
        proposals.accept_by_requesting(tx, proposal, agreement, new)


@follows(DataContractUpdated)
def close_when_published(tx: Tx, recorded: Recorded[DataContractUpdated]) -> None:
    event = recorded.event
    if event.change is None or (proposal := impact.open_proposal(event.id)) is None:
        return
    if _is_fulfilled(proposal, event.version, {finding.id for finding in event.change.findings}):
        tx.record(events.ProposalPublished(id=proposal.id, version=event.version))
    elif event.status == RETIRED:
        tx.record(events.ProposalWithdrawn(id=proposal.id, reason="The contract was retired."), by=SYSTEM)


def _is_fulfilled(proposal: Proposal, version: str, published: set[str]) -> bool:
    """All that it announced has happened, under any number; or, under its own, all that anybody had notice of."""
    announced = {finding.id for finding in proposal.findings if finding.level == BREAKING}
    awaited = {finding.id for hit in impact.announced(proposal) for finding in hit.findings}
    is_its_version = Version.parse(version) >= Version.parse(proposal.version)
    return bool(announced and announced <= published) or (is_its_version and awaited <= published)


@follows(DataContractDeleted)
def close_when_deleted(tx: Tx, recorded: Recorded[Event]) -> None:
    if proposal := impact.open_proposal(recorded.event.id):
        tx.record(events.ProposalWithdrawn(id=proposal.id, reason="The contract was deleted."), by=SYSTEM)
