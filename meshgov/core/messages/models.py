"""What people were told. Ordinary tables: a message follows from the log, and is no fact of its own."""

from django.db import models

from meshgov.core.fields import id_field

# A person is told in the portal and by e-mail. The other channels are a team's.
PERSON = "person"
LIST, SLACK, TEAMS = CHANNELS = ("email", "slack", "teams")


class Told(models.Model):
    """That one thing has been said. It outlives the messages, so that nothing is said twice."""

    key = models.CharField(primary_key=True, max_length=64)
    at = models.DateTimeField()


class Message(models.Model):
    PENDING, SENT, FAILED = "pending", "sent", "failed"

    channel = models.CharField(max_length=10)
    # The person's id, or the team's.
    recipient = id_field()
    subject = models.TextField()
    text = models.TextField()
    # The page on which to act, and what to do there.
    path = models.TextField()
    action = models.TextField()
    is_urgent = models.BooleanField()
    created_at = models.DateTimeField(db_index=True)
    read_at = models.DateTimeField(null=True)

    # Empty if it stays in the portal.
    status = models.CharField(max_length=10, default="")
    due_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)
    error = models.TextField(default="")

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["recipient", "channel"], name="message_by_recipient"),
            models.Index(fields=["path"], name="message_by_path"),
            models.Index(fields=["status", "channel", "due_at"], name="message_next"),
        ]
