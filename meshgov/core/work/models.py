from django.db import models

from meshgov.core.fields import id_field


class Work(models.Model):
    """Something to do at or after `due_at`. There is one row for a kind and key, so it never runs twice at once."""

    kind = models.CharField(max_length=40)
    key = id_field()
    queue = models.CharField(max_length=20)
    # Emptied when a run begins. If it is set again meanwhile, another run follows.
    due_at = models.DateTimeField(null=True, db_index=True)
    leased_until = models.DateTimeField(null=True, db_index=True)
    lease = models.CharField(max_length=32)
    attempts = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="work_once")]
