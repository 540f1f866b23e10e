"""What the platforms with a catalog and connections share."""

import copy
import math
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Generic, Self, TypeVar

from contracts.checks.fields import Subject, folded
from contracts.checks.measures import Broken, Newest
from contracts.checks.source import Options
from contracts.checks.stored import Held
from contracts.platforms.settings import Settings
from contracts.platforms.sql.grain import Grain
from contracts.platforms.sql.source import Outcomes, Row, SqlSource
from contracts.spec.model import Contract, Server, Table
from meshgov.core import names
from meshgov.core.errors import Invalid, MeshError, Unavailable
from meshgov.core.words import did_you_mean, listed

C = TypeVar("C")


def named(name: str, known: Iterable[str], place: str) -> str:
    """A table's name as the platform has it: exactly so, or else in another letter case."""
    known = list(known)
    matches = [name] if name in known else [other for other in known if folded(other) == folded(name)]
    if not matches:
        detail = f"There is no table {name} in {place}, or this account may not see it.{did_you_mean(name, known)}"
        raise Invalid("no-table", detail)
    if matches[1:]:
        raise Invalid("no-table", f"The table {name} could be {listed(matches, joint='or')}.")
    return matches[0]


class Warehouse(SqlSource, Generic[C]):
    """A platform gives its `dialect`, `connect`, `run`, `tables` and `columns`."""

    # The settings that stand before a table's name, outermost first.
    levels: tuple[str, ...] = ("schema",)
    _is_lent = False

    def __init__(self, contract: Contract, server: Server, options: Options) -> None:
        super().__init__(contract, server, options)
        self.settings = Settings(server, options.environment)
        self._open, self._lock = ExitStack(), threading.Condition()
        self._idle: list[C] = []
        self._busy: list[C] = []
        # Why there will be no further connection.
        self._refusal: Unavailable | None = None
        self._found: dict[Table, tuple[str, ...]] = {}
        self._listed: dict[tuple[str, ...], list[str]] = {}
        # SQL for the columns that are not read by their own names.
        self.read_as: dict[tuple[str, ...], dict[str, str]] = {}
        # At once, so that a wrong password is one error, and not one for each table.
        with self._borrowed():
            pass

    def lent_to(self, contract: Contract, server: Server, options: Options) -> Self:
        """For another contract in the same database, on the same connections. Closing it leaves them open."""
        other = copy.copy(self)
        SqlSource.__init__(other, contract, server, options)
        other.settings, other._found, other._is_lent = Settings(server, options.environment), {}, True
        return other

    def connect(self) -> AbstractContextManager[C]:
        """A read-only session in UTC. It raises a `MeshError` that names the cause."""
        raise NotImplementedError

    def run(self, connection: C, query: str, seconds: float | None) -> Iterable[Row]:
        """As `execute`."""
        raise NotImplementedError

    def cancel(self, connection: C) -> None:
        """From another thread."""

    def tables(self, above: tuple[str, ...]) -> Iterable[str]:
        raise NotImplementedError

    def columns(self, steps: tuple[str, ...], table: Table) -> Sequence[Held]:
        raise NotImplementedError

    def above(self) -> tuple[str, ...]:
        return tuple(map(self.settings.need, self.levels))

    @contextmanager
    def _borrowed(self) -> Iterator[C]:
        """Under a limit on connections, the tables take turns. One that is lost is not lent again."""
        with self._lock:
            if not self._idle and not self._refusal:
                try:
                    self._idle.append(self._open.enter_context(self.connect()))
                except Unavailable as error:
                    self._refusal = error
            self._lock.wait_for(lambda: self._idle or not self._busy)
            if self._refusal and not self._idle:
                raise Unavailable(self._refusal.code, self._refusal.detail)
            self._busy.append(connection := self._idle.pop())
        is_lost = False
        try:
            yield connection
        except Unavailable as error:
            is_lost = error.code == "connection-lost"
            raise
        finally:
            with self._lock:
                self._busy.remove(connection)
                self._idle += [connection] * (not is_lost)
                self._lock.notify_all()

    def execute(self, query: str, seconds: float | None = None) -> list[Row]:
        with self._borrowed() as connection:
            return list(self.run(connection, query, seconds))

    def describe(self, table: Table) -> Sequence[Held]:
        """A physicalName may bring its own schema."""
        own, usual = names.split(table.physical_name) if table.physical_name else (table.name,), self.above()
        *steps, name = (*usual, *own)[: max(0, len(usual) + 1 - len(own))] + own[-len(usual) - 1 :]
        if (above := tuple(steps)) not in self._listed:
            self._listed[above] = list(self.tables(above))
        # An exact name needs no other, and asking about each of a thousand tables for each contract would be slow.
        seen = [name] if name in self._listed[above] else self._listed[above]
        seen = [other for other in seen if self.options.admits(*above, other)]
        self._found[table] = (*above, named(name, seen, ".".join(above) or "the database"))
        return self.columns(self._found[table], table)

    def ends_of(self, subject: Subject, measures: Sequence[Newest]) -> Outcomes:
        """With no count of the rows, so that an index can answer."""
        self.narrowings[subject.table] = None
        plan = self.plan(subject.table, measures)
        found = (self.gauged(scan, [])[0] for scan in plan.scans.values())
        return plan.skipped | {measure: outcome for some in found for measure, outcome in some.items()}

    def relation(self, table: Table) -> str:
        return self.dialect.quoted(*self._found[table])

    def grain(self, table: Table) -> Grain:
        return Grain(self.dialect, self.relation(table), names=self.read_as.get(self._found[table]))

    def interrupt(self) -> None:
        for connection in list(self._busy):
            # Whatever the driver raises, the run is ending anyway.
            with suppress(Exception):
                self.cancel(connection)

    def close(self) -> None:
        if not self._is_lent:
            self._open.close()


class Cluster(Warehouse[C]):
    """A platform on which an account may be unable to set a time limit, so that queries are cancelled from here."""

    _is_stopped = False

    def execute(self, query: str, seconds: float | None = None) -> list[Row]:
        deadline, done = time.monotonic() + (seconds or math.inf), threading.Event()

        def is_over() -> bool:
            return self._is_stopped or time.monotonic() >= deadline

        def watch(connection: C) -> None:
            # Again and again, since a query that is still being planned may not be found.
            while not done.wait(0.2):
                if is_over():
                    with suppress(Exception):
                        self.cancel(connection)

        if not self._is_stopped:
            with self._borrowed() as connection:
                watcher = threading.Thread(target=watch, args=(connection,), daemon=True)
                watcher.start()
                try:
                    return list(self.run(connection, query, seconds))
                except (Broken, MeshError):
                    if not is_over():
                        raise
                finally:
                    done.set()
                    watcher.join()
        if self._is_stopped:
            raise Unavailable("platform-busy", "The run was interrupted.")
        raise Broken(f"the query took over {seconds:g} s")

    def interrupt(self) -> None:
        self._is_stopped = True
