"""What a person can still read after their account is closed: through logins that meshgov does not close."""

from collections import defaultdict
from collections.abc import Iterator

from agreements.models import Agreement
from agreements.naming import named
from agreements.provisioning import drift
from agreements.provisioning.models import Login
from agreements.provisioning.readers import Reader
from meshgov.core.connections.models import Connection
from meshgov.core.log import queries as log
from meshgov.core.people.events import UserDeactivated
from meshgov.core.people.models import User
from meshgov.core.teams import queries as teams
from meshgov.core.teams.models import Membership, team_name
from meshgov.core.values import Json
from meshgov.core.words import listed

_OWN = "It is their own. Close it on the platform."


def _teams_of(user: User) -> list[str]:
    if user.is_active:
        return list(Membership.objects.filter(user_id=user.id).values_list("team_id", flat=True))
    left = log.latest(UserDeactivated, user.id)
    return left.event.teams if left else []


def _shared(team_ids: list[str]) -> str:
    return f"It is shared with {listed(map(team_name, team_ids))}. Change its password or keys, if they knew them."


def _on(connection: Connection, user: User, team_ids: list[str]) -> Iterator[Json]:
    agreements = Agreement.objects.filter(address=connection.address).exclude(principal="").defer("deal", "basis")
    personal = list(agreements.filter(consumer_user=user.id, starts_at__isnull=False))
    theirs = set(agreements.filter(consumer_team__in=team_ids, active=True).values_list("consumer_team", "principal"))
    advice = {}
    for login in Login.objects.filter(connection_id=connection.id):
        # Whoever is merely in a team's group role is somebody else, with a password of their own.
        aliases = [name for name in login.acts_as if login.name.rpartition("/")[2] == name.rpartition("/")[2]]
        is_own = any(connection.lists(n, None, user.id) or n in (a.principal for a in personal) for n in aliases)
        sharing = [t for t in team_ids if any(connection.lists(n, t, None) or (t, n) in theirs for n in aliases)]
        if any(name in connection.principals_of(None, user.id) for name in aliases):
            # A login that is named as theirs is not shared merely because it fits a team's pattern.
            sharing = [
                t for t in sharing if any(n in connection.principals_of(t, None) or (t, n) in theirs for n in aliases)
            ]
        if sharing or is_own:
            advice[login.name] = _shared(sharing) if sharing else _OWN
    left: defaultdict[str, list[Reader]] = defaultdict(list)
    for reader in drift.today(connection, login__in=advice).readers:
        # The grants of their personal agreements are going, if they have not gone yet.
        if (rest := reader.without_roles({agreement.role for agreement in personal})).columns:
            left[reader.principal].append(rest)
    for principal, readers in sorted(left.items()):
        yield {
            "connection": connection.id,
            "principal": principal,
            "reads": sorted(reader.label for reader in readers),
            "personal": sorted(f"{reader.label}.{column}" for reader in readers for column in reader.personal),
            "via": listed(sorted({"agreements" if w.carrier else w.words for reader in readers for w in reader.ways})),
            "advice": advice[principal],
        }


def _elsewhere(team_ids: list[str]) -> Iterator[Json]:
    """Where there is no connection, only the agreements tell."""
    agreements = Agreement.objects.filter(consumer_team__in=team_ids, active=True).exclude(principal="")
    grouped = defaultdict(list)
    for row in named(agreements.exclude(address__in=Connection.objects.values("address"))):
        grouped[row.agreement.principal].append(row)
    for principal, rows in sorted(grouped.items()):
        yield {
            "connection": None,
            "principal": principal,
            "reads": sorted({row.product for row in rows}),
            "personal": [],
            "via": "agreements",
            "advice": _shared(sorted({row.agreement.consumer_team for row in rows})),
        }


def remainder(user: User) -> Json:
    """For somebody who is still active, it is what would remain."""
    team_ids = _teams_of(user)
    logins = [row for connection in Connection.objects.all() for row in _on(connection, user, team_ids)]
    undecided = [team for team in team_ids if not set(teams.approvers(team)) - {user}]
    return {"logins": [*logins, *_elsewhere(team_ids)], "teamsWithoutApprover": undecided}


def in_words(found: Json) -> list[str]:
    lines = [
        f"{row['principal']}{f' on {on}' if (on := row['connection']) else ''} still reads {listed(row['reads'])}, "
        f"through {row['via']}. {row['advice']}"
        for row in found["logins"]
    ]
    return [*lines, *(f"{team_name(team)} has nobody else who can approve." for team in found["teamsWithoutApprover"])]
