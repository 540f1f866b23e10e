from django.db import models

from meshgov.core.fields import Projection, id_field

WARN, BLOCK = "warn", "block"


class Policy(Projection):
    id = id_field(primary_key=True)
    position = models.BigIntegerField(db_index=True)
    # Of its latest event. An outcome holds as long as this stays the same.
    last_position = models.BigIntegerField()
    name = id_field()
    applies_to = id_field()
    subject = models.CharField(max_length=20)
    rule = models.TextField()
    message = models.TextField()
    effect = models.CharField(max_length=10)
    enabled = models.BooleanField()
    saved_at = models.DateTimeField()
    saved_by = models.CharField(max_length=40)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name
