from meshgov.core.log.events import SHARED, Event, event
from meshgov.core.shapes import Labels, Shape


class Member(Shape):
    user_id: str
    role: str


class TeamSaved(Event):
    name: str
    type: str
    description: str
    members: list[Member]
    labels: Labels


@event("team", SHARED)
class TeamCreated(TeamSaved):
    """A team was made."""


@event("team", SHARED)
class TeamUpdated(TeamSaved):
    """A team's details or members changed."""


@event("team", SHARED)
class TeamDeleted(Event):
    """A team was deleted."""
