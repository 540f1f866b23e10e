"""A person's messages, and what an administrator or a team's owner can do about those that did not arrive."""

from django.db import transaction
from django.db.models import Count, Min, QuerySet

from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.messages.models import PERSON, Message
from meshgov.core.messages.telling import send_soon
from meshgov.core.people.queries import emails
from meshgov.core.teams.models import team_name
from meshgov.core.values import Json


def of(actor: Actor) -> QuerySet[Message]:
    return Message.objects.filter(channel=PERSON, recipient=actor.id).reverse()


def undelivered() -> QuerySet[Message]:
    return Message.objects.filter(status__in=(Message.PENDING, Message.FAILED)).exclude(error="")


def troubles(messages: QuerySet[Message]) -> list[Json]:
    """One row for each recipient and cause."""
    rows = messages.values("channel", "recipient", "status", "error").annotate(
        count=Count("id"), since=Min("created_at")
    )
    found = list(rows.order_by("since")[:200])
    addresses = emails(row["recipient"] for row in found if row["channel"] == PERSON)
    return [{**row, "to": addresses.get(row["recipient"]) or team_name(row["recipient"])} for row in found]


@transaction.atomic
def send_again(messages: QuerySet[Message]) -> int:
    for channel, recipient in set(messages.values_list("channel", "recipient")):
        send_soon(channel, recipient)
    return messages.update(status=Message.PENDING, due_at=clock.now(), failures=0)
