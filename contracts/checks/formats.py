"""What the formats of a text mean, as patterns."""

from contracts.spec.patterns import FORMATS

_LEAP_YEAR = "([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)"
_DAYS = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
# Only days that the calendar has, so that a platform with no forgiving cast can be given what matches.
DATE = f"(([1-9][0-9]{{3}}|0[1-9][0-9]{{2}}|00[1-9][0-9]|000[1-9])-({_DAYS})|{_LEAP_YEAR}-02-29)"
TIME = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?)?"
ZONE = "([Zz]|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?)"
ISO = {"date": f"^{DATE}$", "time": f"^{TIME}$", "timestamp": f"^{DATE}([T ]{TIME}{ZONE}?)?$"}
# Found at the end of a time that says its zone.
WITH_ZONE = r":[0-9]{2}(\.[0-9]+| [AP]M)? ?([Zz]|UTC|GMT|[-+][0-9]{2}(:?[0-9]{2})?) *$"

_GROUP, _LABEL = "[0-9A-Fa-f]{1,4}", "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_LAST_TWO = f"({_GROUP}:{_GROUP}|{FORMATS['ipv4'][1:-1]})"
# By how many groups follow the `::`, as in RFC 3986.
_IPV6 = [f"({_GROUP}:){{6}}{_LAST_TWO}", f"::({_GROUP}:){{5}}{_LAST_TWO}"]
_IPV6 += [f"(({_GROUP}:){{0,{n}}}{_GROUP})?::({_GROUP}:){{{4 - n}}}{_LAST_TWO}" for n in range(5)]
_IPV6 += [f"(({_GROUP}:){{0,5}}{_GROUP})?::{_GROUP}", f"(({_GROUP}:){{0,6}}{_GROUP})?::"]

PATTERNS = FORMATS | {
    "ipv6": f"^({'|'.join(_IPV6)})$",
    "hostname": rf"^{_LABEL}(\.{_LABEL})*\.?$",
    "byte": "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$",
    "date": ISO["date"],
    "time": f"^{TIME}{ZONE}?$",
    "date-time": f"^{DATE}[Tt ]{TIME}{ZONE}?$",
}
# These say how to treat a text, and rule none out.
ANY_TEXT = ("", "password", "binary")
