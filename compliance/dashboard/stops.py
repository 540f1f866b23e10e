"""Counts the breaking changes that the gate stops.

A blocked publish is rolled back with all that it wrote. So the attempt is only noted in memory while the command
runs, and is written down once the command is over.
"""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta

from django.db import DatabaseError, transaction
from django.db.models import F
from django.http import HttpRequest, HttpResponse

from agreements.gate import impact
from compliance.dashboard.models import Stop
from contracts.changes.catalogue import BREAKING
from contracts.events import Change, DataContractUpdated
from meshgov.core import clock
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import follows, guards
from meshgov.core.values import Json, to_json
from meshgov.core.words import counted

log = logging.getLogger(__name__)
KEEP, MOST_FINDINGS = timedelta(days=731), 20
_attempts = ContextVar[dict[str, DataContractUpdated] | None]("attempts", default=None)


@guards(DataContractUpdated)
def note_attempt(tx: Tx, event: DataContractUpdated) -> None:
    if (attempts := _attempts.get()) is not None and not event.emergency:
        attempts[event.id] = event


@follows(DataContractUpdated)
def forget_attempt(tx: Tx, recorded: Recorded[DataContractUpdated]) -> None:
    if attempts := _attempts.get():
        attempts.pop(recorded.event.id, None)


@contextmanager
def counting() -> Iterator[None]:
    """For use around commands, outside their transactions."""
    attempts: dict[str, DataContractUpdated] = {}
    token = _attempts.set(attempts)
    try:
        yield
    finally:
        _attempts.reset(token)
        for event in attempts.values():
            if event.change:
                with _harmless():
                    _count(_answer_to(event, event.change, clock.now()), event.team_id, clock.now())


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def respond(request: HttpRequest) -> HttpResponse:
        with counting():
            return get_response(request)

    return respond


def count_answer(answer: Json, team_id: str, now: datetime) -> None:
    """`answer` is that of `impact`."""
    with _harmless():
        _count(answer, team_id, now)


@contextmanager
def _harmless() -> Iterator[None]:
    """The caller is owed the gate's answer, whatever becomes of a statistic."""
    try:
        yield
    except DatabaseError as error:
        log.warning("A stopped change could not be counted: %s", error)


def _answer_to(event: DataContractUpdated, change: Change, now: datetime) -> Json:
    """Asked anew, since something other than the gate may have refused the version."""
    blocking = (hit for hit in impact.hits(event.id, change.findings, now) if not hit.is_cleared(now))
    affected = [{"accessId": hit.agreement.id} for hit in blocking]
    return change.dump() | {"dataContractId": event.id, "version": event.version, "affected": affected}


def _count(answer: Json, team_id: str, now: datetime) -> None:
    breaking = [finding for finding in answer["findings"] if finding["level"] == BREAKING]
    if not breaking or (answer["versionOk"] and not answer["affected"]):
        return
    # Neither the candidate's number nor a minor release beneath it makes it another change.
    identity = [answer["dataContractId"], answer["baseVersion"].partition(".")[0], sorted(f["id"] for f in breaking)]
    digest = hashlib.sha256(to_json(identity).encode(errors="replace")).hexdigest()
    messages = [finding["message"] for finding in breaking[:MOST_FINDINGS]]
    if rest := len(breaking) - len(messages):
        messages.append(counted(rest, "further finding"))
    latest = {
        "team_id": team_id,
        "version": answer["version"],
        "findings": messages,
        "affected": [one["accessId"] for one in answer["affected"]],
        "last_at": now,
    }
    first = Stop(digest, answer["dataContractId"], attempts=0, first_at=now, **latest)
    with transaction.atomic():
        Stop.objects.filter(last_at__lt=now - KEEP).delete()
        Stop.objects.bulk_create([first], ignore_conflicts=True)
        Stop.objects.filter(digest=digest).update(attempts=F("attempts") + 1, **latest)
