"""Words for what a report's row holds as text and numbers."""

from datetime import date, datetime

from django import template

from meshgov.core.templatetags.portal import when
from meshgov.core.words import counted

register = template.Library()
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


@register.filter
def moment(text: str) -> str:
    return when(datetime.fromisoformat(text))


@register.filter
def as_day(text: str) -> date:
    return date.fromisoformat(text[:10])


@register.filter
def lasting(seconds: float) -> str:
    """Without its sign."""
    seconds = abs(seconds)
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return "under a second" if 0 < seconds < 1 else counted(round(seconds), "second")


@register.filter
def share(part: int, whole: int) -> str:
    """Rounded down, so that nothing short of a target reads as the target."""
    return f"{1000 * part // whole / 10:g}%" if whole else "Unknown"
