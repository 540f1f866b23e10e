"""Which messages go out now, and what becomes of them. A flood for one recipient is gathered into one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from django.conf import settings
from django.db.models import F, Min, QuerySet
from django.urls import reverse

from meshgov.core import clock
from meshgov.core.messages.models import PERSON, Message

MOST_IN_A_ROW, WINDOW = 10, timedelta(minutes=10)
# Seconds before each retry. The last repeats for as long as it takes.
RETRIES = (10, 60, 300, 900)


def link(path: str) -> str:
    return f"{settings.MESHGOV_ADDRESS}{path}"


@dataclass(frozen=True)
class Letter:
    """What goes out in one piece: one message, or many for the same recipient."""

    messages: list[Message]

    @property
    def first(self) -> Message:
        return self.messages[0]

    @property
    def is_digest(self) -> bool:
        return len(self.messages) > 1

    @property
    def subject(self) -> str:
        return f"{len(self.messages):,} messages from meshgov" if self.is_digest else self.first.subject

    @property
    def action(self) -> tuple[str, str]:
        if not self.is_digest:
            return self.first.action, link(self.first.path)
        return "Open meshgov", link(reverse("messages" if self.first.channel == PERSON else "inbox"))

    def _rows(self) -> QuerySet[Message]:
        return Message.objects.filter(id__in=[message.id for message in self.messages])

    def sent(self) -> None:
        self._rows().update(status=Message.SENT, sent_at=clock.now(), error="")

    def refused(self, why: str) -> None:
        self._rows().update(status=Message.FAILED, error=why)

    def dropped(self) -> None:
        self._rows().update(status="", error="")

    def postponed(self, why: str, at_least: timedelta = timedelta(0)) -> None:
        postpone(self._rows(), why, at_least)


def postpone(messages: QuerySet[Message], why: str, at_least: timedelta = timedelta(0)) -> None:
    failures = messages.aggregate(least=Min("failures"))["least"] or 0
    wait = max(at_least, timedelta(seconds=RETRIES[min(failures, len(RETRIES) - 1)]))
    messages.update(failures=F("failures") + 1, due_at=clock.now() + wait, error=why)


def keep_in_order(pending: QuerySet[Message], now: datetime) -> None:
    """For one recipient: news waits behind what is to be tried again, unless it is urgent."""
    if retry := next_due(pending.filter(failures__gt=0, due_at__gt=now)):
        pending.filter(due_at__lt=retry, is_urgent=False).update(due_at=retry)


def due_letters(pending: QuerySet[Message], now: datetime) -> Iterator[Letter]:
    due = pending.filter(due_at__lte=now).order_by("channel", "recipient", "id")[:5000]
    for (channel, recipient), group in groupby(list(due), key=lambda message: (message.channel, message.recipient)):
        messages = list(group)
        yield from (Letter([message]) for message in messages if message.is_urgent)
        rest = [message for message in messages if not message.is_urgent]
        lately = Message.objects.filter(channel=channel, recipient=recipient, sent_at__gt=now - WINDOW)
        recent = lately.aggregate(since=Min("sent_at"))["since"]
        if (count := lately.count()) + len(rest) <= MOST_IN_A_ROW:
            yield from (Letter([message]) for message in rest)
        elif rest and count < MOST_IN_A_ROW:
            yield Letter(rest)
        elif rest:
            pending.filter(id__in=[message.id for message in rest]).update(due_at=recent + WINDOW)


def next_due(pending: QuerySet[Message]) -> datetime | None:
    due: datetime | None = pending.aggregate(next=Min("due_at"))["next"]
    return due
