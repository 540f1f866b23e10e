"""What the monitors saw. All of it is measurements; what they change is an event of an incident."""

from datetime import datetime

from django.db import models

from compliance.incidents.events import LEVELS, ROWS, SCHEMA
from compliance.monitors.shifts import Profile
from meshgov.core.fields import id_field, shaped
from meshgov.core.shapes import Shape

STAGES = (SCHEMA, LEVELS, ROWS)


class Look(models.Model):
    """The last look at a connection."""

    connection_id = id_field(primary_key=True)
    tried_at = models.DateTimeField(null=True)
    reached_at = models.DateTimeField(null=True)
    # In a row.
    failures = models.IntegerField(default=0)
    error = models.TextField(default="")


class Found(models.Model):
    """A table or view that really exists, as of the last look that reached its platform."""

    connection_id = id_field(db_index=True)
    schema = models.TextField()
    table = models.TextField()
    # The team that the connection assigns it to. Tables of no team are not kept.
    team_id = id_field()
    contract_id = id_field()

    class Meta:
        ordering = ["connection_id", "schema", "table"]


class Coverage(models.Model):
    """How many tables a team had on a day, and how many of them had a contract."""

    pk = models.CompositePrimaryKey("day", "connection_id", "team_id")
    day = models.DateField()
    connection_id = id_field()
    team_id = id_field()
    tables = models.IntegerField()
    covered = models.IntegerField()


class Spent(models.Model):
    """The query time that a connection's checks took on one UTC day."""

    pk = models.CompositePrimaryKey("connection_id", "day")
    connection_id = id_field()
    day = models.DateField()
    seconds = models.FloatField()


class Watch(models.Model):
    """The monitor of one server of a live contract."""

    contract_id = id_field(db_index=True)
    server = models.TextField()
    # The position of the contract's version.
    version = models.BigIntegerField()
    # Empty if it cannot be checked, and then the obstacle says why.
    connection_id = id_field(db_index=True)
    obstacle = models.TextField()

    class Meta:
        ordering = ["id"]

    def stage(self, kind: str) -> "Stage":
        stages = self.stages.all() if self.pk else ()
        return next((stage for stage in stages if stage.kind == kind), Stage(kind=kind))


class Shifted(Shape):
    path: str
    name: str
    reason: str
    at: datetime


class Stage(models.Model):
    """How one of a monitor's three jobs last went."""

    watch = models.ForeignKey(Watch, on_delete=models.CASCADE, related_name="stages")
    kind = models.CharField(max_length=10)
    # When the last check began that came to a result.
    at = models.DateTimeField(null=True)
    result = models.CharField(max_length=10, default="")
    seconds = models.FloatField(default=0)
    tried_at = models.DateTimeField(null=True)
    # Why the last attempt came to no result, or what it could not check.
    problem = models.TextField(default="")
    # Otherwise the last attempt came to none, and the result is an older one.
    is_concluded = models.BooleanField(default=False)
    due_at = models.DateTimeField(null=True)
    well_at = models.DateTimeField(null=True)
    bad_since = models.DateTimeField(null=True)
    # For the schema: a digest of all that the result rests on.
    key = models.CharField(max_length=64, default="")
    # For the rows, by column.
    profiles = shaped(dict[str, Profile], default=dict)
    shifts = shaped(list[Shifted], default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["watch", "kind"], name="stage_once")]


class Ticket(models.Model):
    """A request to scan a contract now. Its id becomes that of the run."""

    id = id_field(primary_key=True)
    contract_id = id_field()
    # Empty for all.
    server = models.TextField()
    asked_at = models.DateTimeField()
    has_begun = models.BooleanField(default=False)
