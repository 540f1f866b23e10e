"""The stretch of time that the dashboard looks back on, cut into the bars of its charts."""

from dataclasses import dataclass
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from meshgov.core.errors import Invalid
from meshgov.core.words import listed

PERIODS = {"30d": "Last 30 days", "13w": "Last 13 weeks", "12m": "Last 12 months"}
USUAL = "13w"


@dataclass(frozen=True)
class Days:
    label: str
    first: date
    last: date

    @property
    def asked(self) -> dict[str, str]:
        return {"from": self.first.isoformat(), "to": self.last.isoformat()}


@dataclass(frozen=True)
class Period:
    unit: str
    parts: list[Days]

    @property
    def asked(self) -> dict[str, str]:
        return Days("", self.parts[0].first, self.parts[-1].last).asked


def months(today: date, count: int) -> list[date]:
    return [today.replace(day=1) - relativedelta(months=back) for back in reversed(range(count))]


def period(name: str, today: date) -> Period:
    if name not in PERIODS:
        raise Invalid("invalid-filter", f"period must be {listed(PERIODS, joint='or')}.", field="period")
    if name == "12m":
        return Period(
            "month", [Days(f"{m:%b %Y}", m, min(today, m + relativedelta(day=31))) for m in months(today, 12)]
        )
    unit, size, count = ("day", 1, 30) if name == "30d" else ("week", 7, 13)
    newest = today - timedelta(days=today.weekday() % size)
    firsts = (newest - timedelta(days=size * back) for back in reversed(range(count)))
    return Period(unit, [Days(f"{d.day} {d:%b}", d, min(today, d + timedelta(days=size - 1))) for d in firsts])
