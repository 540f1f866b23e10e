from meshgov.core.connections.location import Location
from meshgov.core.log.events import Event, event


class ConnectionSaved(Event):
    location: Location
    mode: str
    environment: str
    query_minutes: int = 120
    owners: dict[str, list[str]]
    team_principals: dict[str, list[str]]
    user_principals: dict[str, list[str]]
    password_given: bool


@event("connection")
class ConnectionCreated(ConnectionSaved):
    """A platform was connected."""


@event("connection")
class ConnectionUpdated(ConnectionSaved):
    """A connection's credentials, mode, owners or principals changed."""


@event("connection")
class ConnectionDeleted(Event):
    """A connection was deleted."""
