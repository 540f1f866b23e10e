from datetime import datetime

from contracts.events import Finding
from meshgov.core.log.events import Event, event
from meshgov.core.shapes import Shape
from meshgov.core.values import Json

PROPOSAL = "proposal"


class ProposalSaved(Event):
    data_contract_id: str
    revision: int
    version: str
    base_version: str
    reason: str
    candidate: Json
    # Those that are breaking or a warning.
    findings: list[Finding]


@event(PROPOSAL)
class ProposalCreated(ProposalSaved):
    """A provider announced a change."""


@event(PROPOSAL)
class ProposalUpdated(ProposalSaved):
    """The candidate or the reason changed."""


class ToOneAgreement(Event):
    access_id: str
    generation: int


class Announced(Shape):
    finding: Finding
    notice_ends_at: datetime
    accepted: bool = False


class Answer(Shape):
    answer: str
    reason: str
    by: str
    at: datetime


@event(PROPOSAL)
class ProposalAnnounced(ToOneAgreement):
    """These are now the findings that hit an agreement, each with the end of its notice. There may be none left."""

    announced: list[Announced]
    # What its consumer said for the agreement that this one replaces.
    earlier_answer: Answer | None = None


class ProposalAnswered(ToOneAgreement):
    finding_ids: list[str]
    reason: str = ""


@event(PROPOSAL)
class ProposalAccepted(ProposalAnswered):
    """A consumer agreed to these findings, in so many words or by requesting access while the proposal was open."""


@event(PROPOSAL)
class ProposalObjected(ProposalAnswered):
    """A consumer objected. That takes back any consent, and does not stop the notice."""


@event(PROPOSAL)
class ProposalPublished(Event):
    """The announced change was published."""

    version: str


@event(PROPOSAL)
class ProposalWithdrawn(Event):
    """The change is off. Consent and notice that were given for it no longer count."""

    reason: str = ""


class Broken(Shape):
    access_id: str
    generation: int
    findings: list[Finding]


@event("datacontract")
class GateOverridden(Event):
    """An owner is publishing a blocked version in an emergency. `affected` had neither agreed nor had their notice."""

    version: str
    base_version: str
    reason: str
    affected: list[Broken]
