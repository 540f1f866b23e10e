"""What the database platforms share: how one describes itself, and the errors of signing in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple

from meshgov.core.connections.location import MYSQL, POSTGRES, Location
from meshgov.core.errors import Invalid, Unavailable
from meshgov.core.values import Json
from meshgov.core.words import did_you_mean, listed


class Described(NamedTuple):
    schema: str
    name: str
    is_view: bool
    comment: str
    # Columns and constraints, as they stand between the brackets of CREATE TABLE.
    parts: list[str]
    # Each foreign key, with the table that it leads to.
    references: list[tuple[tuple[str, str], str]]
    width: int


@dataclass
class Description:
    server: Json
    dialect: str
    tables: list[Described]
    schema_comments: dict[str, str] = field(default_factory=dict)


def describe(location: Location, password: str | None) -> Description:
    """From the catalog. It reads no row of any table."""
    if location.platform not in (POSTGRES, MYSQL):
        raise Invalid("unsupported-platform", "Only PostgreSQL, MySQL and MariaDB describe their own tables.")
    found: Description = import_module(f"contracts.platforms.{location.platform}").describe(location, password)
    return found


def require_schemas(wanted: Iterable[str], known: Iterable[str]) -> None:
    known = sorted(set(known))
    for name in (name for name in wanted if name not in known):
        hint = did_you_mean(name, known) or (f" Try {listed(known, joint='or')}." if known else "")
        raise Invalid("no-tables", f"There is no schema {name} with tables.{hint}")


def unusable(code: str, location: Location, cause: str, advice: str, password: str | None) -> Unavailable:
    cause = " ".join(cause.split()).rstrip(".")
    # A short one would be found in ordinary words, and the stars would give it away.
    cause = cause.replace(password, "***") if password and len(password) > 5 and password != location.user else cause
    who = f" as {location.user}" if location.user else ""
    return Unavailable(code, f"Cannot use {location}{who}: {cause}. {advice}".strip())


WRONG_PASSWORD = "Check the user and the password. In a URL, percent-encode / ? # and %."
UNREACHABLE = "Check the host and the port, and that the server takes connections from this machine."
LOST = "The connection was lost on the way. Try again."
