"""What the reconciler needs from a platform. Nothing outside `provisioning/<platform>` knows any platform's ways."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from meshgov.core import names
from meshgov.core.connections.models import Connection


class Cell(NamedTuple):
    """One physical column."""

    schema: str
    table: str
    column: str

    def __str__(self) -> str:
        return names.join(*self)


@dataclass(frozen=True)
class Grant:
    """What one agreement's role should hold. With no cells, the role should not exist."""

    agreement_id: str
    role: str
    principal: str
    cells: frozenset[Cell]


@dataclass
class Plan:
    # Each step is all or nothing, and is tried even if an earlier one failed.
    steps: list[list[str]] = field(default_factory=list)
    # Why some of the grant cannot be made, each with what to do about it.
    obstacles: list[str] = field(default_factory=list)
    # What others added to our role. It is reported, never removed.
    remarks: list[str] = field(default_factory=list)

    @property
    def statements(self) -> list[str]:
        return [statement for step in self.steps for statement in step]


@dataclass(frozen=True)
class Check:
    passed: bool
    words: str


class Observation(Protocol):
    """Who can read what, at one moment."""

    def roles(self) -> Collection[str]: ...

    def plan(self, grant: Grant, *, by_hand: bool) -> Plan:
        """`by_hand` plans for a person with every right, and not for our own account."""

    def held(self, role: str) -> set[Cell]:
        """What is granted to the role itself."""

    def unreadable(self, principal: str, cells: Collection[Cell], *, without: frozenset[str]) -> set[Cell]:
        """The cells that the principal could not read if the roles in `without` were gone."""

    def must_assume(self, principal: str, role: str) -> bool: ...

    def routes(self, principal: str, cells: Collection[Cell], agreed: Mapping[str, set[Cell]]) -> list[str]:
        """How the principal can read any of the cells, in words, leaving out what is `agreed` for any of its roles."""

    def logins_of(self, role: str) -> list[str]: ...

    def has_sessions(self, role: str) -> bool:
        """Whether any login that can use the role is signed in."""

    def checks(self, connection: Connection) -> list[Check]: ...


class Session(Protocol):
    """Raises `Unavailable` when the platform cannot be reached."""

    def observe(self) -> Observation: ...

    def run(self, step: list[str]) -> str:
        """The platform's complaint, or nothing."""


class Platform(Protocol):
    def connect(self, connection: Connection, password: str) -> AbstractContextManager[Session]: ...

    def setup_statements(self, connection: Connection, seen: Observation | None) -> str: ...

    def sample_queries(self, cells: Collection[Cell], assume: str | None) -> str: ...


def platform_of(connection: Connection) -> Platform:
    # Imported on demand, so that a process which governs no such platform never loads its driver.
    return cast(Platform, import_module(f"agreements.provisioning.{connection.platform}.platform"))
