from django.forms import model_to_dict

from meshgov.core import vault
from meshgov.core.connections.models import Connection
from meshgov.core.errors import NotFound
from meshgov.core.people.queries import emails
from meshgov.core.values import Json


def connection(connection_id: str) -> Connection:
    if found := Connection.objects.filter(id=connection_id).first():
        return found
    raise NotFound("unknown-connection", f"There is no connection {connection_id}.")


def covering(address: str) -> Connection | None:
    return Connection.objects.filter(address=address).first() if address else None


def is_uncovered(platform: str, address: str) -> bool:
    """Connections of this platform exist, and none is for this server: often a host that is spelled another way."""
    return Connection.objects.filter(platform=platform).exists() and not covering(address)


def is_current(row: Connection) -> bool:
    stored = Connection.objects.filter(id=row.id).first()
    return stored is not None and model_to_dict(stored) == model_to_dict(row)


def password(of: Connection) -> str:
    return vault.reveal("connection", of.id)


def as_json(row: Connection) -> Json:
    addresses = emails(row.user_principals)
    personal = {addresses[user_id]: roles for user_id, roles in row.user_principals.items()}
    return {
        "id": row.id,
        "url": row.location.url,
        "hasPassword": vault.holds("connection", row.id),
        "mode": row.mode,
        "environment": row.environment,
        "queryMinutes": row.query_minutes,
        "owners": row.owners,
        "principals": row.team_principals | personal,
    }
