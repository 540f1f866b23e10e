"""Stretches of time. Nothing in this folder imports Django, so that a pack is verified by the code that made it."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from meshgov.core.errors import Invalid

FOREVER = datetime.max.replace(tzinfo=UTC)


class Stretch(NamedTuple):
    """Up to its end, which is not part of it. One with no length stands for its instant."""

    start: datetime
    end: datetime = FOREVER

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()

    def holds(self, instant: datetime) -> bool:
        return self.start <= instant < self.end or self.start == instant

    def meets(self, other: "Stretch") -> bool:
        return self.holds(other.start) or other.holds(self.start)


def joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    found: list[Stretch] = []
    for stretch in sorted(stretches):
        if found and stretch.start <= found[-1].end:
            found[-1] = Stretch(found[-1].start, max(found[-1].end, stretch.end))
        else:
            found.append(stretch)
    return found


def within(stretches: Iterable[Stretch], *bounds: Stretch) -> list[Stretch]:
    return [Stretch(max(s.start, b.start), min(s.end, b.end)) for s in stretches for b in bounds if s.meets(b)]


def without(stretches: Iterable[Stretch], others: Iterable[Stretch]) -> list[Stretch]:
    found, holes = [], joined(others)
    for stretch in stretches:
        start, met = stretch.start, [hole for hole in holes if hole.meets(stretch)]
        for hole in met:
            if start < hole.start:
                found.append(Stretch(start, hole.start))
            start = hole.end
        if start < stretch.end or not met:
            found.append(Stretch(start, stretch.end))
    return found


def stamp(instant: datetime | None) -> str | None:
    return instant.isoformat(timespec="microseconds") if instant and instant != FOREVER else None


def day_named(text: str, field: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise Invalid("invalid-day", f"{text[:40]!r} is no day. Write it as 2027-01-31.", field=field) from None


def days(first: date, last: date) -> Stretch:
    """Whole days in UTC, the last included."""
    if last < first:
        raise Invalid("invalid-period", f"The period ends on {last}, before it begins on {first}.", field="to")
    end = FOREVER if last == date.max else datetime.combine(last + timedelta(days=1), time(), UTC)
    return Stretch(datetime.combine(first, time(), UTC), end)


def require_begun(day: date, now: datetime, field: str) -> None:
    if day > now.date():
        raise Invalid("future-day", f"{day} is still to come. Choose today or an earlier day, in UTC.", field=field)
