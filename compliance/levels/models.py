from datetime import datetime

from django.db import models

from meshgov.core.fields import id_field, shaped

MET, MISSED, UNKNOWN = "met", "missed", "unknown"


class Promise(models.Model):
    """One service level, for as long as it is promised with this value. A measurement, as its spans are."""

    contract_id = id_field(db_index=True)
    team_id = id_field()
    server = models.TextField()
    # Empty for the contract's own.
    access_id = id_field()
    consumer_team = id_field()
    # The one through which it is measured, if it can be.
    connection_id = id_field(db_index=True, default="")
    kind = models.TextField()
    element = models.TextField()
    # In words: 4 hours.
    target = models.TextField()
    # As it is measured: seconds, a time of day, or an instant. Empty if the target cannot be read.
    bound = models.TextField(default="")
    # The percentage of the time for which it must hold.
    objective = models.FloatField()
    began_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    state = models.CharField(max_length=10, default=UNKNOWN)
    reason = models.TextField(default="")
    checked_at = models.DateTimeField(null=True)
    last_span = models.BigIntegerField(null=True)
    # What earlier looks saw, for the levels that one look cannot show.
    memory = shaped(dict[str, datetime], default=dict)

    class Meta:
        ordering = ["id"]


class Span(models.Model):
    """A time in which a promise was seen to be met, or missed. What no span covers is unknown."""

    promise = models.ForeignKey(Promise, on_delete=models.CASCADE, related_name="spans")
    is_met = models.BooleanField()
    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)
