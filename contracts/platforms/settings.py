"""A server's settings, and the credentials that a contract never holds."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from contracts.platforms.database import WRONG_PASSWORD
from contracts.spec.model import Server
from meshgov.core.errors import Invalid, Unavailable
from meshgov.core.values import as_text

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def _upper(name: str) -> str:
    return re.sub("[^A-Z0-9]", "_", name.upper())


class Settings:
    def __init__(self, server: Server, environment: Mapping[str, str]) -> None:
        self.server, self.environment = server, environment

    def get(self, key: str, default: str = "", *, strip: bool = True) -> str:
        """From the server or its custom properties, with `${NAME}` and `${NAME:-default}` filled in."""

        def value(found: re.Match[str]) -> str:
            if (text := self.environment.get(found[1], found[2])) is None:
                raise Unavailable(
                    "missing-variable", f"Set {found[1]}: the server {self.server.server} has it as {key}."
                )
            return text

        text = _VARIABLE.sub(value, as_text(self.server.settings.get(key, self.server.custom(key))))
        return (text.strip() if strip else text) or default

    def need(self, key: str) -> str:
        if not (found := self.get(key)):
            raise Invalid("incomplete-server", f"The server {self.server.server} needs its {key}.")
        return found

    def port(self, default: int) -> int:
        if not (text := self.get("port", str(default))).isdecimal() or not 0 < int(text) < 2**16:
            raise Invalid("incomplete-server", f"The port of the server {self.server.server} is no number.")
        return int(text)

    def variable(self, name: str) -> str:
        """What to call it in a message: MESHGOV_POSTGRES_PASSWORD."""
        return f"MESHGOV_{_upper(self.server.platform)}_{name}"

    def secret(self, name: str, *others: str) -> str:
        """For this server, for its platform, under the name that datacontract-cli reads, or under one of `others`."""
        theirs = f"DATACONTRACT_{_upper(self.server.platform)}_{'USERNAME' if name == 'USER' else name}"
        names = (f"MESHGOV_SERVER_{_upper(self.server.server)}_{name}", self.variable(name), theirs, *others)
        return next(filter(None, map(self.environment.get, names)), "") or self.get(name.lower())

    def need_secret(self, name: str, *others: str) -> str:
        if not (found := self.secret(name, *others)):
            raise Unavailable("missing-credential", f"Set {self.variable(name)} to sign in to {self.server.server}.")
        return found

    @contextmanager
    def naming_credentials(self) -> Iterator[None]:
        """A refused sign-in says where the user and the password are looked for."""
        try:
            yield
        except Unavailable as error:
            if error.code != "wrong-password":
                raise
            advice = f"Check {self.variable('USER')} and {self.variable('PASSWORD')}."
            raise Unavailable(error.code, error.detail.replace(WRONG_PASSWORD, advice)) from None
