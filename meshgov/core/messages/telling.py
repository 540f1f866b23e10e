"""Says each thing once, to everyone whom it concerns, on each channel that they have."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db import transaction

from meshgov.core import clock
from meshgov.core.messages.models import LIST, PERSON, Message, Told
from meshgov.core.people import queries as people
from meshgov.core.people.models import User
from meshgov.core.teams import queries as teams
from meshgov.core.work import schedule

MAX_SUBJECT, MAX_TEXT = 200, 2500


@dataclass(frozen=True)
class Note:
    subject: str
    text: str
    path: str
    action: str
    # It is never held back to go with others.
    is_urgent: bool = False


@dataclass(frozen=True)
class Audience:
    people: frozenset[str] = frozenset()
    teams: frozenset[str] = frozenset()

    def __or__(self, other: "Audience") -> "Audience":
        return Audience(self.people | other.people, self.teams | other.teams)

    def without(self, actor_id: str) -> "Audience":
        """Nobody is told what they did themselves."""
        return Audience(self.people - {actor_id}, self.teams)


def persons(users: Iterable[User]) -> Audience:
    return Audience(frozenset(user.id for user in users))


def with_role(role: str) -> Audience:
    return persons(people.with_role(role))


def team(team_id: str) -> Audience:
    """Its channels and its approvers, or all its members if it has none."""
    found = teams.approvers(team_id) or User.objects.filter(id__in=teams.member_ids(team_id))
    return persons(found) | Audience(teams=frozenset([team_id]))


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def told_at(key: str) -> datetime | None:
    return Told.objects.filter(key=_digest(key)).values_list("at", flat=True).first()


@transaction.atomic
def tell(audience: Audience, note: Note, *keys: str) -> None:
    """The keys name the things that the note is about. If all have been said, it is not sent."""
    digests, now = set(map(_digest, keys)), clock.now()
    new = digests - Told.objects.in_bulk(digests).keys()
    if keys and not new:
        return
    Told.objects.bulk_create(Told(key, now) for key in new)
    has_mail = bool(settings.MESHGOV_MAIL)
    routes = [
        (PERSON, user.id, has_mail and user.wants_mail)
        for user in User.objects.filter(id__in=audience.people, is_active=True)
    ]
    routes += [
        (kind, id, True) for id in sorted(audience.teams) for kind in teams.channels(id) if kind != LIST or has_mail
    ]
    for channel, recipient, is_sent in routes:
        Message.objects.create(
            channel=channel,
            recipient=recipient,
            subject=one_line(note.subject, MAX_SUBJECT),
            text=_cut(note.text.strip(), MAX_TEXT),
            path=note.path,
            action=note.action,
            is_urgent=note.is_urgent,
            created_at=now,
            due_at=now,
            status=Message.PENDING if is_sent else "",
        )
        if is_sent:
            send_soon(channel, recipient)


def outdate(path: str, action: str) -> None:
    """Somebody has done what these messages ask, so they are no longer news in the portal."""
    Message.objects.filter(path=path, action=action, read_at=None).update(read_at=clock.now())


def send_soon(channel: str, recipient: str) -> None:
    schedule.now(*(("mail", "") if channel in (PERSON, LIST) else (channel, recipient)))


def one_line(text: str, most: int) -> str:
    return _cut(" ".join(text.split()), most)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
