from django.db import models

from meshgov.core import names
from meshgov.core.connections.location import Location
from meshgov.core.fields import Projection, id_field, shaped

OBSERVE, ENFORCE = "observe", "enforce"


class Connection(Projection):
    id = id_field(primary_key=True)
    position = models.BigIntegerField()
    location = shaped(Location)
    platform = models.CharField(max_length=40)
    address = models.TextField()
    mode = models.CharField(max_length=20)
    environment = id_field()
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

    def assigns(self, team_id: str, schema: str, table: str) -> bool:
        """Whether the table lies in the team's part. `sales` is a whole schema, `sales.orders` one table of it."""
        patterns = map(names.split, self.owners.get(team_id, []))
        return any(all(map(names.fits, (schema, table), steps)) for steps in patterns)

    def principals_of(self, team_id: str | None, user_id: str | None) -> list[str]:
        return self.user_principals.get(user_id, []) if user_id else self.team_principals.get(team_id or "", [])

    def lists(self, principal: str, team_id: str | None, user_id: str | None) -> bool:
        return any(names.fits(principal, pattern) for pattern in self.principals_of(team_id, user_id))

    @property
    def principal_patterns(self) -> set[str]:
        return {name for listed in (*self.team_principals.values(), *self.user_principals.values()) for name in listed}
