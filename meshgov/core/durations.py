"""ISO 8601 durations, down to seconds. Months and years follow the calendar."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta

from meshgov.core.words import counted, listed

_FORM = re.compile(
    r"P(?!$)(?:(#)Y)?(?:(#)M)?(?:(#)W)?(?:(#)D)?(?:T(?!$)(?:(#)H)?(?:(#)M)?(?:(#)S)?)?".replace("#", "[0-9]{1,10}")
)
_DAY = 86400
MAX_YEARS = 100


@dataclass(frozen=True)
class Duration:
    """Equal spellings are equal: P1Y is P12M, and P1D is PT24H."""

    months: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Duration":
        match = _FORM.fullmatch(text)
        if not match:
            raise ValueError("must be an ISO 8601 duration, such as P3M (3 months), P14D or PT12H")
        years, months, weeks, days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        duration = cls(12 * years + months, (7 * weeks + days) * _DAY + 3600 * hours + 60 * minutes + seconds)
        if duration.months / 12 + duration.seconds / (366 * _DAY) > MAX_YEARS:
            raise ValueError(f"must be at most {MAX_YEARS} years")
        return duration

    def after(self, start: datetime) -> datetime:
        return start + relativedelta(months=self.months) + timedelta(seconds=self.seconds)

    def __str__(self) -> str:
        years, months = divmod(self.months, 12)
        days, rest = divmod(self.seconds, _DAY)
        parts = {"year": years, "month": months, "day": days}
        parts |= {"hour": rest // 3600, "minute": rest % 3600 // 60, "second": rest % 60}
        return listed(counted(number, unit) for unit, number in parts.items() if number) or "none"
