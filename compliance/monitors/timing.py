"""When each check is due, and when its absence counts as a monitor that has stopped."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cronsim import CronSim, CronSimError
from django.conf import settings

from compliance.monitors.models import Stage
from contracts.runs.report import ERROR, FAILED
from contracts.spec.model import Contract
from meshgov.core.durations import Duration

DAILY = "P1D"
_NAMED = {"hourly": "PT1H", "daily": DAILY, "weekly": "P7D", "monthly": "P1M"}


def interval() -> timedelta:
    return timedelta(seconds=settings.MESHGOV_MONITOR_SECONDS)


def patience() -> timedelta:
    """Two looks that lie further apart than this have a gap between them."""
    return 2 * interval() + timedelta(minutes=1)


def rest(stage: Stage) -> timedelta:
    """A check that comes to nothing may take a twentieth of the time, and not the whole of the budget."""
    return timedelta(seconds=20 * stage.seconds)


def is_due(stage: Stage, now: datetime) -> bool:
    """Looks also come out of turn, such as after a publish. Those repeat nothing that was tried a moment ago."""
    return stage.tried_at is None or now - stage.tried_at >= max(interval() / 2, rest(stage))


def _stated(contract: Contract) -> Iterator[str]:
    if own := contract.custom("scanSchedule"):
        yield str(own)
        return
    rules = [rule for table in contract.tables for element in table.walk() for rule in element.quality]
    for rule in rules:
        if rule.get("schedule") and str(rule.get("scheduler") or "cron").lower() == "cron":
            yield str(rule["schedule"])


def _after(schedule: str, moment: datetime) -> datetime | None:
    """None if it is neither an ISO 8601 duration nor a cron expression that ever fires."""
    text = _NAMED.get(schedule.strip().lower().removeprefix("@"), schedule.strip())
    try:
        if text.startswith("P"):
            return Duration.parse(text).after(moment)
        return next(CronSim(text, moment.astimezone(UTC)), None)
    except (CronSimError, ValueError):
        return None


def schedules(contract: Contract) -> tuple[list[str], list[str]]:
    """Those that count, and those that cannot be read."""
    stated, some_day = list(dict.fromkeys(_stated(contract))), datetime(2028, 1, 1, tzinfo=UTC)
    unread = [schedule for schedule in stated if not _after(schedule, some_day)]
    return [schedule for schedule in stated if schedule not in unread] or [DAILY], unread


def next_scan(contract: Contract, stage: Stage) -> datetime | None:
    """None if it is due now. What fails is tried again sooner: after one interval, and then ever less often."""
    if not (last := stage.tried_at):
        return None
    due = min(_after(schedule, last) or last + timedelta(days=1) for schedule in schedules(contract)[0])
    if stage.result in (FAILED, ERROR):
        pause = max((last - (stage.bad_since or last)) / 2, rest(stage))
        due = min(due, last + pause)
    return max(due, last + interval())
