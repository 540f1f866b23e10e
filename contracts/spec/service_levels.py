"""Puts service levels on scales, so that two can be compared however they are spelled."""

import re
from fractions import Fraction
from typing import NamedTuple

from contracts.spec.model import ServiceLevel
from contracts.spec.spans import exact, instant
from contracts.spec.spelling import folded
from meshgov.core.values import as_text

SAME, STRONGER, WEAKER, OTHER = "same", "stronger", "weaker", "other"
DURATIONS = ("latency", "freshness", "frequency", "retention", "timeToDetect", "timeToNotify", "timeToRepair")
_LESS_IS_MORE = {*DURATIONS, "errorRate", "generalAvailability", "timeOfAvailability", "responseTime"} - {"retention"}
_LESS_IS_MORE |= {"backupInterval", "recoveryTime", "recoveryPoint", "delivery", "timeliness", "intervalOfChange"}
_MORE_IS_MORE = {"availability", "retention", "throughput", "completeness", "accuracy", "endOfSupport", "endOfLife"}
NAMES = frozenset(_LESS_IS_MORE | _MORE_IS_MORE)
_BY_SPELLING = {folded(name): name for name in NAMES}
_BY_SPELLING |= {"ly": "latency", "av": "availability", "re": "retention", "fy": "frequency", "th": "throughput"}
_BY_SPELLING |= {"er": "errorRate", "ga": "generalAvailability", "es": "endOfSupport", "el": "endOfLife"}
_BY_SPELLING |= {"td": "timeToDetect", "tn": "timeToNotify", "tr": "timeToRepair"}
_BY_SPELLING |= {"uptime": "availability", "frequencyofupdate": "frequency", "updatefrequency": "frequency"}

_DAY = 86400
# Twelve months make a year, so that equal spellings are equal.
_MONTH = 365 * _DAY // 12
_SECONDS = {
    word: Fraction(seconds)
    for seconds, words in {
        "1/1000": "ms milli millisecond",
        "1": "s sec second",
        "60": "m min minute",
        "3600": "h hr hour hourly",
        f"{_DAY}": "d day daily nightly",
        f"{7 * _DAY}": "w wk week weekly",
        f"{_MONTH}": "mo mon mth month monthly",
        f"{3 * _MONTH}": "q quarter quarterly",
        f"{12 * _MONTH}": "y yr year yearly annual annually",
    }.items()
    for word in words.split()
}
_N = r"[0-9]{1,15}(?:\.[0-9]{1,15})?"
_ISO = re.compile(r"P(?:(#)Y)?(?:(#)M)?(?:(#)W)?(?:(#)D)?(?:T(?:(#)H)?(?:(#)M)?(?:(#)S)?)?".replace("#", _N), re.I)
_ISO_UNITS = ("y", "mo", "w", "d", "h", "min", "s")
_AMOUNT = re.compile(
    rf"(?:(?:[<>]=?|[≤≥]|max\.?|min\.?|at most|at least|within|under|less than|every|up to) ?)?({_N}) ?([a-z%]*)", re.I
)
_DELIVERY = {"streaming": 0, "realtime": 0, "microbatching": 1, "batch": 2, "manual": 3}


class Measure(NamedTuple):
    scale: str
    amount: Fraction


def is_known(name: str) -> bool:
    return folded(name) in _BY_SPELLING


def canonical(name: str) -> str:
    return _BY_SPELLING.get(folded(name), folded(name))


def _seconds(unit: str) -> Fraction | None:
    return _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"))


def number_and_unit(value: object) -> tuple[int | float, str] | None:
    """`25h` as 25 and h, `< 60 seconds` as 60 and seconds, `99.9%` as 99.9 and percent."""
    if isinstance(value, str) and (found := _AMOUNT.fullmatch(value.strip())):
        unit = "percent" if found[2] == "%" else found[2]
        if unit == "percent" or _seconds(unit.lower()):
            return float(found[1]) if "." in found[1] else int(found[1]), unit
    return None


def measure(level: ServiceLevel) -> Measure | None:
    name, text, unit = canonical(level.property), as_text(level.value).strip(), level.unit.strip()
    if (iso := _ISO.fullmatch(text)) and any(iso.groups()):
        parts = zip(iso.groups("0"), _ISO_UNITS, strict=True)
        return Measure("duration", sum((Fraction(part) * _SECONDS[word] for part, word in parts), Fraction()))
    if amount := _AMOUNT.fullmatch(text):
        return _scaled(name, Fraction(amount[1]), amount[2] or unit)
    if (number := exact(level.value)) is not None:
        return _scaled(name, number, unit)
    if seconds := _seconds(text.lower()):
        return Measure("duration", seconds)
    if folded(text) in ("unlimited", "forever", "indefinite", "indefinitely", "permanent"):
        return Measure("duration", Fraction(10**30))
    if folded(text) in _DELIVERY:
        rank = Fraction(_DELIVERY[folded(text)])
        return Measure("delivery", rank) if name == "delivery" else None if rank else Measure("duration", rank)
    if (moment := instant(text, "timestamp")) is not None:
        return Measure("instant", moment)
    return None if (moment := instant(text, "time")) is None else Measure("time of day", moment)


def _scaled(name: str, amount: Fraction, unit: str) -> Measure:
    word = "month" if unit == "M" or (unit == "m" and name == "retention") else unit.lower()
    if seconds := _seconds(word):
        return Measure("duration", amount * seconds)
    if word in ("%", "percent", "percentage", "pct"):
        return Measure("percent", amount)
    if name == "availability" and word in ("", "ratio", "fraction"):
        return Measure("percent", amount * 100 if amount <= 1 else amount)
    return Measure(word.removesuffix("s"), amount)


def compare(old: ServiceLevel, new: ServiceLevel) -> str:
    """How the new level stands to the old. `OTHER` means that they differ, and nobody can say which is better."""
    verdicts = {_compare_values(old, new), _compare_values(_upper_end(old), _upper_end(new))} - {SAME}
    return next((verdict for verdict in (OTHER, WEAKER, STRONGER) if verdict in verdicts), SAME)


def _upper_end(level: ServiceLevel) -> ServiceLevel:
    return ServiceLevel(level.data | {"value": level.data.get("valueExt", level.value)})


def _compare_values(old: ServiceLevel, new: ServiceLevel) -> str:
    before, after, name = measure(old), measure(new), canonical(old.property)
    if not (before and after):
        return SAME if old.amount().lower().split() == new.amount().lower().split() else OTHER
    if before == after:
        return SAME
    if before.scale != after.scale or name not in NAMES:
        return OTHER
    return STRONGER if (after.amount > before.amount) == (name in _MORE_IS_MORE) else WEAKER
