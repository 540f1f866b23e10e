"""A connection's URL, taken apart so that its password can be kept elsewhere."""

from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from meshgov.core import names
from meshgov.core.errors import Invalid
from meshgov.core.shapes import Shape
from meshgov.core.values import require_storable
from meshgov.core.words import listed

# Others, such as host= or service=, would let the URL reach a database other than the one that it seems to name.
OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding", "connect_timeout")


class Location(Shape):
    platform: str
    host: str
    port: int
    database: str
    user: str
    options: dict[str, str] = {}

    @property
    def address(self) -> str:
        return names.address(self.platform, self.host, self.port, self.database)

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        query = f"?{urlencode(self.options)}" if self.options else ""
        return f"postgresql://{quote(self.user, safe='')}@{host}:{self.port}/{quote(self.database, safe='')}{query}"


def _invalid(why: str) -> Invalid:
    return Invalid("invalid-url", f"The URL {why}.", field="url")


def parse_url(url: str) -> tuple[Location, str | None]:
    """The location, and the password if the URL has one. No error repeats any part of the URL."""
    form = (
        "must look like postgresql://user:password@host:5432/database, with / ? # and % in a password percent-encoded"
    )
    try:
        parts = urlsplit(url.strip())
        port = parts.port or 5432
    except ValueError:
        raise _invalid(form) from None
    if names.platform(parts.scheme) != "postgres":
        raise _invalid("must start with postgresql://. Other platforms are served by webhooks and the event feed")
    database, options = unquote(parts.path.removeprefix("/")), dict(parse_qsl(parts.query))
    if (
        not (parts.hostname and parts.username and database)
        or parts.fragment
        or "@" in parts.path
        or "," in parts.hostname
    ):
        raise _invalid(form)
    password = options.pop("password", None if parts.password is None else unquote(parts.password))
    if set(options) - set(OPTIONS):
        raise _invalid(f"may have only the options {listed(OPTIONS)}")
    user = unquote(parts.username)
    require_storable([database, user, password, options])
    return Location(
        platform="postgres", host=parts.hostname, port=port, database=database, user=user, options=options
    ), password
