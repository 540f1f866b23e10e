"""Checks tables and data frames on Spark."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any

from contracts.checks import measures as m
from contracts.checks.source import Options
from contracts.checks.stored import Held
from contracts.platforms import database
from contracts.platforms.sql.plan import Plan
from contracts.platforms.sql.source import Row
from contracts.platforms.sql.warehouse import Cluster, named
from contracts.platforms.warehouses import spark_session
from contracts.platforms.warehouses.spark_session import ERRORS, FOR_JOINS, FOR_RULES, Job, words
from contracts.platforms.warehouses.spark_sql import SparkDialect, SparkPlan, stored_of
from contracts.spec.model import Contract, Server, Table
from meshgov.core import names
from meshgov.core.errors import Invalid, Unavailable


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except ERRORS as error:
        if spark_session.is_lost(error):
            raise Unavailable("connection-lost", f"Cannot use Spark: {words(error)}. {database.LOST}") from None
        if "SPARK_JOB_CANCELLED" in str(error) or "OPERATION_CANCELED" in str(error):
            raise Unavailable("platform-busy", "Spark stopped the query: it was cancelled.") from None
        raise m.Broken(words(error)) from None


def _may_join(rule: str) -> bool:
    import sqlglot

    with suppress(sqlglot.errors.SqlglotError):
        tree = sqlglot.parse_one(rule, "spark")
        return len([*tree.find_all(sqlglot.exp.Table, sqlglot.exp.Join, sqlglot.exp.Lateral)]) > 1
    return True


class Spark(Cluster[Job]):
    def __init__(self, contract: Contract, server: Server, options: Options) -> None:
        try:
            with _translated():
                super().__init__(contract, server, options)
                self.dialect = SparkDialect(has_variants=not self.session.version.startswith("3."))
                with spark_session.SETTING:
                    self._is_unusual = bool(spark_session.differing(self.session, FOR_RULES))
        except (m.Broken, Unavailable) as why:
            self.close()
            raise (
                why if isinstance(why, Unavailable) else Unavailable("unreachable", f"Cannot use Spark: {why}.")
            ) from None

    @cached_property
    def session(self) -> Any:
        return self._open.enter_context(spark_session.reached(self.settings))

    def connect(self) -> AbstractContextManager[Job]:
        return nullcontext(Job(self.session))

    def execute(self, query: str, seconds: float | None = None) -> list[Row]:
        """A scan reads the session's settings as it starts, so none may start while they are changed for another."""
        is_changed = seconds or (self._is_unusual and (self.options.where or self._has_rules))
        with spark_session.SETTING if is_changed else nullcontext():
            return super().execute(query, seconds)

    @cached_property
    def _has_rules(self) -> bool:
        return any("query" in rule for table in self.contract.tables for one in table.walk() for rule in one.quality)

    def run(self, connection: Job, query: str, seconds: float | None) -> Iterable[Row]:
        slower = FOR_JOINS if seconds and _may_join(query) else {}
        with _translated(), spark_session.changed(self.session, slower):
            return connection.rows(query, FOR_RULES if seconds or self.options.where else {})

    def cancel(self, connection: Job) -> None:
        connection.cancel()

    def above(self) -> tuple[str, ...]:
        """With neither, a name means what it means in the session, which may be a temporary view."""
        if catalog := self.settings.get("catalog"):
            return catalog, self.settings.get("database") or self.settings.need("schema")
        return (schema,) if (schema := self.settings.get("schema") or self.settings.get("database")) else ()

    def tables(self, above: tuple[str, ...]) -> Iterable[str]:
        with suppress(m.Broken):
            rows = self.execute("SHOW TABLES" + f" IN {self.dialect.quoted(*above)}" * bool(above))
            return [name for _, name, is_temporary in rows if not (above and is_temporary)]
        return ()

    def describe(self, table: Table) -> Sequence[Held]:
        own, usual = names.split(table.physical_name) if table.physical_name else (table.name,), self.above()
        steps = (*usual[: max(0, len(usual) + 1 - len(own))], *own)
        try:
            return self._described(table, steps)
        except m.Broken as why:
            if "TABLE_OR_VIEW_NOT_FOUND" not in str(why):
                raise
        above = steps[:-1]
        return self._described(table, (*above, named(steps[-1], self.tables(above), ".".join(above) or "the session")))

    def _described(self, table: Table, steps: tuple[str, ...]) -> Sequence[Held]:
        # A name is parsed as SQL is.
        if "${" in "".join(steps):
            raise m.Unsupported("Spark would take a part of its name for a variable")
        with _translated(), spark_session.SETTING:
            frame = self.session.table(self.dialect.quoted(*steps))
            if frame.isStreaming:
                raise m.Unsupported("it is a stream, which has no end. Check each batch, in foreachBatch")
            fields = frame.schema.fields
        padded = (one.name for one in fields if one.metadata.get("__CHAR_VARCHAR_TYPE_STRING", "").startswith("char"))
        self.read_as[steps] = {name: f"rtrim({self.dialect.quoted(name)})" for name in padded}
        self._found[table] = steps
        return [Held(one.name, stored_of(one.dataType)) for one in fields]

    def plan(self, table: Table, measures: Iterable[m.Measure] = ()) -> Plan:
        return SparkPlan(self.grain(table), measures, self.narrowings[table])


class SparkFrames(Spark):
    """In the frames' own session, where each has a temporary view until `close`."""

    guesses_types = True

    def __init__(self, contract: Contract, server: Server, options: Options, frames: Mapping[Table, Any]) -> None:
        self.frames = frames
        if not frames:
            raise Invalid("no-table", "There is no frame to check.")
        super().__init__(contract, server, options)

    @cached_property
    def session(self) -> Any:
        first, *others = (frame.sparkSession for frame in self.frames.values())
        if not all(spark_session.is_same(first, other) for other in others):
            raise Invalid("several-sessions", "The frames belong to different Spark sessions.")
        return first

    def describe(self, table: Table) -> Sequence[Held]:
        if table not in self.frames:
            raise m.Unsupported("no frame was given for it")
        with _translated(), spark_session.SETTING:
            # Dropping a view uncaches its plan, so the view's must differ from the frame's.
            self.frames[table].where("true").createTempView(view := spark_session.unique_name())
        self._open.callback(spark_session.drop_view, self.session, view)
        return self._described(table, (view,))
