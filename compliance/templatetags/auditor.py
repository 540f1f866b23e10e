"""An auditor needs exact times, where other pages say `3 days ago`."""

from datetime import datetime, time

from django import template
from django.utils.html import format_html

from compliance.auditor.question import words
from compliance.auditor.sentences import CAPACITIES
from meshgov.core.values import Json
from meshgov.core.words import listed

register = template.Library()
_CAUSES = {
    "notice": "The notice ran out",
    "end-date": "Its last day passed",
    "revoked": "Revoked",
    "replaced": "Replaced by an amendment",
    "moved": "The data moved",
    "consumer-left": "The consumer left",
    "contract-changed": "The contract changed",
}


@register.filter
def exactly(stamp: str) -> str:
    moment = datetime.fromisoformat(stamp)
    return format_html('<time datetime="{}">{}, {}</time>', stamp, words.day_of(moment), f"{moment:%H:%M:%S}")


@register.filter
def whole_day(day: str) -> str:
    return words.day_of(datetime.fromisoformat(day))


@register.filter
def hours(times: list[Json] | Json, answer: Json) -> str:
    """Parts of the answer's day."""

    def part(stretch: Json) -> str:
        start, end = (datetime.fromisoformat(stretch[key]) for key in ("from", "until"))
        is_last, is_today = stretch["until"] == answer["until"], end.date() == start.date()
        if stretch["from"] == answer["from"] and is_last:
            return "all day so far" if is_today else "all day"
        if is_last:
            return f"from {start:%H:%M:%S}"
        if start == end:
            return f"at {start:%H:%M:%S}"
        return f"until {end:%H:%M:%S}" if start.time() == time() else f"from {start:%H:%M:%S} to {end:%H:%M:%S}"

    return listed(map(part, times if isinstance(times, list) else [times]), most=8)


@register.filter
def capacities(held: list[str]) -> str:
    return listed((CAPACITIES.get(capacity, capacity) for capacity in held), joint="or")


@register.filter
def standing(word: str) -> str:
    return words.STANDINGS[word]


@register.filter
def ending_cause(cause: str) -> str:
    return _CAUSES.get(cause, "Ended")
