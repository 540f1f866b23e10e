"""What the monitors saw. All of it is measurements; what they change is an event of an incident."""

from django.db import models

from meshgov.core.fields import id_field
from meshgov.core.shapes import Shape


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


class Stage(Shape):
    """How one of a monitor's three jobs last went: the schema, the service levels, or the rows."""

    # When the last look began that came to a result, and that result.
    at: str = ""
    result: str = ""
    # Why the last attempt came to none, or what it could not check.
    problem: str = ""


class Watch(models.Model):
    """The monitor of one server of a live contract."""

    contract_id = id_field(db_index=True)
    server = models.TextField()
    connection_id = id_field(db_index=True)


class Ticket(models.Model):
    """A request to scan a contract now. Its id becomes that of the run."""

    id = id_field(primary_key=True)
