"""What the reconciler needs from a platform. Nothing outside `provisioning/<platform>` knows any platform's ways.

Nothing here or in those folders imports Django, so that `audit` and `adopt` run with no server.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from meshgov.core import names
from meshgov.core.connections.location import Location
from meshgov.core.words import listed

TableName = tuple[str, str]
# How the roles that meshgov makes begin.
OURS = "meshgov_"
# Why somebody reads without needing an agreement. The steward is meshgov's own account.
SUPERUSER, OWNER, STEWARD = STANDINGS = ("superuser", "owner", "steward")
ALL_COLUMNS = "*"


class Cell(NamedTuple):
    """One physical column. Where a platform knows only files, it is a path, with no table and all columns."""

    schema: str
    table: str
    column: str

    def __str__(self) -> str:
        return names.join(*self) if self.table else self.schema


def files_at(path: str) -> Cell:
    return Cell(path, "", ALL_COLUMNS)


def label(table: TableName) -> str:
    return names.join(*table) if table[1] else table[0]


class Way(NamedTuple):
    """One path by which somebody reads some columns of one table."""

    words: str
    columns: tuple[str, ...]
    # Our role, if the path leads through one.
    carrier: str = ""
    standing: str = ""
    # The role that must be assumed first.
    assume: str = ""
    # The grant behind it, in the platform's own terms. None where there is none to revoke.
    source: Hashable = None


Ways = Mapping[TableName, Sequence[Way]]


@dataclass(frozen=True)
class Grant:
    """What one agreement's role should hold. With no cells, the role should not exist."""

    agreement_id: str
    role: str
    principal: str
    cells: frozenset[Cell]


@dataclass
class Plan:
    # A step stops at its first failure, and is undone where the platform can. Later steps are tried all the same.
    steps: list[list[str]] = field(default_factory=list)
    # Why some of the grant cannot be made, each with what to do about it.
    obstacles: list[str] = field(default_factory=list)
    # What others added to our role. It is reported, never removed.
    remarks: list[str] = field(default_factory=list)

    @property
    def statements(self) -> list[str]:
        return [statement for step in self.steps for statement in step]


class Removal(NamedTuple):
    """How to take away a grant that somebody else made, and how to put it back."""

    revoke: list[str]
    undo: list[str]
    # What else stops working, besides readers.
    breaks: Sequence[str] = ()


@dataclass(frozen=True)
class Check:
    passed: bool
    words: str


class Setup(Protocol):
    """A connection, as far as a platform needs to know it."""

    location: Location
    owners: dict[str, list[str]]

    @property
    def enforces(self) -> bool: ...

    def assigns(self, team_id: str, schema: str, table: str) -> bool: ...


def by_table(cells: Collection[Cell]) -> dict[TableName, list[str]]:
    grouped: defaultdict[TableName, list[str]] = defaultdict(list)
    for schema, table, column in cells:
        grouped[schema, table].append(column)
    return grouped


class Observation(ABC):
    """Who can read what, at one moment. A platform says by which ways each principal reads, and the rest follows."""

    def __init__(self, title: str, tables: Mapping[TableName, Sequence[str]]) -> None:
        self.title, self.tables = title, tables
        self._ways: dict[str, Ways] = {}

    @abstractmethod
    def roles(self) -> Collection[str]:
        """Every name that can stand as a principal, and our own roles."""

    @abstractmethod
    def logins(self) -> Sequence[str]: ...

    @abstractmethod
    def acts_as(self, principal: str) -> Collection[str]:
        """Its own names, and those of the roles that it can use."""

    @abstractmethod
    def find_ways(self, principal: str) -> Ways: ...

    @abstractmethod
    def held(self, role: str) -> set[Cell]:
        """What is granted to one of our roles itself."""

    @abstractmethod
    def plan(self, grant: Grant, *, by_hand: bool) -> Plan:
        """`by_hand` plans for a person with every right, and not for our own account."""

    @abstractmethod
    def removal(self, source: Hashable) -> Removal: ...

    @abstractmethod
    def checks(self, setup: Setup) -> list[Check]:
        """Whether our account has the rights that it needs."""

    def ways(self, principal: str) -> Ways:
        if principal not in self._ways:
            self._ways[principal] = self.find_ways(principal)
        return self._ways[principal]

    def ways_to(self, principal: str, table: TableName) -> Sequence[Way]:
        return self.ways(principal).get(table, ())

    def behind(self, table: TableName) -> Sequence[Cell]:
        """The columns of other tables that a view is made from."""
        return ()

    def part_of(self, table: TableName) -> Sequence[TableName]:
        """The tables of which this is a partition, the nearest first."""
        return ()

    def partitions(self, table: TableName) -> Sequence[TableName]:
        """At any depth."""
        return ()

    def has_sessions(self, role: str) -> bool:
        """Whether somebody is signed in who may keep the role's privileges after losing the role."""
        return False

    def is_missing(self, table: TableName) -> bool:
        return table not in self.tables

    def logins_of(self, role: str) -> list[str]:
        return [login for login in self.logins() if role in self.acts_as(login)]

    def unreadable(self, principal: str, cells: Collection[Cell], *, without: Collection[str]) -> set[Cell]:
        """The cells that the principal could not read if our roles in `without` were gone."""
        return {
            cell
            for cell in cells
            if not any(cell.column in w.columns and w.carrier not in without for w in self.ways_to(principal, cell[:2]))
        }

    def own_ways(self, grant: Grant) -> list[tuple[TableName, Way]]:
        tables = by_table(grant.cells)
        return [(t, way) for t in tables for way in self.ways_to(grant.principal, t) if way.carrier == grant.role]

    def unproved(self, grant: Grant) -> set[Cell]:
        """The cells that the principal could not read if our role were all that it had."""
        return set(grant.cells).difference((*t, column) for t, way in self.own_ways(grant) for column in way.columns)

    def must_assume(self, grant: Grant) -> str | None:
        return next((way.assume for _, way in self.own_ways(grant) if way.assume), None)

    def routes(self, principal: str, cells: Collection[Cell], agreed: Mapping[str, set[Cell]]) -> list[str]:
        """How the principal can read any of the cells, in words, leaving out what is `agreed` for any of its roles."""
        by_route: defaultdict[str, list[Cell]] = defaultdict(list)
        for cell in sorted(set(cells).difference(*(agreed.get(role, ()) for role in self.acts_as(principal)))):
            for words in {way.words for way in self.ways_to(principal, cell[:2]) if cell.column in way.columns}:
                by_route[words].append(cell)
        return [f"{listed(columns)} through {route}" for route, columns in sorted(by_route.items())]


def through(chain: Sequence[str], assume: str = "") -> str:
    """A chain of memberships, in words."""
    words = f"the role{'s' * (len(chain) > 1)} {' > '.join(chain)}" if chain else "a direct grant"
    return f"{words}, after SET ROLE" if assume else words


class Session(Protocol):
    """Raises `Unavailable` when the platform cannot be reached."""

    def observe(self) -> Observation: ...

    def fingerprint(self) -> str:
        """It stays the same only while an observation would. Empty where that is no cheaper to tell."""

    def run(self, step: list[str]) -> str:
        """The platform's complaint, or nothing."""


class Platform(Protocol):
    # Of a file of its statements.
    SUFFIX: str

    def connect(self, at: Location, password: str | None, *, read_only: bool) -> AbstractContextManager[Session]: ...

    def setup_statements(self, setup: Setup, seen: Observation | None) -> str: ...

    def sample_queries(self, at: Location, cells: Collection[Cell], assume: str | None) -> str: ...

    def plain_grants(self, at: Location, grant: Grant) -> list[str]:
        """What gives the same access with no role of ours, for whoever leaves meshgov."""


def platform_of(at: Location) -> Platform:
    # Imported on demand, so that a process which governs no such platform never loads its driver.
    return cast(Platform, import_module(f"agreements.provisioning.{at.platform}.platform"))
