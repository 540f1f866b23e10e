"""Due work. The database holds it; a nudge only saves the wait for the next sweep."""

import contextlib
import queue as queues
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db import connection, transaction

from meshgov.core import clock

DEADLINES, GRANTS, MESSAGES, SLOW = "deadlines", "grants", "messages", "slow"
# How many jobs of each queue one process runs at once. No queue can take another's slots,
# so a hanging webhook, mail server or warehouse never keeps an agreement from ending.
SLOTS = {DEADLINES: 1, GRANTS: 4, MESSAGES: 3, SLOW: 15}

# Takes the key and the time. Returns when to run again, or None if nothing is left to do.
Run = Callable[[str, datetime], datetime | None]


@dataclass(frozen=True)
class Handler:
    run: Run
    queue: str
    on_start: Callable[[], Iterable[str]]
    # Its share of the queue's slots in one process.
    turns: threading.Semaphore


HANDLERS: dict[str, Handler] = {}
# One waiting nudge for each queue is enough, since whoever takes it runs all that is due.
NUDGES: dict[str, queues.Queue[None]] = {name: queues.Queue(maxsize=1) for name in SLOTS}


def handler(
    kind: str, *, queue: str, on_start: Callable[[], Iterable[str]] = list, at_once: int | None = None
) -> Callable[[Run], Run]:
    """Registers work. It may run again after a crash. `on_start` gives the keys to run whenever a server starts.

    `at_once` keeps work that may take long from filling its queue.
    """

    def register(run: Run) -> Run:
        HANDLERS[kind] = Handler(run, queue, on_start, threading.Semaphore(at_once or SLOTS[queue]))
        return run

    return register


def at(due: datetime, kind: str, key: str) -> None:
    """Makes sure that the work runs no later than `due`. It commits with the caller's transaction."""
    queue = HANDLERS[kind].queue
    # One statement, since the ORM's two would race with a worker that is deleting the finished row.
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO core_work (kind, key, queue, due_at, lease, attempts) VALUES (%s, %s, %s, %s, '', 0) "
            "ON CONFLICT (kind, key) DO UPDATE SET due_at = excluded.due_at "
            "WHERE core_work.due_at IS NULL OR core_work.due_at > excluded.due_at",
            [kind, key, queue, connection.ops.adapt_datetimefield_value(due)],
        )
    if due <= clock.now():
        transaction.on_commit(lambda: nudge(queue))


def now(kind: str, key: str) -> None:
    at(clock.now(), kind, key)


def nudge(queue: str) -> None:
    with contextlib.suppress(queues.Full):
        NUDGES[queue].put_nowait(None)


def start_standing_work() -> None:
    for kind, registered in HANDLERS.items():
        for key in registered.on_start():
            now(kind, key)
