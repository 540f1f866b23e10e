from django.db import models

from meshgov.core import folders, names
from meshgov.core.connections.location import S3, Location
from meshgov.core.fields import Projection, id_field, shaped

OBSERVE, ENFORCE = "observe", "enforce"
QUERY_MINUTES = 120


class Connection(Projection):
    id = id_field(primary_key=True)
    position = models.BigIntegerField()
    location = shaped(Location)
    platform = models.CharField(max_length=40)
    address = models.TextField()
    mode = models.CharField(max_length=20)
    environment = id_field()
    query_minutes = models.IntegerField(default=QUERY_MINUTES)
    owners = shaped(dict[str, list[str]])
    team_principals = shaped(dict[str, list[str]])
    user_principals = shaped(dict[str, list[str]])

    class Meta:
        ordering = ["position"]

    @property
    def enforces(self) -> bool:
        return self.mode == ENFORCE

    @property
    def is_sandbox(self) -> bool:
        return self.environment in ("dev", "test")

    @property
    def grants_columns(self) -> bool:
        return self.platform != S3

    def assigns(self, team_id: str, schema: str, table: str) -> bool:
        if not self.grants_columns:
            return any(folders.lies_in(schema, folder) for folder in self.owners.get(team_id, []))
        return names.holds_table(self.owners.get(team_id, []), schema, table)

    def principals_of(self, team_id: str | None, user_id: str | None) -> list[str]:
        return self.user_principals.get(user_id, []) if user_id else self.team_principals.get(team_id or "", [])

    def lists(self, principal: str, team_id: str | None, user_id: str | None) -> bool:
        return any(names.fits(principal, pattern) for pattern in self.principals_of(team_id, user_id))

    @property
    def principal_patterns(self) -> set[str]:
        return {name for listed in (*self.team_principals.values(), *self.user_principals.values()) for name in listed}
