"""What people ask of a connection: reconcile now, how it stands, and whether it works."""

from dataclasses import dataclass

from django.db import transaction

from agreements.models import Pass
from agreements.provisioning import reconciler
from agreements.provisioning.platform import Check, platform_of
from meshgov.core.actors import Actor
from meshgov.core.connections import queries as connections
from meshgov.core.connections.models import Connection
from meshgov.core.errors import Refused, Unavailable
from meshgov.core.work import schedule


def owned_connection(actor: Actor, connection_id: str) -> Connection:
    connection = connections.connection(connection_id)
    if not actor.is_admin and not any(connection.owners.get(team_id) for team_id in actor.teams):
        raise Refused(
            "not-an-owner", f"Only administrators and teams that own something on {connection_id} may do this."
        )
    return connection


@transaction.atomic
def reconcile_soon(connection: Connection) -> int:
    ticket = reconciler.ask_for_pass(connection.id)
    schedule.now("reconcile", connection.id)
    return ticket


def last_pass(connection: Connection) -> Pass:
    return Pass.objects.filter(connection_id=connection.id).first() or Pass(connection_id=connection.id)


@dataclass(frozen=True)
class Trial:
    checks: list[Check]
    setup: str

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def trial(connection: Connection) -> Trial:
    """Signs in and reads the catalog. It changes nothing."""
    platform = platform_of(connection)
    try:
        with platform.connect(connection, connections.password(connection)) as session:
            seen = session.observe()
    except Unavailable as error:
        return Trial([Check(False, error.detail)], platform.setup_statements(connection, None))
    return Trial(seen.checks(connection), platform.setup_statements(connection, seen))
