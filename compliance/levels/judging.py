"""Whether a service level holds now, from the ends of its column of times and what earlier looks saw."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from compliance.levels.models import Promise
from compliance.levels.promises import Verdict
from compliance.levels.terms import FREQUENCY, FRESHNESS, LATENCY, RETENTION, TIME_OF_AVAILABILITY
from meshgov.core.values import Json

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class _Look:
    promise: Promise
    newest: datetime | None
    oldest: datetime | None
    now: datetime
    interval: timedelta

    @property
    def span(self) -> timedelta:
        return timedelta(seconds=float(self.promise.bound))


def _latency(look: _Look) -> Verdict:
    is_met = look.newest is not None and look.now - look.newest <= look.span
    return Verdict(is_met, "" if is_met else f"no value is newer than {look.promise.target}")


def _loaded_since(look: _Look, since: datetime, missed: str) -> Verdict:
    """A load shows as a newest value that has moved on. It came after the look before, and not before that value."""
    memory = look.promise.memory
    if look.newest and "watched" in memory and ("newest" not in memory or look.newest > memory["newest"]):
        memory["earliest"], memory["latest"] = memory["looked"], look.now
    memory.setdefault("watched", look.now)
    memory.pop("newest", None)
    memory |= {"looked": look.now} | ({"newest": look.newest} if look.newest else {})
    if any(moment and moment >= since for moment in (look.newest, memory.get("earliest"))):
        return Verdict(True)
    if look.newest is None or memory.get("latest", memory["watched"]) < since:
        return Verdict(False, missed)
    return Verdict(None, "The last load came while nobody was looking, so it is not known whether it was in time.")


def _frequency(look: _Look) -> Verdict:
    """A daily job does not end at the same minute each day, so a tenth is allowed on top."""
    since = look.now - look.span * 1.1 - look.interval
    return _loaded_since(look, since, f"no new data has come, though it is promised every {look.promise.target}")


def _time_of_availability(look: _Look) -> Verdict:
    """A load counts for a day if it comes on that day, or in the 12 hours before the time promised."""
    due = time.fromisoformat(look.promise.bound)
    deadline = datetime.combine(look.now.astimezone(due.tzinfo).date(), due)
    deadline -= _DAY * (deadline > look.now)
    since = min(deadline - _DAY / 2, datetime.combine(deadline.date(), time(), due.tzinfo)) - look.interval
    return _loaded_since(look, since, f"the day's data, promised by {look.promise.target}, has not come")


def _retention(look: _Look) -> Verdict:
    """A young table holds little, and has lost nothing. So it is missed only when data that was there goes too soon."""
    memory, oldest = look.promise.memory, look.oldest
    # Calendar months and years are up to a few days shorter than their average.
    kept_from = look.now - look.span + min(look.span / 12, 3 * _DAY)
    seen = [moment for moment in (memory.get("oldest"), memory.get("newest")) if moment]
    is_lost = any(moment > kept_from and (oldest is None or oldest > moment) for moment in seen)
    # What lay between the two is not known, so only a purge that cuts deep into the period counts.
    is_deep = bool(seen and oldest and oldest > max(seen[0], kept_from + look.span / 4))
    if is_lost or is_deep:
        return Verdict(False, f"the oldest data was removed before the promised {look.promise.target} had passed")
    look.promise.memory = {"oldest": oldest, "newest": look.newest} if oldest and look.newest else {}
    return Verdict(True)


_JUDGES: dict[str, Callable[[_Look], Verdict]] = {
    LATENCY: _latency,
    FRESHNESS: _latency,
    FREQUENCY: _frequency,
    TIME_OF_AVAILABILITY: _time_of_availability,
    RETENTION: _retention,
}


def judge(promise: Promise, ends: Json, now: datetime, interval: timedelta) -> Verdict:
    """It updates the promise's memory. No reason holds a value, since every team reads it."""
    if "missing" in ends:
        return Verdict(False, "the column or its table is missing")
    if problem := ends.get("problem"):
        is_plain = problem.startswith(("permission denied", "the column holds no", "Access to "))
        return Verdict(None, f"It could not be read: {problem if is_plain else 'the platform refused the query'}.")
    newest, oldest = (datetime.fromisoformat(ends[end]) if ends.get(end) else None for end in ("newest", "oldest"))
    if newest and newest > now + _DAY and promise.kind != RETENTION:
        return Verdict(None, "The newest value lies in the future, so it says nothing of the data's age.")
    return _JUDGES[promise.kind](_Look(promise, newest, oldest, now, interval))
