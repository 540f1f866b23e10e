from pydantic import Field

from meshgov.core.log.events import Event, event
from meshgov.core.shapes import Shape


class Path(Shape):
    via: str
    # None for all the columns that the login reads of the table.
    columns: list[str] | None = None
    # The role of meshgov's through which it leads.
    carrier: str = ""
    # superuser, owner or steward, which is meshgov's own account.
    standing: str = ""


class TableRead(Shape):
    schema_name: str = Field(alias="schema")
    table: str
    columns: list[str]
    paths: list[Path]
    # For a view: the schema, table and name of each column that it is made from.
    behind: list[tuple[str, str, str]] = []
    # For a partition: the schema and the name of each table that it is part of, the nearest first.
    part_of: list[tuple[str, str]] = []


@event("connection")
class ReadersChanged(Event):
    """What one login can read has changed. A large change takes several events."""

    principal: str
    # Its own names and those of its roles. Empty once it reads nothing.
    acts_as: list[str]
    tables: list[TableRead]
    # The schema and the name of each table that it can no longer read.
    lost: list[tuple[str, str]]


class AboutRemovals(Event):
    access_ids: list[str]


@event("connection")
class RemovalsHeld(AboutRemovals):
    """A pass would have taken grants from an unusual share of the agreements in force, and left them as they are."""


@event("connection")
class RemovalsConfirmed(AboutRemovals):
    """An administrator confirmed that these grants are to go."""


@event("connection")
class RemovalsSettled(Event):
    """Nothing is held back any more: the grants are gone, or need not go."""
