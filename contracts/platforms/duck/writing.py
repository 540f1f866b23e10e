"""Tells from examples how a column writes its numbers, truth values or dates, and gives the SQL that reads them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from contracts.checks.fields import Field
from contracts.platforms.files import spellings
from contracts.platforms.files.spellings import CLOCKS, SPACES
from contracts.spec.spans import strptime_format

TRUTHS = [("true", "false"), ("1", "0"), ("yes", "no"), ("y", "n"), ("t", "f"), ("wahr", "falsch"), ("vrai", "faux")]
TRUTHS += [("verdadero", "falso"), ("vero", "falso"), ("verdadeiro", "falso"), ("waar", "onwaar"), ("ja", "nein")]
TRUTHS += [("oui", "non"), ("sí", "no"), ("on", "off")]
_ISO = re.compile(r"\s*[0-9]{4}-[0-9]{2}-[0-9]{2}(?!.*[AP]M)").match
# Besides those from which a type is inferred.
_CLEAR = ["%Y-%m-%d", "%Y%m%d", "%Y-%b-%d", "%Y. %m. %d.", "%Y年%m月%d日", "%d. %m. %Y", "%d%b%Y", "%d/%b/%Y"]
_CLEAR += ["%d %b %y", "%b %d %Y", "%B %d %Y", "%a, %d %b %Y", "%A, %d %B %Y", "%A, %B %d, %Y"]
DATES = spellings.DATES | dict.fromkeys(_CLEAR, "")
# A comma before the clock, or a space that does not break. Each is read as a plain space.
ODD_SPACE = ", ([0-9]+:)|[\xa0\u202f]"
ZONE = r"(:.*?) ?(?:Z|UTC|GMT|([-+][0-9]{2}(?::?[0-9]{2})?))$"
_ORDERS = {"%d": "day", "%m": "month"}


class Writing(NamedTuple):
    # The decimal sign, the word for true, or the directives of a date. Nothing, for the usual way.
    way: str = ""
    note: str = ""
    # Whether the examples showed it, so that it also says something of the other columns.
    is_shown: bool = False
    doubt: str = ""


def number_pattern(point: str) -> str:
    groups = {".": ",", ",": "."}[point] + SPACES
    digits = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
    body = rf"(?:{digits}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?"
    return rf"[-+−]?{body}|{body}-|\({body}\)"  # noqa: RUF001


def decided(examples: Mapping[Field, Sequence[str]], separator: str) -> dict[Field, Writing]:
    """Each column by its own values and, where those do not tell, by its neighbours'."""
    alone = {field: _own(field, texts, separator, "") for field, texts in examples.items()}
    shown = {writing.way[:2] for writing in alone.values() if writing.is_shown}
    hints = "".join(min(found) for ways in ({".", ","}, set(_ORDERS)) if len(found := shown & ways) == 1)
    return {f: _own(f, examples[f], separator, hints) if w.note and not w.is_shown else w for f, w in alone.items()}


def _own(field: Field, texts: Sequence[str], separator: str, hints: str) -> Writing:
    if field.kind in ("integer", "number"):
        return _number(field, texts, separator, hints)
    if field.kind == "boolean":
        counts = Counter(text.strip().lower() for text in texts)
        true, false = max(TRUTHS, key=lambda pair: counts[pair[0]] + counts[pair[1]])
        return (
            Writing()
            if true == "true"
            else Writing(true, f"{field.label} writes true and false as {true} and {false}.")
        )
    if field.kind in ("date", "timestamp") and not strptime_format(field.domain.format):
        return _date(field, texts, hints)
    return Writing()


def _number(field: Field, examples: Sequence[str], separator: str, hints: str) -> Writing:
    if not (texts := [text.strip() for text in examples if "," in text or "." in text]):
        return Writing()
    fits = {point: {*filter(re.compile(number_pattern(point)).fullmatch, texts)} for point in ".,"}
    only = {
        point: sum(text not in fits[other] and text in fits[point] for text in texts) for point, other in (".,", ",.")
    }
    unclear = sorted(fits["."] & fits[","])
    if any(only.values()):
        point = max(only, key=only.__getitem__)
    elif not unclear:
        return Writing()
    elif hint := next((point for point in ".," if point in hints), ""):
        point = hint
    elif field.kind == "integer":
        point = "," if "." in unclear[0] and separator != "," else "."
    else:
        # Beside 250, 1.500 has no three fixed decimals.
        is_grouped = 0 < max((len(text) for text in examples if text.isdigit()), default=0) <= 3
        point = "," if ("," in unclear[0] or is_grouped) and separator == ";" else "."
    group = {".": ",", ",": "."}[point]
    said = ["a decimal comma"] * (point == ",") + [f"“{group}” between thousands"] * any(
        group in t for t in fits[point]
    )
    if not (said or any(only.values())):
        said = ["a decimal point"] * (separator != "," or field.kind == "integer")
    return Writing(point, f"{field.label} is read with {' and '.join(said)}." if said else "", any(only.values()))


def _read(text: str, directives: str) -> datetime | None:
    text = re.sub(ZONE, r"\1", re.sub(ODD_SPACE, r" \1", text))
    for clock in CLOCKS if ":" in text else ("",):
        try:
            return datetime.strptime(text, f"{directives} {clock}".strip())  # noqa: DTZ007
        except ValueError:
            continue
    return None


def _date(field: Field, texts: Sequence[str], hints: str) -> Writing:
    counts = Counter(text.strip() for text in texts if not _ISO(text))
    if 2 * counts.total() <= len(texts):
        return Writing()
    few = sorted(counts, key=lambda text: not text[:1].isdigit())[:: max(1, len(counts) // 20)]
    ways = [way for way in DATES if any(_read(text, way) for text in few)]
    if not ways:
        return Writing()
    rivals = [way for way in DATES if way in ways or (DATES[way] and _swapped(way) in ways)]
    read = {way: {text: moment for text in counts if (moment := _read(text, way))} for way in rivals}
    best = max(rivals, key=lambda way: sum(counts[text] for text in read[way]))
    if sum(counts[text] for text in read[best]) <= len(texts) - counts.total():
        return Writing()
    other = read.get(_swapped(best), {}) if DATES[best] else {}
    is_open = other.keys() == read[best].keys() and other != read[best]
    if is_open and not any(order in hints for order in _ORDERS):
        either = f"{DATES[best]} or {DATES[_swapped(best)]}"
        doubt = f"the order of day and month is ambiguous: {either}. Say which, as logicalTypeOptions.format"
        return Writing(best, f"{field.label} has dates whose order is ambiguous.", doubt=doubt)
    best = _swapped(best) if is_open and best[:2] not in hints else best
    like = datetime(2027, 1, 31).strftime(best)  # noqa: DTZ001
    return Writing(best, f"{field.label} has dates written like {like}.", is_shown=other.keys() != read[best].keys())


def _swapped(directives: str) -> str:
    return re.sub("%[dm]", lambda found: {"%d": "%m", "%m": "%d"}[found[0]], directives)
