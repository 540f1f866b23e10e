from datetime import timedelta

from django.db import models

from compliance.incidents.events import REPAIRED, Failure
from meshgov.core.fields import Projection, id_field, shaped

OPEN, RESOLVED = "open", "resolved"


class Incident(Projection):
    id = id_field(primary_key=True)
    position = models.BigIntegerField(db_index=True)
    kind = models.CharField(max_length=20)
    # One of the two is empty.
    contract_id = id_field(db_index=True)
    connection_id = id_field()
    team_id = id_field()
    checks = shaped(list[Failure])
    affected = shaped(list[str])
    ever_affected = shaped(list[str])

    began_at = models.DateTimeField(null=True)
    opened_at = models.DateTimeField()
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.CharField(max_length=40, default="")
    resolved_at = models.DateTimeField(null=True, db_index=True)
    cause = models.CharField(max_length=20, default="")

    class Meta:
        ordering = ["position"]

    @property
    def status(self) -> str:
        return RESOLVED if self.resolved_at else OPEN

    @property
    def time_to_detect(self) -> timedelta | None:
        """At most: it is counted from when all was last seen to be well."""
        return self.opened_at - self.began_at if self.began_at else None

    @property
    def time_to_repair(self) -> timedelta | None:
        return self.resolved_at - self.opened_at if self.resolved_at and self.cause == REPAIRED else None
