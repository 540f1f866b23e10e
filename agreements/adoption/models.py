from django.db import models

from meshgov.core.fields import id_field, shaped


class Adoption(models.Model):
    """The last adoption that was started from a connection's page, and how far it has come."""

    connection_id = id_field(primary_key=True)
    user_id = models.CharField(max_length=40)
    schemas = shaped(list[str])
    done = models.IntegerField(default=0)
    total = models.IntegerField(default=0)
    summary = models.TextField(default="")
    problems = shaped(list[str], default=list)
    finished_at = models.DateTimeField(null=True)
