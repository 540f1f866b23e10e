from django.db import models

from agreements.provisioning.events import TableRead
from agreements.provisioning.leftovers import OldGrant
from meshgov.core.fields import Projection, id_field, shaped


class Pass(models.Model):
    """What the last reconcile of a connection saw. A measurement, so no projection."""

    connection_id = id_field(primary_key=True)
    # Whoever asks for a pass raises `asked`, and waits until `answered` has caught up.
    asked = models.BigIntegerField(default=0)
    answered = models.BigIntegerField(default=0)
    finished_at = models.DateTimeField(null=True)
    error = models.TextField(default="")
    # Each role that the connection lists as a principal, with the logins that can use it.
    principals = shaped(dict[str, list[str]], default=dict)
    observed_at = models.DateTimeField(null=True)
    # Of the platform and the agreements, if the last whole pass found nothing to do or to record.
    fingerprint = models.CharField(max_length=64, default="")


class Sighting(models.Model):
    """A run of passes that came on time, and that all saw the platform or all failed to.

    A measurement, but kept for good, also when the connection is deleted: without it, that time counts as not observed.
    """

    connection_id = id_field(db_index=True)
    address = models.TextField()
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    # How long after one pass the next still counted as on time.
    slack_seconds = models.FloatField()
    # Of the last pass. Empty if they saw the platform.
    error = models.TextField(default="")

    class Meta:
        ordering = ["id"]


class Leftover(models.Model):
    """What others granted for an agreement's columns, as the last pass saw it. A measurement too."""

    agreement_position = models.BigIntegerField(primary_key=True)
    connection_id = id_field(db_index=True)
    grants = shaped(list[OldGrant])


class Login(Projection):
    """One that can read something on a connection."""

    pk = models.CompositePrimaryKey("connection_id", "name")
    connection_id = id_field()
    name = models.TextField()
    acts_as = shaped(list[str])
    # Of all that it reads, so that a pass with no news loads none of that.
    digest = models.CharField(max_length=64)


class Readable(Projection):
    pk = models.CompositePrimaryKey("connection_id", "login", "schema", "table")
    connection_id = id_field()
    login = models.TextField()
    schema = models.TextField()
    table = models.TextField()
    read = shaped(TableRead)
    standing = models.CharField(max_length=20)

    class Meta:
        indexes = [models.Index(fields=["connection_id", "table"], name="readable_by_table")]


class Hold(Projection):
    """The removals that wait for an administrator, and those that one has confirmed, by agreement."""

    connection_id = id_field(primary_key=True)
    position = models.BigIntegerField()
    waiting = shaped(list[str], default=list)
    confirmed = shaped(list[str], default=list)
