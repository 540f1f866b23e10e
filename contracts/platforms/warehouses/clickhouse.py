"""Checks tables on ClickHouse, over HTTP."""

import logging
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from contracts.checks import measures as m
from contracts.checks.fields import Subject, folded
from contracts.checks.source import Doubt
from contracts.checks.stored import A_BOOLEAN, DOCUMENT, Held
from contracts.platforms import database
from contracts.platforms.sql.grain import Grain
from contracts.platforms.sql.plan import Key, Plan, Scan
from contracts.platforms.sql.source import Outcomes, Row
from contracts.platforms.sql.warehouse import Cluster
from contracts.platforms.warehouses.clickhouse_sql import ClickHouseDialect, ClickHousePlan, readable, stored_of
from contracts.spec.domain import Domain
from contracts.spec.model import Table
from meshgov.core.connections.location import Location
from meshgov.core.errors import MeshError, Unavailable, missing_extra

try:
    import clickhouse_connect
    import urllib3
    from clickhouse_connect.driver import Client
    from clickhouse_connect.driver.exceptions import ClickHouseError, StreamFailureError
except ImportError:
    raise missing_extra("ClickHouse", "clickhouse") from None

# It logs what it then raises.
logging.getLogger("clickhouse_connect").addHandler(logging.NullHandler())

_HTTP_PORTS = {9000: 8123, 9440: 8443}
# With any other value, a count may be a guess, or that of a part of the table.
_SOUND = {
    **{
        f"{step}_overflow_mode": "throw"
        for step in ("read", "timeout", "result", "group_by", "distinct", "join", "set")
    },
    "read_overflow_mode_leaf": "throw",
    "timeout_overflow_mode_leaf": "throw",
    "join_default_strictness": "ALL",
    "count_distinct_implementation": "uniqExact",
    "skip_unavailable_shards": "0",
    "use_query_cache": "0",
    "empty_result_for_aggregation_by_empty_set": "0",
    "limit": "0",
    "offset": "0",
}
# These decide how a JSON column is written out.
_FOR_JSON = {"output_format_json_quote_64bit_integers": "0", "output_format_json_quote_decimals": "0"}
_HELPFUL = {
    "session_timezone": "UTC",
    "join_use_nulls": "1",
    "cancel_http_readonly_queries_on_client_close": "1",
}
_USUAL_SIZE = 250_000
_WRONG_PASSWORD, _NO_DATABASE = (192, 193, 194, 516), 81
_BUSY = (159, 201, 202, 209, 210, 279, 394)
_COLUMNS = """SELECT name, type FROM system.columns
WHERE database = {} AND table = {} AND default_kind <> 'EPHEMERAL' ORDER BY position"""
_ERRORS = (ClickHouseError, StreamFailureError, urllib3.exceptions.HTTPError, OSError)


@dataclass
class _Session:
    client: Client
    settings: dict[str, Any]
    query_id: str = ""

    def may_set(self, name: str) -> bool:
        return name in self.client.server_settings and not self.client.server_settings[name].readonly

    def differs(self, name: str, value: str) -> bool:
        return name in self.client.server_settings and self.client.server_settings[name].value != value


def _cause(error: Exception) -> tuple[int | None, str]:
    """The server's own code and words. There is no code if the server was not heard."""
    if not (said := re.search(r"Code: ([0-9]+)\. (?:DB::\w+: )?(.*)", str(error), re.DOTALL)):
        return None, re.sub(r"<[^<>]* at 0x\w+>[:,]? ?| executing HTTP request.*", "", str(error))[:300]
    # What follows repeats the query.
    words = re.split(r"\.? In scope |: while executing |\. \([A-Z_]+\)| \(version | \(for url ", said[2])[0]
    return int(said[1]), " ".join(words.split())[:300].rstrip(".")


def endpoint(host: str, port: int | None, is_secure: bool | None) -> tuple[str, int, bool]:
    """Contracts often give the port of the native protocol."""
    scheme, _, host = host.rstrip("/").rpartition("://")
    port = _HTTP_PORTS.get(port or 0, port)
    if is_secure is None:
        is_secure = scheme == "https" or port in (443, 8443) or host.endswith(".clickhouse.cloud")
    return host, port or (8443 if is_secure else 8123), is_secure


class ClickHouse(Cluster[_Session]):
    dialect = ClickHouseDialect()

    @contextmanager
    def connect(self) -> Iterator[_Session]:
        settings = self.settings
        port = self.settings.port(0, variable_first=True) if settings.secret("PORT") else None
        host, port, is_secure = endpoint(self.settings.place("host"), port, self.settings.switch("SECURE"))
        self.at = Location("clickhouse", host, port, self.above()[0], settings.secret("USER") or "default")
        token, password = settings.secret("TOKEN"), settings.secret("PASSWORD")
        login: dict[str, Any] = {"access_token": token} if token else {"username": self.at.user, "password": password}
        login |= {"ca_cert": self.settings.file("SSLROOTCERT"), "client_cert": self.settings.file("SSLCERT")}
        login |= {"client_cert_key": self.settings.file("SSLKEY")} | ({"tls_mode": "strict"} if password else {})
        try:
            client = clickhouse_connect.get_client(
                interface="https" if is_secure else "http",
                host=host,
                port=port,
                database=self.at.database,
                client_name="meshgov",
                send_receive_timeout=60,
                autogenerate_session_id=False,
                **login,
            )
        except (*_ERRORS, ValueError) as error:
            raise self._unusable(*_cause(error), token or password) from None
        with closing(client):
            yield self._prepared(_Session(client, {}))

    def _unusable(self, code: int | None, words: str, secret: str) -> MeshError:
        variable = self.settings.variable
        if code in _WRONG_PASSWORD:
            advice = f"Check {variable('USER')} and {variable('PASSWORD')}."
            return database.unusable("wrong-password", self.at, "the sign-in was refused", advice, secret)
        if code is not None:
            return database.unusable("no-database" if code == _NO_DATABASE else "refused", self.at, words, "", secret)
        advice = f"{database.UNREACHABLE} It must be the HTTP port. For TLS, see {variable('SECURE')} and"
        return database.unusable("unreachable", self.at, words, f"{advice} {variable('SSLROOTCERT')}.", secret)

    def _prepared(self, session: _Session) -> _Session:
        needed = _SOUND | ({"final": "1"} if self.settings.switch("FINAL") else {})
        for name, value in needed.items():
            if session.differs(name, value) and not session.may_set(name):
                advice = "Change that in its profile, or give it readonly = 2."
                raise database.unusable("refused", self.at, f"the account may not set {name} to {value}", advice, None)
        wanted = needed | _FOR_JSON | _HELPFUL
        session.settings = {k: v for k, v in wanted.items() if session.differs(k, v) and session.may_set(k)}
        if not session.differs("readonly", "0") and session.may_set("readonly"):
            session.settings["readonly"] = "2"
        self._locked = [k for k, v in _FOR_JSON.items() if session.differs(k, v) and not session.may_set(k)]
        if not session.may_set("session_timezone") and str(session.client.server_tz) not in ("UTC", "Etc/UTC"):
            self._locked.append("session_timezone")
        return session

    def run(self, connection: _Session, query: str, seconds: float | None) -> Iterable[Row]:
        connection.query_id = f"meshgov-{uuid.uuid4()}"
        settings = connection.settings | {"query_id": connection.query_id}
        if (size := len(query.encode())) > _USUAL_SIZE and connection.may_set("max_query_size"):
            settings |= {"max_query_size": 2 * size}
        # Behind a load balancer, KILL may reach another replica.
        if seconds and connection.may_set("max_execution_time") and not connection.differs("max_execution_time", "0"):
            settings |= {"max_execution_time": seconds}
        # A scan takes as long as it takes. A rule is given up even where the account may not kill it.
        connection.client.timeout = urllib3.Timeout(connect=10, read=seconds and seconds + 2)  # type: ignore[attr-defined]
        try:
            return connection.client.query(query, settings=settings).result_rows
        except _ERRORS as error:
            code, words = _cause(error)
            if code is None:
                raise database.unusable("connection-lost", self.at, words, database.LOST, None) from None
            if code in _BUSY:
                raise Unavailable("platform-busy", f"{self.at} stopped the query: {words}.") from None
            raise m.Broken(words) from None

    def cancel(self, connection: _Session) -> None:
        connection.client.command(f"KILL QUERY WHERE query_id = '{connection.query_id}' ASYNC")

    def above(self) -> tuple[str, ...]:
        return (self.settings.place("database", "default"),)

    def tables(self, above: tuple[str, ...]) -> Iterable[str]:
        query = f"SELECT name FROM system.tables WHERE database = {self.dialect.text(above[0])}"
        return (name for (name,) in self.execute(query))

    def columns(self, steps: tuple[str, ...], table: Table) -> Sequence[Held]:
        types = {row[0]: row[1] for row in self.execute(_COLUMNS.format(*map(self.dialect.text, steps)))}
        wanted = {folded(column.physical): Domain(column).type for column in table.properties}
        zipped = self._nested(types, wanted)
        held = [Held(name, stored_of(kind)) for name, kind in types.items()]
        self.read_as[steps] = {n: zipped.get(n) or readable(self.dialect.quoted(n), stored) for n, stored in held}
        # Older tables have UInt8 for Bool.
        truths = {name for name, stored in held if stored.spelled == "UInt8" and wanted.get(folded(name)) == "boolean"}
        return [Held(name, A_BOOLEAN if name in truths else stored) for name, stored in held]

    def _nested(self, types: dict[str, str], wanted: dict[str, str]) -> dict[str, str]:
        """A Nested column is stored as an array for each field. Where the contract has it whole, it is put together."""
        groups: dict[str, dict[str, str]] = {}
        for name in list(types):
            outer, _, inner = name.partition(".")
            if inner and outer not in types and folded(outer) in wanted and types[name].startswith("Array("):
                groups.setdefault(outer, {})[inner] = types.pop(name)[6:-1]
        zipped, quoted = {}, self.dialect.quoted
        for outer, parts in groups.items():
            types[outer] = f"Array(Tuple({', '.join(f'{quoted(name)} {kind}' for name, kind in parts.items())}))"
            arrays = ", ".join(quoted(f"{outer}.{name}") for name in parts)
            zipped[outer] = f"CAST(arrayZip({arrays}), {self.dialect.text(types[outer])})"
        return zipped

    def doubts(self, subject: Subject) -> Sequence[Doubt]:
        if not self._locked or self.options.schema_only:
            return ()
        why = f"the account may not change {self._locked[0]}, so numbers or times in JSON may be misread"
        native = (field for field in subject.fields.values() if field.stored.kind == DOCUMENT)
        return [Doubt(field, why) for field in native if not field.parent or field.parent.stored.inner]

    def plan(self, table: Table, measures: Iterable[m.Measure] = ()) -> Plan:
        return ClickHousePlan(self.grain(table), measures, self.narrowings[table])

    def figures(self, scan: Scan, aggregates: list[str]) -> tuple[dict[str, int], Outcomes, dict[str, Any]]:
        """The greatest of no times is 1970, where the column cannot hold NULL."""
        totals, ages, figures = super().figures(scan, aggregates)
        return totals, ages if totals[""] else dict.fromkeys(ages, m.Measured()), figures

    def unmatched(self, measure: m.Orphans) -> tuple[Grain, Key, str]:
        """By default a join fills in 0 where there is no partner."""
        grain, key, rows = super().unmatched(measure)
        return grain, key, f"(SELECT * REPLACE (nullIf(_hit, 0) AS _hit) FROM {rows}) AS _j"
