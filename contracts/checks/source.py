"""The one interface to a platform that holds data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from contracts.checks.fields import Field, Subject
from contracts.checks.measures import Measure, Measured, Newest, Orphans, Outcome, Query
from contracts.checks.stored import Held
from contracts.spec.model import Contract, Server, Table

if TYPE_CHECKING:
    from contracts.checks.narrowing import Narrowing


@dataclass(frozen=True)
class Options:
    now: datetime
    # Where credentials and `${NAME}` are looked up.
    environment: Mapping[str, str] = field(default_factory=dict)
    # Where a relative path is looked for before the working directory.
    folder: Path = Path()
    where: str = ""
    schema_only: bool = False
    samples: bool = True
    # In bytes. Nothing means the default.
    memory: int | None = None
    rule_seconds: float = 60
    # How many tables are checked side by side.
    jobs: int = 4
    # Whether anybody will ask for the progress.
    watched: bool = False
    # Given a schema and a table, whether it may be seen at all.
    admits: Callable[..., bool] = lambda *_: True
    # Otherwise a table that is not there is an error, since the path or the account may be the wrong one.
    absence_fails: bool = False
    # Whether each column's nulls and scale are measured too.
    profiles: bool = False


class Doubt(NamedTuple):
    """What a reader could not settle. It becomes a warning."""

    field: Field | None
    reason: str


class Reread(Exception):
    """A reader has learnt something from the whole of the data that its start did not show. The table starts over."""


class Source:
    """One server's data. Its methods are called from several threads, but for one table from one at a time.

    A `MeshError` ends the table, or the server if it comes from the constructor.
    """

    # Whether rows can fail to parse.
    parses = False
    # Whether a column that holds only nulls may have got its type by accident, as in a file or a frame.
    guesses_types = False
    # Otherwise INT, SMALLINT and BIGINT are names of one type.
    has_integer_widths = True

    def __init__(self, contract: Contract, server: Server, options: Options) -> None:
        self.contract, self.server, self.options = contract, server, options
        self.notes: list[str] = []

    def describe(self, table: Table) -> Sequence[Held]:
        """The columns, with as little reading as the platform allows. `Unsupported` leaves the table out."""
        raise NotImplementedError

    def measure(
        self, subject: Subject, measures: Sequence[Measure], linked: Sequence[Field], where: "Narrowing | None"
    ) -> Mapping[Measure, Outcome]:
        """All at once. `linked` are the fields that `orphans` will be asked about afterwards."""
        raise NotImplementedError

    def ends_of(self, subject: Subject, measures: Sequence[Newest]) -> Mapping[Measure, Outcome]:
        """Only the newest and oldest times, as cheaply as the platform can."""
        return self.measure(subject, measures, (), None)

    def orphans(self, measure: Orphans) -> Measured:
        """Called once both tables are measured. It may raise `Unmeasured`, as `answer` may."""
        raise NotImplementedError

    def answer(self, query: Query) -> Measured:
        raise NotImplementedError

    def doubts(self, subject: Subject) -> Sequence[Doubt]:
        return ()

    def progress(self) -> float:
        """The tables that are being read, each counted by the share of it that is done."""
        return 0

    def interrupt(self) -> None:
        """Asks running queries to stop."""

    def close(self) -> None:
        pass
