"""A platform's URL, taken apart so that its password can be kept elsewhere."""

from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from meshgov.core import names
from meshgov.core.errors import Invalid
from meshgov.core.values import require_storable
from meshgov.core.words import listed

POSTGRES, MYSQL, S3 = "postgres", "mysql", "s3"
_TLS = ("sslmode", "sslrootcert", "sslcert", "sslkey")
# Others, such as host= or service=, would let the URL reach a database other than the one that it seems to name.
OPTIONS = {
    POSTGRES: (*_TLS, "channel_binding", "connect_timeout"),
    MYSQL: _TLS,
    S3: ("region", "endpoint"),
}
_FORMS = {
    POSTGRES: "postgresql://user:password@host:5432/database",
    MYSQL: "mysql://user:password@host:3306/database",
    S3: "s3://key-id:secret@bucket",
}


@dataclass(frozen=True)
class Location:
    platform: str
    host: str
    port: int
    # On S3, the bucket.
    database: str
    user: str
    options: dict[str, str] = field(default_factory=dict)

    @property
    def address(self) -> str:
        return names.address(self.platform, self.host, self.port, self.database)

    @property
    def url(self) -> str:
        user = f"{quote(self.user, safe='')}@" if self.user else ""
        query = f"?{urlencode(self.options)}" if self.options else ""
        if self.platform == S3:
            return f"s3://{user}{self.database}{query}"
        host, scheme = f"[{self.host}]" if ":" in self.host else self.host, _FORMS[self.platform].partition(":")[0]
        return f"{scheme}://{user}{host}:{self.port}/{quote(self.database, safe='')}{query}"

    def __str__(self) -> str:
        if self.platform == S3:
            return f"the bucket {self.database}"
        return f"{self.database} on {self.host}:{self.port}" if self.host else self.database


def is_bucket(address: str) -> bool:
    return address.startswith(f"{S3}://")


def _invalid(why: str) -> Invalid:
    return Invalid("invalid-url", f"The URL {why}.", field="url")


def parse_url(url: str, *, is_own: bool = False) -> tuple[Location, str | None]:
    """The location, and the password if the URL has one. No error repeats any part of the URL.

    A URL that `is_own` is used by the person who typed it, so PostgreSQL's defaults and other options may apply.
    """
    # As SQLAlchemy writes it, the scheme also names a driver.
    platform = names.platform(url.strip().partition("://")[0].partition("+")[0])
    if platform not in _FORMS:
        raise _invalid("must start with postgresql://, mysql:// or s3://. Other platforms are served by events")
    malformed = _invalid(f"must look like {_FORMS[platform]}, with / ? # and % in a password percent-encoded")
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise malformed from None
    user, database = unquote(parts.username or ""), unquote(parts.path.removeprefix("/"))
    options, is_lenient = dict(parse_qsl(parts.query)), is_own and platform == POSTGRES
    if parts.fragment or "@" in parts.path or "," in host or ("@" in parts.query and not user):
        raise malformed
    password = options.pop("password", None if parts.password is None else unquote(parts.password))
    if set(options) - set(OPTIONS[platform]) and not is_lenient:
        raise _invalid(f"may have only the options {listed(OPTIONS[platform])}")
    require_storable([database, user, password, options])
    if platform == S3:
        endpoint = options.get("endpoint", "")
        if database or port or not host or (endpoint and not endpoint.startswith(("http://", "https://"))):
            raise malformed
        return Location(S3, *names.s3_endpoint(endpoint), host, user, options), password
    if not database or not (is_lenient or (host and user)):
        raise malformed
    return Location(platform, host, port or names.USUAL_PORTS[platform], database, user, options), password
