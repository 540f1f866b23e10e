from meshgov.core.connections.events import ConnectionDeleted, ConnectionSaved
from meshgov.core.connections.models import Connection
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import projects


@projects(ConnectionSaved)
def save_connection(recorded: Recorded[ConnectionSaved]) -> None:
    saved = recorded.event
    row = Connection.objects.filter(id=saved.id).first() or Connection(id=saved.id, position=recorded.position)
    row.location, row.platform, row.address = saved.location, saved.location.platform, saved.location.address
    row.mode, row.environment, row.owners = saved.mode, saved.environment, saved.owners
    row.team_principals, row.user_principals = saved.team_principals, saved.user_principals
    row.query_minutes = saved.query_minutes
    row.save()


@projects(ConnectionDeleted)
def delete_connection(recorded: Recorded[ConnectionDeleted]) -> None:
    Connection.objects.filter(id=recorded.event.id).delete()
