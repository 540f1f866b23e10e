"""Checks tables on Trino."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from contracts.checks.measures import Broken
from contracts.checks.stored import Held
from contracts.platforms import database
from contracts.platforms.sql.source import Row
from contracts.platforms.sql.warehouse import Cluster
from contracts.platforms.warehouses.trino_sql import TrinoDialect, stored_of
from contracts.spec.model import Table
from meshgov.core.connections.location import Location
from meshgov.core.errors import MeshError, Unavailable, missing_extra
from meshgov.core.words import listed

try:
    import requests
    from trino import auth, dbapi, exceptions
except ImportError:
    raise missing_extra("Trino", "trino") from None

# It logs what it then raises.
logging.getLogger("trino").setLevel(logging.ERROR)

_WAYS = ("basic", "jwt", "oauth2", "certificate")
# The same query may succeed later, and half of it would fare no better.
_BUSY = re.compile(r".*(CANCELED|KILLED|PREEMPTED|QUEUE_FULL|TIME_LIMIT)|SERVER_.*|NO_NODES_AVAILABLE|ABANDONED_QUERY")
_ERRORS = (exceptions.Error, exceptions.HttpError, OSError, ValueError)


class _Http(requests.Session):
    """Otherwise REQUESTS_CA_BUNDLE would overrule the certificate that was named for this server."""

    def merge_environment_settings(self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any) -> Any:
        return super().merge_environment_settings(url, proxies, stream, self.verify, cert)


@dataclass
class _Session:
    connection: Any
    cursor: Any = None

    def rows(self, query: str) -> list[Row]:
        self.cursor = self.connection.cursor()
        return list(self.cursor.execute(query).fetchall())


def _words(error: Exception) -> str:
    if isinstance(error, exceptions.TrinoQueryError):
        return re.sub(r"^line [0-9]+:[0-9]+: ", "", error.message)[:300].rstrip(".")
    return re.sub(r".*Caused by |<[^<>]* at 0x\w+>[:,]? ?", "", str(error))[:300]


class Trino(Cluster[_Session]):
    dialect = TrinoDialect()

    @cached_property
    def _way(self) -> str:
        settings = self.settings
        usual = "jwt" if settings.secret("JWT_TOKEN") else "certificate" if settings.secret("SSLCERT") else "basic"
        return settings.one_of("AUTHENTICATION", _WAYS, usual)

    @cached_property
    def _login(self) -> Any:
        """One for all connections, so that OAuth2 asks once. None signs in by name alone."""
        settings = self.settings
        if self._way == "jwt":
            # Were it refused as a header, the refusal would repeat it.
            if not re.fullmatch(r"[!-~]+", token := settings.need_secret("JWT_TOKEN").strip()):
                raise Unavailable("missing-credential", f"{settings.variable('JWT_TOKEN')} is no token.")
            return auth.JWTAuthentication(token)
        if self._way == "certificate":
            settings.need_secret("SSLCERT")
            return auth.CertificateAuthentication(
                self.settings.file("SSLCERT") or "", self.settings.file("SSLKEY") or self.settings.file("SSLCERT") or ""
            )
        if self._way == "oauth2":
            return auth.OAuth2Authentication()
        user, password = settings.need_secret("USER"), settings.secret("PASSWORD")
        return auth.BasicAuthentication(user, password) if password else None

    @contextmanager
    def connect(self) -> Iterator[_Session]:
        scheme, _, host = self.settings.place("host").rstrip("/").rpartition("://")
        is_secure = bool(self._login or scheme == "https" or self.settings.switch("SECURE"))
        port, catalog = self.settings.port(443 if is_secure else 8080, variable_first=True), self.above()[0]
        # With a token or a certificate the server knows who it is, and another name would ask to act as that user.
        user = self.settings.secret("USER") if self._way == "basic" else ""
        self.at = Location("trino", host, port, catalog, user)
        options: dict[str, Any] = {
            "user": user or None,
            "source": "meshgov",
            "timezone": "UTC",
            "request_timeout": (10, 120),
        }
        http = _Http()
        http.verify = self.settings.file("SSLROOTCERT") or True
        options |= {"auth": self._login, "http_session": http}
        scheme = "https" if is_secure or port in (443, 8443) else "http"
        connection = dbapi.Connection(host, port, http_scheme=scheme, **options)
        with closing(connection):
            session = _Session(connection)
            try:
                session.rows("SELECT 1")
            except _ERRORS as error:
                raise self._unusable(error) from None
            yield session

    def _unusable(self, error: Exception) -> MeshError:
        variable, words = self.settings.variable, _words(error)
        secret = self.settings.secret("JWT_TOKEN" if self._way == "jwt" else "PASSWORD")
        if isinstance(error, exceptions.TrinoAuthError | UnicodeEncodeError) or re.match("error 40[13]", words):
            names = {"basic": ("USER", "PASSWORD"), "jwt": ("JWT_TOKEN",), "certificate": ("SSLCERT", "SSLKEY")}
            advice = f"Check {listed(map(variable, names.get(self._way, ('AUTHENTICATION',))))}."
            return database.unusable("wrong-password", self.at, "the sign-in was refused", advice, secret)
        if isinstance(error, exceptions.TrinoQueryError):
            return database.unusable("refused", self.at, words, "", secret)
        tls = f"Credentials travel only over TLS: see {variable('SSLROOTCERT')}."
        plain = f"With no {variable('PASSWORD')} or {variable('SECURE')}, TLS is used only on the ports 443 and 8443."
        return database.unusable(
            "unreachable", self.at, words, f"{database.UNREACHABLE} {tls if self._login else plain}", secret
        )

    def run(self, connection: _Session, query: str, seconds: float | None) -> Iterable[Row]:
        try:
            return connection.rows(query)
        except exceptions.TrinoQueryError as error:
            if _BUSY.fullmatch(error.error_name or ""):
                raise Unavailable("platform-busy", f"{self.at} stopped the query: {_words(error)}.") from None
            raise Broken(_words(error)) from None
        except _ERRORS as error:
            raise database.unusable("connection-lost", self.at, _words(error), database.LOST, None) from None

    def cancel(self, connection: _Session) -> None:
        connection.cursor.cancel()

    def above(self) -> tuple[str, ...]:
        return self.settings.place("catalog"), self.settings.place("schema")

    def tables(self, above: tuple[str, ...]) -> Iterable[str]:
        return (name for (name,) in self.execute(f"SHOW TABLES FROM {self.dialect.quoted(*above)}"))

    def columns(self, steps: tuple[str, ...], table: Table) -> Sequence[Held]:
        quoted = self.dialect.quoted
        types = {name: kind for name, kind, *_ in self.execute(f"SHOW COLUMNS FROM {quoted(*steps)}")}
        # Only the type of a result has quotes around the names of a row's fields.
        if nested := [name for name, kind in types.items() if "row(" in kind]:
            with suppress(Broken), self._borrowed() as session:
                self.run(session, f"SELECT {', '.join(map(quoted, nested))} FROM {quoted(*steps)} LIMIT 0", None)
                types |= {name: found.type_code for name, found in zip(nested, session.cursor.description, strict=True)}
        return [Held(name, stored_of(kind)) for name, kind in types.items()]
