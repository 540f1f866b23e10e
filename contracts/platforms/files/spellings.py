"""The ways in which people write numbers, truth values and dates. A column keeps to one of them."""

import contextlib
import re
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple


class Spelling(NamedTuple):
    type: str
    fits: Callable[[str], object]
    # As ODCS writes it, where another spelling could read the same text differently.
    format: str = ""


def _number(point: str, groups: str, fraction: str) -> Callable[[str], object]:
    # With a leading zero or twenty digits, it is a code.
    digits = rf"(?:0|[1-9][0-9]{{0,17}}|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+)"
    body = (
        rf"(?:{digits}(?:[{point}]{fraction})?|[{point}]{fraction})(?:[eE][-+]?[0-9]{{1,3}})?" if fraction else digits
    )
    return re.compile(rf"[-+\u2212]?{body}|{body}-|\({body}\)").fullmatch


def _moment(*formats: str) -> Callable[[str], bool]:
    def fits(text: str) -> bool:
        for format in formats:
            with contextlib.suppress(ValueError):
                return bool(datetime.strptime(text, format))  # noqa: DTZ007
        return False

    return fits


def _iso(pattern: str, prefix: str = "") -> Callable[[str], bool]:
    shape = re.compile(pattern).fullmatch

    def fits(text: str) -> bool:
        with contextlib.suppress(ValueError):
            return bool(shape(text) and datetime.fromisoformat(prefix + text.removesuffix(" UTC")))
        return False

    return fits


SPACES = " \xa0\u202f'\u2019"
_DAY, _TIME = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[0-9]{2}:[0-9]{2}.*"
DATES = {
    "%d.%m.%Y": "",
    "%d.%m.%y": "",
    "%Y/%m/%d": "",
    "%Y.%m.%d": "",
    "%d %b %Y": "",
    "%d-%b-%Y": "",
    "%d-%b-%y": "",
}
DATES |= {"%d %B %Y": "", "%b %d, %Y": "", "%B %d, %Y": "", "%d/%m/%Y": "dd/MM/yyyy", "%m/%d/%Y": "MM/dd/yyyy"}
DATES |= {"%d-%m-%Y": "dd-MM-yyyy", "%m-%d-%Y": "MM-dd-yyyy", "%d/%m/%y": "dd/MM/yy", "%m/%d/%y": "MM/dd/yy"}
CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S.%f")

# In JSON, a text is never a number or a truth value. The first spelling that fits every value wins.
IN_JSON = [
    Spelling("date", _iso(_DAY)),
    Spelling("timestamp", _iso(f"{_DAY}(?:[T ]{_TIME})?")),
    Spelling("time", _iso(_TIME, "2000-01-01T")),
    *(Spelling("date", _moment(directives), format) for directives, format in DATES.items()),
    *(Spelling("timestamp", _moment(*(f"{d} {clock}" for clock in CLOCKS)), format) for d, format in DATES.items()),
]
IN_TEXT = [
    Spelling("boolean", lambda text: text.lower() in ("true", "false")),
    Spelling("integer", _number("", SPACES, "")),
    Spelling("number", _number(".", f",{SPACES}", "[0-9]+")),
    Spelling("number", _number(",", f".{SPACES}", "[0-9]+")),
    *IN_JSON,
]
