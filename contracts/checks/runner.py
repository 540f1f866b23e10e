"""Runs a contract's checks against its servers: first each table on its own, then what lies between tables."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from contracts.checks import gauges, levels, tables
from contracts.checks import measures as m
from contracts.checks.check import Check, Verdict, skipped
from contracts.checks.fields import Subject
from contracts.checks.results import ERROR, FAILED, ORDER, WARNING, Result, Run
from contracts.checks.source import Options, Reread, Source
from contracts.spec.model import Contract, Server, Table
from contracts.spec.references import References
from meshgov.core.errors import Invalid, MeshError
from meshgov.core.words import listed

if TYPE_CHECKING:
    from contracts.checks.narrowing import Narrowing

T = TypeVar("T")
U = TypeVar("U")
Opener = Callable[[Contract, Server, Options], Source]
# Told what is being done, and which share of it is done.
Watcher = Callable[[str, float], None]
# The codes of the errors that say a table is not there.
ABSENT = ("no-table", "no-data")


def run(
    contract: Contract,
    servers: Sequence[Server],
    opener: Opener,
    options: Options,
    watch: Watcher | None = None,
    *,
    only: Collection[Table] | None = None,
) -> Run:
    wanted = [table for table in contract.tables if only is None or table in only]
    began, is_one = time.monotonic(), len(servers) == 1
    scope = "schema only" if options.schema_only else f"where {options.where}" if options.where else ""
    outcome = Run(
        contract.id, contract.version, servers[0].server or None if is_one else None, options.now, options.now, scope
    )
    for server in servers:
        results, notes = _on_server(outcome, contract, wanted, server, opener, options, watch or (lambda *_: None))
        for result in results:
            result.server = None if is_one else server.server
        outcome.checks += results
        outcome.logs += [note if is_one else f"{server.server}: {note}" for note in dict.fromkeys(notes)]
    if not options.schema_only:
        outcome.checks += [check.result() for check in levels.unchecked(References(contract))]
    outcome.checks.sort(key=lambda result: ORDER.index(result.result))
    outcome.ended += timedelta(seconds=time.monotonic() - began)
    return outcome


def _unreached(table: Table | None, verdict: Verdict) -> Result:
    return Check("presence", "is there", table.name if table else None, None, verdict).result()


def _on_server(
    run: Run, contract: Contract, wanted: list[Table], server: Server, opener: Opener, options: Options, watch: Watcher
) -> tuple[list[Result], list[str]]:
    if not wanted:
        return [_unreached(None, Verdict(ERROR, "the contract describes no table, so there is nothing to check"))], []
    try:
        source = opener(contract, server, options)
    except MeshError as error:
        return [_unreached(None, Verdict(ERROR, error.detail))], []
    try:
        return _Pass(source, wanted, watch, run.profiles).results(), source.notes
    finally:
        source.close()


@dataclass
class _Checked:
    results: list[Result]
    subject: Subject | None = None
    # Its SQL rules, which may read other tables.
    later: list[Check] = field(default_factory=list)


class _Pass:
    def __init__(
        self, source: Source, wanted: list[Table], watch: Watcher, profiles: dict[m.Measure, m.Measured]
    ) -> None:
        self.profiles = profiles
        self.source, self.options, self.wanted, self.watch = source, source.options, wanted, watch
        self.contract, self.references = source.contract, References(source.contract)
        self.condition = None
        self.whole: list[str] = []
        if self.options.where and not self.options.schema_only:
            from contracts.checks import narrowing

            self.condition = narrowing.parse(self.options.where, source.server)

    def results(self) -> list[Result]:
        done = self._side_by_side("Checking tables", self._table, self.wanted)
        subjects = {one.subject.table: one.subject for one in done if one.subject}
        results = [result for one in done for result in one.results]
        if self.options.schema_only:
            return results
        if self.whole and len(self.whole) < len(self.wanted):
            self.source.notes.append(f"All rows of {listed(self.whole)} are checked: --where names other columns.")
        keys = (key for key in self.references.foreign_keys() if key.table in subjects)
        later = [tables.link_check(key, self.contract, subjects) for key in keys]
        later += [check for one in done for check in one.later]
        return results + self._side_by_side("Checking keys and rules", self._between, later)

    def _side_by_side(self, doing: str, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        with ThreadPoolExecutor(self.options.jobs) as pool:
            futures = [pool.submit(work, item) for item in items]
            try:
                while pending := wait(futures, 0.2).not_done:
                    self.watch(doing, min(1, (len(items) - len(pending) + self.source.progress()) / len(items)))
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self.source.interrupt()
                raise
        return [future.result() for future in futures]

    def _narrowing(self, subject: Subject) -> "Narrowing | None":
        if self.condition is None:
            return None
        from contracts.checks.narrowing import Narrowing, names_in

        if (found := Narrowing(self.condition, subject)).applies:
            return found
        self.whole = list(dict.fromkeys([*self.whole, subject.table.name]))
        if len(self.whole) == len(self.wanted):
            raise Invalid("invalid-where", f"--where names {listed(names_in(self.condition))}, and no table has that.")
        return None

    def _table(self, table: Table) -> _Checked:
        while True:
            try:
                return self._read(Subject(table, self.source.describe(table)))
            except Reread:
                continue
            except m.Unsupported as why:
                return _Checked([_unreached(table, skipped(str(why)))])
            except (m.Broken, MeshError) as error:
                if self.options.absence_fails and isinstance(error, MeshError) and error.code in ABSENT:
                    return _Checked([_unreached(table, Verdict(FAILED, "the table is missing"))])
                is_narrowed = self.condition and isinstance(error, m.Broken) and "--where" not in str(error)
                return _Checked([_unreached(table, Verdict(ERROR, f"{error}{' (with --where)' * bool(is_narrowed)}"))])

    def _read(self, subject: Subject) -> _Checked:
        checks = tables.checks_of(subject, self.references, self.source)
        if self.options.schema_only:
            unread = m.Unsupported("the column has no declared type, and no rows are read")
            return _Checked([c.result(unread) for c in checks if c.type in ("presence", "unknown", "type")], subject)
        wanted = dict.fromkeys(
            c.measure for c in checks if c.measure and not isinstance(c.measure, m.Query | m.Orphans)
        )
        profiled = list(gauges.profiled(subject, self.references)) if self.options.profiles else []
        wanted |= dict.fromkeys(profiled)
        linked = tables.linked(subject, self.references)
        found = self.source.measure(subject, list(wanted), linked, where := self._narrowing(subject))
        if where and isinstance(rows := found.get(m.Rows()), m.Measured) and not rows.total:
            self.source.notes.append(f"No row of {subject.table.name} meets --where.")
        self.profiles |= {one: seen for one in profiled if isinstance(seen := found.get(one), m.Measured)}
        outcomes: dict[object, m.Outcome] = {measure: outcome for measure, outcome in found.items()}  # noqa: C416
        now = (check for check in checks if not isinstance(check.measure, m.Query))
        results = [check.result(outcomes.get(check.measure), with_samples=self.options.samples) for check in now]
        later = [check for check in checks if isinstance(check.measure, m.Query)]
        return _Checked([*results, *self._doubts(subject)], subject, later)

    def _doubts(self, subject: Subject) -> Iterator[Result]:
        for doubt in self.source.doubts(subject):
            label, verdict = doubt.field.label if doubt.field else None, Verdict(WARNING, doubt.reason)
            yield Check("reading", "is read in full, and in one way", subject.table.name, label, verdict).result()

    def _between(self, check: Check) -> Result:
        outcome: m.Outcome | None = None
        try:
            if isinstance(check.measure, m.Orphans):
                outcome = self.source.orphans(check.measure)
            elif isinstance(check.measure, m.Query):
                outcome = self.source.answer(check.measure)
        except m.Unmeasured as why:
            outcome = why
        except MeshError as error:
            outcome = m.Broken(error.detail)
        return check.result(outcome, with_samples=self.options.samples)
