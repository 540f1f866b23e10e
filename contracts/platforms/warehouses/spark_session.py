"""Reaches a Spark session, classic or Connect, and runs queries in it without leaving a trace."""

import re
import threading
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import quote

from contracts.platforms import database
from contracts.platforms.settings import Settings
from meshgov.core.errors import Invalid, MeshError, Unavailable, missing_extra

try:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession
except ImportError:
    raise missing_extra("Spark", "spark") from None

ERRORS = (PySparkException, Py4JError, OSError)
# A contract's SQL means the same in every session.
FOR_RULES = {"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": "true"}
# A compiled join never asks whether it was cancelled, and would keep its cores for hours.
FOR_JOINS = {"spark.sql.codegen.wholeStage": "false"}
_UTC = ("UTC", "Etc/UTC", "GMT", "Z", "+00:00")
# Held while any session's settings are not its owner's.
SETTING = threading.RLock()


def words(error: Exception) -> str:
    """Without the plan and the stack."""
    text = str(error)
    said = re.search(r'details = "(.*)"|(\[[A-Z_.]{5,}\] .*)|^: [\w.$]+: (.*)', text, re.MULTILINE)
    line = said[said.lastindex or 0] if said else text.strip().partition("\n")[0]
    return re.split(r" SQLSTATE: |; line [0-9]+ pos ", line)[0][:300].rstrip(".") or type(error).__name__


def is_lost(error: Exception) -> bool:
    gone = (
        r"StatusCode\.UNAVAILABLE|RETRIES_EXCEEDED|SESSION_(CLOSED|CHANGED|NOT_FOUND)|SparkContext (was|has been) shut"
    )
    is_of_gateway = isinstance(error, OSError) or type(error).__name__ == "Py4JNetworkError"
    return is_of_gateway or bool(re.search(f"{gone}|stopped SparkContext|NO_ACTIVE_SESSION", str(error)))


def unique_name() -> str:
    return f"meshgov_{uuid.uuid4().hex}"


def differing(session: Any, wanted: Mapping[str, str]) -> dict[str, str]:
    def is_so(now: str, value: str) -> bool:
        return now in _UTC if value == "UTC" else now.lower() == value

    return {key: value for key, value in wanted.items() if not is_so(session.conf.get(key), value)}


def _for_parsing(query: str) -> dict[str, str]:
    """By default Spark fills in `${env:NAME}`, even inside a text."""
    signs = {"${": "variable.substitute", "\\": "parser.escapedStringLiterals", "`": "parser.quotedRegexColumnNames"}
    return {f"spark.sql.{key}": "false" for sign, key in signs.items() if sign in query}


@contextmanager
def changed(session: Any, values: Mapping[str, str]) -> Iterator[None]:
    with ExitStack() as undo:
        for key, value in values.items():
            if (before := session.conf.get(key, None)) is None:
                undo.callback(session.conf.unset, key)
            else:
                undo.callback(session.conf.set, key, before)
            session.conf.set(key, value)
        yield


def drop_view(session: Any, name: str) -> None:
    with suppress(*ERRORS):
        session.catalog.dropTempView(name)


class Job:
    """One query at a time, under a tag by which it alone can be cancelled."""

    def __init__(self, session: Any) -> None:
        self.session, self.tag = session, unique_name()
        self.context = None if _is_connect(session) else session.sparkContext

    def rows(self, query: str, wanted: Mapping[str, str]) -> list[Any]:
        """Settings are changed only while the query is analysed. A view keeps that reading for when it runs."""
        session, context = self.session, self.context
        with ExitStack() as after:
            with SETTING:
                if changes := differing(session, {**_for_parsing(query), **wanted}):
                    after.callback(drop_view, session, view := unique_name())
                    with changed(session, changes):
                        session.sql(query).createTempView(view)
                    frame = session.table(view)
                else:
                    frame = session.sql(query)
            (context.addJobTag if context else session.addTag)(self.tag)
            after.callback(context.removeJobTag if context else session.removeTag, self.tag)
            return list(frame.collect())

    def cancel(self) -> None:
        (self.context.cancelJobsWithTag if self.context else self.session.interruptTag)(self.tag)


def _is_connect(session: Any) -> bool:
    return any(kind.__module__.startswith("pyspark.sql.connect") for kind in type(session).__mro__)


def is_same(first: Any, other: Any) -> bool:
    """Several objects may stand for one classic session."""
    if first is other or _is_connect(first) or _is_connect(other):
        return first is other
    return bool(first._jsparkSession.equals(other._jsparkSession))


@contextmanager
def reached(settings: Settings) -> Iterator[Any]:
    """Only a session that is started here is stopped here."""
    address = settings.secret("LOCATION")
    if not address and (host := settings.get("host")):
        address = host if "://" in host else f"sc://{host}:{settings.port(15002)}"
    active = _active()
    address = address or ("" if active else settings.environment.get("SPARK_REMOTE", ""))
    if address.startswith("sc://"):
        with _connected(address, settings) as session:
            yield session
    elif active and (not address or (not _is_connect(active) and active.sparkContext.master == address)):
        yield active
    elif active:
        raise Invalid("incomplete-server", f"A Spark session is running here, so no other can be started on {address}.")
    elif address:
        with _started(address) as session:
            yield session
    else:
        detail = "needs its location, such as sc://host:15002 or spark://host:7077: no Spark session is active"
        raise Invalid("incomplete-server", f"The server {settings.server.server} {detail}.")


def _active() -> Any:
    with suppress(PySparkException):
        return SparkSession.active()


def _quieten() -> None:
    """It logs what it then raises."""
    with suppress(ImportError):
        from pyspark.logger import PySparkLogger

        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            PySparkLogger.getLogger(name).disabled = True


@contextmanager
def _started(master: str) -> Iterator[Any]:
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
    try:
        session = (
            SparkSession.builder.master(master).appName("meshgov").config(map={**quiet, **FOR_RULES}).getOrCreate()
        )
    except ERRORS as error:
        advice = "Check the location, and that Java is installed."
        raise Unavailable("unreachable", f"Cannot start Spark on {master}: {words(error)}. {advice}") from None
    _quieten()
    try:
        yield session
    finally:
        session.stop()


@contextmanager
def _connected(address: str, settings: Settings) -> Iterator[Any]:
    try:
        # It warns of versions of pandas, which is not used here.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            from pyspark.sql.connect.session import SparkSession as Remote
    except ImportError:
        raise missing_extra("Spark Connect", "spark") from None

    # What follows the host may hold a token.
    place, options = re.fullmatch(r"(sc://[^/;]*)/?(.*)", address, re.DOTALL).groups()  # type: ignore[union-attr]
    if token := settings.secret("TOKEN").strip():
        options = f"{options.rstrip(';')};token={quote(token, safe='')}"
    try:
        session = Remote(f"{place}/{options}")
    except (PySparkException, ValueError):
        form = "sc://host:15002/;use_ssl=true"
        raise Invalid("incomplete-server", f"The location of {settings.server.server} must look like {form}.") from None
    client = session.client
    _quieten()
    try:
        with _impatient(client):
            try:
                for key, value in FOR_RULES.items():
                    session.conf.set(key, value)
            except ERRORS as error:
                raise _unusable(place, error, settings) from None
        try:
            yield session
        finally:
            with _impatient(client), suppress(*ERRORS, AttributeError):
                client.release_session()
    finally:
        client.close()


@contextmanager
def _impatient(client: Any) -> Iterator[None]:
    """By default it tries for ten minutes to reach a server that is not there."""
    with ExitStack() as undo:
        if hasattr(client, "set_retry_policies"):
            from pyspark.sql.connect.client.retries import DefaultPolicy

            undo.callback(client.set_retry_policies, client.get_retry_policies())
            client.set_retry_policies([DefaultPolicy(max_retries=3)])
        yield


def _unusable(place: str, error: Exception, settings: Settings) -> MeshError:
    if re.search("UNAUTHENTICATED|PERMISSION_DENIED", str(error)):
        advice = f"Check {settings.variable('TOKEN')}."
        return Unavailable("wrong-password", f"Cannot use {place}: the sign-in was refused. {advice}")
    return Unavailable("unreachable", f"Cannot use {place}: {words(error)}. {database.UNREACHABLE}")
