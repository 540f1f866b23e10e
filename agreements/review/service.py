"""The keep-or-remove list: inherited access, overdue reassessments, and the old grants that are left afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from django.db.models import Q, QuerySet

from agreements import queries, rules
from agreements.commands.actions import ACTIONS
from agreements.commands.negotiation import Answer
from agreements.models import APPROVED, REQUESTED, Agreement
from agreements.provisioning.leftovers import OldGrant
from agreements.provisioning.models import Leftover
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.connections.location import is_bucket
from meshgov.core.connections.models import Connection
from meshgov.core.errors import Conflict, MeshError
from meshgov.core.people.models import ADMIN

MOST_AT_ONCE = 500


def open_to_review(today: date) -> QuerySet[Agreement]:
    """One whose take-over is under way has been decided on."""
    being_replaced = queries.live().filter(takes_over=True).values("replaces")
    due = Q(inherited=True) | Q(reassess_on__lte=today)
    return Agreement.objects.filter(due, state=APPROVED).exclude(inherited=True, id__in=being_replaced)


def decided_by(actor: Actor) -> Q:
    return Q(provider_team__in=[team for team in actor.teams if actor.decides_for(team)])


def list_for(actor: Actor) -> QuerySet[Agreement]:
    """Compliance sees what is overdue anywhere, and the take-overs that wait for it. Administrators see all."""
    today = clock.now().date()
    overseen = decided_by(actor) | Q(reassess_on__lte=today) if actor.is_compliance else decided_by(actor)
    listed = open_to_review(today).filter(Q() if actor.is_admin else overseen)
    return Agreement.objects.filter(Q(position__in=listed.values("position")) | Q(position__in=_kept(actor)))


def is_asked(actor: Actor) -> bool:
    """An administrator sees the whole list, but is asked only for what is theirs to decide."""
    own = replace(actor, roles=actor.roles - {ADMIN})
    decides = own.is_compliance or any(map(own.decides_for, own.teams))
    return (decides and list_for(own).exists()) or (actor.is_admin and bool(_kept(actor)))


def _kept(actor: Actor) -> list[int]:
    if not (actor.is_admin or actor.is_compliance):
        return []
    kept = Agreement.objects.filter(state=REQUESTED, takes_over=True, revision=1).defer("deal")
    return [a.position for a in kept if is_plain_take_over(a) and rules.is_open(actor, a, "approve")]


def is_plain_take_over(agreement: Agreement) -> bool:
    """Inherited access that its provider has kept, with nothing added. It is decided in bulk, and not one by one."""
    has_provider = any("provider" in approval.capacities for approval in agreement.approvals)
    return agreement.takes_over and agreement.revision == 1 and has_provider and bool(agreement.vouched_principal)


def action_to_keep(agreement: Agreement) -> str:
    return "approve" if agreement.is_waiting else "amend" if agreement.inherited else "reassess"


def may_keep(actor: Actor, agreement: Agreement) -> bool:
    is_theirs = rules.is_provider(actor, agreement) or not agreement.inherited
    return is_theirs and rules.is_open(actor, agreement, action_to_keep(agreement))


def may_remove(actor: Actor, agreement: Agreement) -> bool:
    return rules.RULES["revoke"].allows(actor, agreement)


@dataclass(frozen=True)
class Result:
    id: str
    # What stands afterwards: for a take-over, the new agreement.
    agreement: Agreement | None = None
    error: MeshError | None = None


def decide(actor: Actor, ids: list[str], decision: str, reason: str, purpose: str = "") -> list[Result]:
    """Each on its own, so that one refusal undoes no other. The decision is keep, notice or remove.

    The purpose is for inherited access that is kept, which seldom has one.
    """
    results = []
    for id in dict.fromkeys(ids):
        try:
            results.append(
                Result(id, _decide(actor, queries.agreement(id), decision, Answer(reason=reason), purpose.strip()))
            )
        except MeshError as error:
            results.append(Result(id, error=error))
    return results


def _decide(actor: Actor, agreement: Agreement, decision: str, answer: Answer, purpose: str) -> Agreement:
    rules.require_right(actor, agreement, "revoke" if not agreement.is_waiting else "approve")
    if agreement.is_waiting and not is_plain_take_over(agreement):
        raise Conflict("wrong-state", "This is a request. Decide on it on its own page.")
    if decision == "keep":
        answer = answer.model_copy(update={"info": {"purpose": purpose}}) if purpose and agreement.inherited else answer
        return ACTIONS[action_to_keep(agreement)](actor, agreement.id, answer)
    # Ending the inherited access closes its take-over too.
    target = agreement.replaces if agreement.is_waiting else agreement.id
    return ACTIONS["cancel" if decision == "notice" else "revoke"](actor, target, answer)


def old_grants(agreements: list[Agreement]) -> dict[int, list[OldGrant]]:
    positions = [a.position for a in agreements if a.takes_over or a.provisioning_status.startswith("de")]
    return {position: row.grants for position, row in Leftover.objects.in_bulk(positions).items()}


def to_revoke(actor: Actor) -> dict[Connection, list[OldGrant]]:
    """Each old grant once, however many agreements it serves. Those that are safe to revoke come first."""
    theirs = Agreement.objects.filter(Q() if actor.is_admin or actor.is_compliance else decided_by(actor))
    found: dict[str, dict[tuple[str, ...], OldGrant]] = {}
    for row in Leftover.objects.filter(agreement_position__in=theirs.values("position")).order_by("pk"):
        for grant in (grant for grant in row.grants if grant.revoke):
            found.setdefault(row.connection_id, {})[tuple(grant.revoke)] = grant
    return {
        connection: sorted(found[connection.id].values(), key=lambda grant: (bool(grant.cautions), grant.revoke))
        for connection in Connection.objects.filter(id__in=found)
    }


def script(address: str, grants: list[OldGrant]) -> str:
    """It can be run as it is: whatever would cut somebody off is commented out."""
    mark, end = ("#", "") if is_bucket(address) else ("--", ";")

    def commented(text: str) -> Iterator[str]:
        return (f"{mark} {line}" for line in text.splitlines())

    blocks = []
    for grant in grants:
        revoke, undo = (" ".join(statement + end for statement in group) for group in (grant.revoke, grant.undo))
        lines = [line for caution in grant.cautions for line in commented(f"Not yet: {caution}")]
        lines += commented(revoke) if grant.cautions else [revoke]
        blocks.append("\n".join([*lines, *commented(f"To undo: {undo}")]))
    return "\n\n".join(blocks) + "\n"
