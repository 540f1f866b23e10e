from meshgov.core.log.events import Event, event

POLICY = "policy"


class PolicySaved(Event):
    name: str
    # As it was written, and what it was read as: contract, column, product or agreement.
    applies_to: str
    subject: str
    rule: str
    message: str
    effect: str
    enabled: bool


@event(POLICY)
class PolicyCreated(PolicySaved):
    """Compliance wrote a policy, or switched a ready-made one on."""


@event(POLICY)
class PolicyUpdated(PolicySaved):
    """A policy's rule, words or effect changed, or it was switched on or off."""


@event(POLICY)
class PolicyDeleted(Event):
    """A policy was deleted."""

    name: str


@event(POLICY)
class PolicyOverridden(Event):
    """An owner published a contract's version in an emergency, though this policy blocks it."""

    name: str
    data_contract_id: str
    version: str
    reason: str
