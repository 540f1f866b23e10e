"""Carries out orders on one connection."""

from datetime import datetime

from compliance.monitors.probe.orders import CLOCKS, ROWS, SCHEMA, Order
from contracts.checks import gauges, runner
from contracts.checks import measures as m
from contracts.checks.fields import Subject
from contracts.checks.results import Run
from contracts.checks.source import Options, Reread, Source
from contracts.platforms import catalogue
from contracts.platforms.sql.warehouse import Warehouse
from contracts.spec.model import Contract, Located, Server, Table
from meshgov.core import names
from meshgov.core.errors import MeshError
from meshgov.core.values import Json

MEMORY = 512 * 2**20


class Probe:
    def __init__(self, credentials: dict[str, str]) -> None:
        self.credentials = credentials
        self.source: Source | None = None
        # A thousand contracts on one database share one sign-in.
        self._signed_in: Warehouse[object] | None = None

    def carry_out(self, order: Order) -> Json:
        contract, server = Contract(order.contract), Server(order.server)
        options = Options(
            datetime.fromisoformat(order.now),
            self.credentials,
            schema_only=order.kind == SCHEMA,
            memory=MEMORY,
            jobs=1,
            admits=lambda *table: names.holds_table(order.parts, *table),
            absence_fails=True,
            profiles=order.kind == ROWS,
        )
        if order.kind == CLOCKS:
            return self._clocks(contract, server, options, order.columns)
        run = runner.run(contract, [server], self._opened, options)
        return {"run": run.as_json(), "profiles": _profiles(run)}

    def _opened(self, contract: Contract, server: Server, options: Options) -> Source:
        if not self._signed_in:
            self.source = catalogue.opened(contract, server, options)
            self._signed_in = self.source if isinstance(self.source, Warehouse) else None
        if self._signed_in:
            self.source = self._signed_in.lent_to(contract, server, options)
        assert self.source
        return self.source

    def _clocks(self, contract: Contract, server: Server, options: Options, columns: dict[str, bool]) -> Json:
        try:
            source = self._opened(contract, server, options)
        except MeshError as error:
            return {path: {"problem": error.detail} for path in columns}
        found: Json = {}
        try:
            for table in contract.tables:
                wanted = {contract.by_path[path]: both for path, both in columns.items()}
                found |= _ends(source, table, {one: both for one, both in wanted.items() if one.table is table})
        finally:
            source.close()
        return found

    def interrupt(self) -> None:
        if self.source:
            self.source.interrupt()


def _ends(source: Source, table: Table, wanted: dict[Located, bool]) -> Json:
    while wanted:
        try:
            return _read_ends(source, Subject(table, source.describe(table)), wanted)
        except Reread:
            continue
        except (m.Unmeasured, MeshError) as error:
            key = "missing" if isinstance(error, MeshError) and error.code in runner.ABSENT else "problem"
            return {one.path: {key: str(error)} for one in wanted}
    return {}


def _read_ends(source: Source, subject: Subject, wanted: dict[Located, bool]) -> Json:
    found: Json = {}
    measures: dict[m.Newest, str] = {}
    for one, both in wanted.items():
        if not (field := subject.fields.get(one.field)):
            found[one.path] = {"missing": "the column is missing"}
        elif not (clock := gauges.as_clock(field)):
            found[one.path] = {"problem": "the column holds no dates or timestamps"}
        else:
            measures |= dict.fromkeys([m.Newest(clock), *[m.Oldest(clock)] * both], one.path)
    outcomes = source.ends_of(subject, list(measures)) if measures else {}
    for measure, path in measures.items():
        outcome, end = outcomes[measure], "oldest" if isinstance(measure, m.Oldest) else "newest"
        if isinstance(outcome, m.Measured):
            found.setdefault(path, {})[end] = outcome.value and outcome.value.isoformat()
        else:
            found.setdefault(path, {})["problem"] = str(outcome)
    return found


def _profiles(run: Run) -> Json:
    found: Json = {}
    for measure, outcome in run.profiles.items():
        (field,) = m.fields_of(measure)
        profile = found.setdefault(names.join(field.table.name, field.column.name), {})
        if isinstance(measure, m.Magnitude):
            profile |= dict(zip(("sized", "logs", "squares"), (outcome.count, *outcome.value), strict=True))
        else:
            profile |= {"rows": outcome.total, "nulls": outcome.count}
    return found
