"""What Snowflake and BigQuery share."""

from collections.abc import Iterable
from fractions import Fraction

from contracts.platforms.settings import Settings
from contracts.spec.model import Server
from meshgov.core.errors import Invalid


def from_variables(settings: Settings, *names: str) -> str:
    """The first that is set. For what a contract may not choose, such as a file to read or an address to trust."""
    bare = Settings(Server({"server": settings.server.server, "type": settings.server.type}), settings.environment)
    return next(filter(None, map(bare.secret, names)), "")


def needed(settings: Settings, key: str) -> str:
    """A variable comes before the contract, as in datacontract-cli."""
    return settings.secret(key.upper()) or settings.need(key)


def amount(settings: Settings, name: str, default: int) -> int:
    if not (text := settings.secret(name)):
        return default
    if not (text.isascii() and text.isdecimal() and len(text) < 19 and int(text)):
        raise Invalid("invalid-setting", f"{settings.variable(name)} must be a whole number above 0.")
    return int(text)


def plain(message: str, secrets: Iterable[str] = ()) -> str:
    """A driver's message, on one line. Stars for a short secret would stand in ordinary words, and give it away."""
    for secret in (secret for secret in secrets if len(secret) > 5):
        message = message.replace(secret, "***")
    return " ".join(message.split()).rstrip(".")


def nearest_float(value: Fraction) -> float:
    return float(value) if abs(value) < 1e308 else 1e308 if value > 0 else -1e308


def whole_time(text: str) -> str:
    """SQL that gives `10:30` its seconds, and cuts a fraction to microseconds."""
    return f"LEFT({text} || SUBSTR('00:00:00', LENGTH({text}) + 1), 15)"


def whole_timestamp(text: str) -> str:
    """SQL that spells a timestamp of ISO 8601 in full, with its offset. Neither platform reads each shorter form."""
    clock = f"REGEXP_REPLACE(SUBSTR({text}, 12), '[-+Zz].*', '')"
    given = f"REPLACE(REGEXP_REPLACE(SUBSTR({text}, 12), '^[0-9:.Zz]*', ''), ':', '')"
    offset = f"RPAD(COALESCE(NULLIF({given}, ''), '+'), 5, '0')"
    return f"LEFT({text}, 10) || ' ' || {whole_time(clock)} || LEFT({offset}, 3) || ':' || RIGHT({offset}, 2)"
