"""Who may do what to an agreement, and in which state. Rights are judged before the state."""

from collections.abc import Callable
from dataclasses import dataclass

from django_fsm import can_proceed

from agreements import approvals
from agreements.models import COUNTERED, REQUESTED, Agreement
from agreements.terms import CONSUMER, PROVIDER, Consumer
from contracts.models import Product
from meshgov.core.actors import Actor
from meshgov.core.errors import Conflict, MeshError, Refused
from meshgov.core.people import queries as people
from meshgov.core.people.models import ADMIN
from meshgov.core.teams.models import team_name
from meshgov.core.words import listed


def is_consumer(actor: Actor, agreement: Agreement) -> bool:
    return actor.belongs_to(agreement.consumer_team) or actor.id == agreement.consumer_user


def is_provider(actor: Actor, agreement: Agreement) -> bool:
    return actor.decides_for(agreement.provider_team)


def _is_either_side(actor: Actor, agreement: Agreement) -> bool:
    return is_consumer(actor, agreement) or is_provider(actor, agreement)


def _is_approver(actor: Actor, agreement: Agreement) -> bool:
    return bool(approvals.capacities(actor, agreement))


def _may_withdraw(actor: Actor, agreement: Agreement) -> bool:
    return is_consumer(actor, agreement) or (actor.is_admin and actor.id in agreement.requesters)


def _may_cancel(actor: Actor, agreement: Agreement) -> bool:
    for_consumer = actor.decides_for(agreement.consumer_team) or actor.id == agreement.consumer_user
    return for_consumer or is_provider(actor, agreement)


def _oversees(actor: Actor, agreement: Agreement) -> bool:
    return is_provider(actor, agreement) or actor.is_compliance


@dataclass(frozen=True)
class Rule:
    allows: Callable[[Actor, Agreement], bool]
    who: str
    # The state machine's transitions of which one must be open.
    transitions: tuple[str, ...]


_EITHER = "a member of the consumer or an approver of {provider}"
_OVERSEERS = "an approver of {provider} or a compliance officer"
RULES = {
    "revise": Rule(is_consumer, "a member of the consumer", ("revise",)),
    "approve": Rule(_is_approver, "{approvers}", ("approve",)),
    "reject": Rule(_is_approver, "{approvers}", ("reject",)),
    "counter": Rule(_is_either_side, _EITHER, ("provider_counters", "consumer_counters")),
    "accept": Rule(is_consumer, "a member of the consumer", ("accept",)),
    "withdraw": Rule(_may_withdraw, "a member of the consumer", ("withdraw",)),
    "cancel": Rule(_may_cancel, "an approver of either side", ("cancel",)),
    "revoke": Rule(_oversees, _OVERSEERS, ("end",)),
    "reassess": Rule(_oversees, _OVERSEERS, ("reassess",)),
    "amend": Rule(_is_either_side, _EITHER, ("amend",)),
}


def side_of(actor: Actor, agreement: Agreement, action: str) -> str:
    """For whom the actor counters or amends. Whoever stands on both sides asks, so that another must approve."""
    if action == "counter" and agreement.is_waiting:
        return CONSUMER if agreement.state == COUNTERED else PROVIDER
    taking_over = (
        agreement.inherited and agreement.consumer_team == agreement.provider_team and is_provider(actor, agreement)
    )
    return CONSUMER if is_consumer(actor, agreement) and not taking_over else PROVIDER


def require_right(actor: Actor, agreement: Agreement, action: str) -> None:
    rule = RULES[action]
    if not rule.allows(actor, agreement):
        approvers = listed((approvals.title(need, agreement) for need in agreement.basis.needs), joint="or")
        who = rule.who.format(provider=team_name(agreement.provider_team), approvers=approvers)
        raise Refused("not-allowed", f"Only {who} may {action} this agreement.")
    offers = action == "counter" and agreement.state == REQUESTED
    if action == "counter" and agreement.is_waiting and not (is_provider if offers else is_consumer)(actor, agreement):
        raise Refused("not-your-turn", f"It is the {side_of(actor, agreement, action)}'s turn to answer.")
    if (offers or action in ("approve", "reassess")) and (why := approvals.conflict(actor, agreement)):
        raise Refused("self-approval", f"{why}, so somebody else must decide on it.")
    answers = action == "accept" and agreement.state == COUNTERED
    if answers and approvals.has_approved(actor, agreement):
        raise Refused("self-approval", "You made this offer, so somebody else must accept it.")


def require(actor: Actor, agreement: Agreement, action: str) -> None:
    require_right(actor, agreement, action)
    if not any(can_proceed(getattr(agreement, name)) for name in RULES[action].transitions):
        raise Conflict("wrong-state", f"This agreement is {agreement.state}, so nobody can {action} it now.")
    if action == "approve" and approvals.has_approved(actor, agreement):
        raise Conflict("already-approved", "You have approved this revision. No person gives two of the approvals.")
    if action == "approve" and not approvals.would_help(agreement, approvals.capacities(actor, agreement)):
        waiting = listed(approvals.title(need, agreement) for need in approvals.outstanding(agreement))
        raise Conflict("already-approved", f"That approval has been given. The request waits for {waiting}.")


def is_open(actor: Actor, agreement: Agreement, action: str) -> bool:
    if agreement.deleted or not RULES[action].allows(actor, agreement):
        return False
    try:
        require(actor, agreement, action)
    except MeshError:
        return False
    return True


def open_actions(actor: Actor, agreement: Agreement) -> list[str]:
    return [action for action in RULES if is_open(actor, agreement, action)]


def require_revision(agreement: Agreement, seen: int | None) -> None:
    if seen is not None and seen != agreement.revision:
        detail = f"The terms are at revision {agreement.revision}, not {seen}. Read them, then answer that revision."
        raise Conflict("stale-revision", detail)


def require_requester(actor: Actor, current: Agreement | None, stated: Consumer | None, *, inherited: bool) -> None:
    """Who may PUT: somebody who acts both for the consumer that it has, and for the one that the body names."""
    if inherited:
        actor.require_role(ADMIN, to="declare access inherited")
    if actor.is_admin:
        return
    if current and not is_consumer(actor, current):
        raise Refused("not-a-member", "This agreement belongs to another consumer. Choose another id.")
    if stated and stated.user_id:
        if people.emails([actor.id]).get(actor.id) != stated.user_id.lower():
            raise Refused("not-a-member", "You may ask for personal access only for yourself.")
    elif stated:
        owner = Product.objects.filter(id=stated.data_product_id or "").values_list("team_id", flat=True).first()
        for team_id in filter(None, (stated.team_id, owner)):
            actor.require_member(team_id, to="ask for access in its name")
