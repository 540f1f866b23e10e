from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import projects
from meshgov.core.teams.events import TeamDeleted, TeamSaved
from meshgov.core.teams.models import Membership, Team


@projects(TeamSaved)
def save_team(recorded: Recorded[TeamSaved]) -> None:
    saved = recorded.event
    team = Team.objects.filter(id=saved.id).first() or Team(id=saved.id, position=recorded.position)
    team.name, team.type, team.description, team.labels = saved.name, saved.type, saved.description, saved.labels
    team.save()
    team.memberships.all().delete()
    Membership.objects.bulk_create(
        Membership(team=team, user_id=member.user_id, role=member.role, rank=rank)
        for rank, member in enumerate(saved.members)
    )


@projects(TeamDeleted)
def delete_team(recorded: Recorded[TeamDeleted]) -> None:
    Team.objects.filter(id=recorded.event.id).delete()
