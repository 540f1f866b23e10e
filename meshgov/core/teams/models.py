from django.db import models

from meshgov.core.fields import Projection, id_field, shaped
from meshgov.core.shapes import Labels

OWNER, APPROVER, MEMBER = "Owner", "Approver", "Member"


class Team(Projection):
    id = id_field(primary_key=True)
    position = models.BigIntegerField(db_index=True)
    name = id_field()
    type = id_field()
    description = models.TextField()
    labels = shaped(Labels)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name


class Membership(Projection):
    pk = models.CompositePrimaryKey("team_id", "user_id")
    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="memberships")
    user_id = models.CharField(max_length=40, db_index=True)
    role = id_field()
    rank = models.IntegerField()

    class Meta:
        ordering = ["rank"]


def team_name(team_id: str) -> str:
    return Team.objects.filter(id=team_id).values_list("name", flat=True).first() or team_id
