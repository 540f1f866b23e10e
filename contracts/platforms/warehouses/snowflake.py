"""Checks tables on Snowflake."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from contracts.checks.measures import Broken
from contracts.checks.stored import Held
from contracts.platforms.settings import plain
from contracts.platforms.sql.source import Row
from contracts.platforms.sql.warehouse import Warehouse
from contracts.platforms.warehouses.snowflake_dialect import SnowflakeDialect, held_as
from contracts.platforms.warehouses.snowflake_session import Connection, Error, signed_in, words
from contracts.spec.model import Table
from meshgov.core.errors import Invalid, Unavailable

_CANCELLED, _NO_WAREHOUSE, _LATE = 604, 606, 630
# From here on, the number of an error is the driver's own or the session's, and not the query's.
_NOT_THE_QUERY = 250000
# The most rows that SHOW gives.
_PAGE = 10_000


def _spellings(name: str) -> list[str]:
    """In capitals, as Snowflake reads a name without quotes, or else as it is written."""
    if quoted := re.fullmatch('"(.+)"', name):
        return [quoted[1].replace('""', '"')]
    return list(dict.fromkeys([name.upper(), name]))


class Snowflake(Warehouse[Connection]):
    dialect: SnowflakeDialect = SnowflakeDialect()
    has_integer_widths = False
    _session: Connection | None = None
    # Each database and schema, as Snowflake spells them.
    _places: dict[tuple[str, ...], tuple[str, ...]]

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """One session runs all queries side by side, so a passcode or a browser is needed only once."""
        if self._session:
            yield self._session
            return
        self._session, self._places = signed_in(self.settings), {}
        with closing(self._session):
            yield self._session

    def run(self, connection: Connection, query: str, seconds: float | None) -> Iterable[Row]:
        try:
            with connection.cursor() as cursor:
                cursor.execute(query, timeout=math.ceil(seconds) if seconds else None)
                return list(cursor)
        except (Error, OSError) as error:
            raise self._failure(error, seconds) from None

    def _failure(self, error: Error | OSError, seconds: float | None) -> Exception:
        why, number = plain(words(error)), error.errno or 0
        if number == _NO_WAREHOUSE:
            advice = (
                f"Give the server a warehouse that this role may use, or set {self.settings.variable('WAREHOUSE')}."
            )
            return Unavailable("no-warehouse", f"Snowflake has no warehouse to run the query on. {advice}")
        if number == _CANCELLED and seconds:
            return Broken(f"the query took over {seconds:g} s")
        if number in (_CANCELLED, _LATE):
            return Unavailable("platform-busy", f"Snowflake stopped the query: {why}.")
        if isinstance(error, OSError) or not 0 < number < _NOT_THE_QUERY:
            return Unavailable("connection-lost", f"The connection to Snowflake was lost: {why}. Try again.")
        return Broken(why)

    def cancel(self, connection: Connection) -> None:
        self.run(connection, f"SELECT SYSTEM$CANCEL_ALL_QUERIES({connection.session_id})", 10)

    def above(self) -> tuple[str, ...]:
        return self.settings.place("database"), self.settings.place("schema")

    def tables(self, above: tuple[str, ...]) -> Iterable[str]:
        """SHOW and DESCRIBE need no running warehouse, so `--schema-only` wakes none."""
        refusals = []
        for place in itertools.product(*map(_spellings, above)):
            try:
                found = self._objects(place)
            except Broken as why:
                refusals.append(why)
                continue
            self._places[above] = place
            return found
        detail = f"There is no schema {'.'.join(above)}, or this role may not see it. Snowflake says: {refusals[0]}."
        raise Invalid("no-table", detail)

    def _objects(self, place: tuple[str, ...]) -> list[str]:
        query = f"SHOW TERSE OBJECTS IN SCHEMA {self.dialect.quoted(*place)} LIMIT {_PAGE}"
        found = page = [row[1] for row in self.execute(query)]
        while len(page) == _PAGE:
            page = [row[1] for row in self.execute(f"{query} FROM {self.dialect.text(page[-1])}")]
            found = found + page
        return list(dict.fromkeys(found))

    def relation(self, table: Table) -> str:
        *above, name = self._found[table]
        return self.dialect.quoted(*self._places[tuple(above)], name)

    def columns(self, steps: tuple[str, ...], table: Table) -> Sequence[Held]:
        held = [Held(row[0], held_as(row[1])) for row in self.execute(f"DESCRIBE TABLE {self.relation(table)}")]
        self.read_as[steps] = {one.name: self.dialect.column(*one) for one in held}
        return held
