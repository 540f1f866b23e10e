"""The actions by name, for the API and the portal."""

from collections.abc import Callable

from agreements.commands import ending, negotiation
from agreements.commands.negotiation import Answer
from agreements.models import Agreement
from meshgov.core.actors import Actor

ACTIONS: dict[str, Callable[[Actor, str, Answer], Agreement]] = {
    "revise": negotiation.revise,
    "approve": negotiation.approve,
    "reject": negotiation.reject,
    "counter": negotiation.counter,
    "accept": negotiation.accept,
    "withdraw": negotiation.withdraw,
    "amend": negotiation.amend,
    "cancel": ending.cancel,
    "revoke": ending.revoke,
    "reassess": ending.reassess,
}
