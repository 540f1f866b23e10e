from django.db import models

from meshgov.core.fields import id_field, shaped


class Stop(models.Model):
    """A breaking change that the gate blocked. A measurement, since a blocked version leaves no event."""

    # Of the contract and of what breaks, so that a retry is the same row.
    digest = models.CharField(primary_key=True, max_length=64)
    contract_id = id_field()
    team_id = id_field()
    # These three are of the last attempt.
    version = id_field()
    findings = shaped(list[str])
    affected = shaped(list[str])
    attempts = models.IntegerField(default=1)
    first_at = models.DateTimeField()
    last_at = models.DateTimeField(db_index=True)

    class Meta:
        ordering = ["first_at", "digest"]
