"""Who may publish a contract or a product."""

from contracts.models import Contract, Product
from contracts.spec.model import owner_of
from meshgov.core.actors import Actor
from meshgov.core.errors import Invalid
from meshgov.core.people.models import ADMIN
from meshgov.core.teams import queries as teams
from meshgov.core.teams.models import Team
from meshgov.core.values import Json


def require_editor(actor: Actor, current: Contract | Product | None) -> None:
    if current:
        actor.require_member(current.team_id, to=f"change {current}")


def named_team(document: Json) -> Team:
    if not (reference := owner_of(document)):
        raise Invalid("no-owner", "Name the owning team: set team.name to its id.", field="team")
    return teams.named(reference, field="team")


def owning_team(actor: Actor, current: Contract | Product | None, document: Json) -> str:
    """The team that the document names, once the actor is known to be allowed to publish for it."""
    require_editor(actor, current)
    team = named_team(document)
    if current and current.team_id != team.id:
        actor.require_role(ADMIN, to=f"hand {current} to another team")
    actor.require_member(team.id, to="publish for it")
    return team.id
