from datetime import datetime

from meshgov.core.log.events import Event, event
from meshgov.core.shapes import Shape

INCIDENT = "incident"
# What an incident is about.
CHECKS, UNREACHABLE, FORCED = "checks", "unreachable", "forced"
# Who found a failure. Only the same finder can clear it.
SCHEMA, LEVELS, ROWS, POSTED, PLATFORM, GATE = "schema", "levels", "rows", "posted", "platform", "gate"
# Why an incident ended. Only the first is evidence of a repair.
REPAIRED, CLOSED, UNWATCHED = "repaired", "closed", "unwatched"


class Failure(Shape):
    """A check that fails. It holds no value of anybody's data."""

    source: str
    type: str
    # The promise, in words.
    name: str
    server: str | None = None
    model: str | None = None
    field: str | None = None
    result: str = "failed"
    reason: str = ""
    failed_number: int | None = None
    total_number: int | None = None
    # It was found in a part of the rows.
    is_partial: bool | None = None
    # Where it was promised to these agreements alone.
    access_ids: list[str] | None = None

    @property
    def subject(self) -> tuple[str | None, ...]:
        return self.type, self.name, self.model, self.field

    @property
    def identity(self) -> tuple[str | None, ...]:
        return self.source, self.server, *self.subject, *(self.access_ids or ())

    @property
    def place(self) -> str:
        return ".".join(filter(None, (self.model, self.field)))


class Findings(Event):
    checks: list[Failure]
    # The agreements in force that read what fails.
    affected: list[str]


@event(INCIDENT)
class IncidentOpened(Findings):
    """A contract's checks fail, a connection cannot be reached, or a change was forced."""

    kind: str
    data_contract_id: str | None = None
    connection: str | None = None
    team_id: str | None = None
    # The earliest that it can have begun: when all was last seen to be well. Null if that is not known.
    began_at: datetime | None = None


@event(INCIDENT)
class IncidentChanged(Findings):
    """Other checks fail, or other agreements are affected."""


class Remark(Event):
    comment: str = ""


@event(INCIDENT)
class IncidentAcknowledged(Remark):
    """Somebody who answers for it has taken it on."""


@event(INCIDENT)
class IncidentCommented(Remark):
    """Somebody wrote on it."""


@event(INCIDENT)
class IncidentResolved(Remark):
    """It is over. `cause` is repaired, closed (by compliance) or unwatched (what failed is no longer checked)."""

    cause: str
    data_contract_id: str | None = None
    connection: str | None = None
