"""What each agreement costs in each calendar month: pro rata by time, in exact arithmetic."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from dateutil.relativedelta import relativedelta

from agreements.costs.models import Charge
from agreements.terms import ONCE

_MONTHS = {"month": 1, "mo": 1, "quarter": 3, "year": 12, "yr": 12, "annum": 12, "annual": 12}
_HOURS = {"hour": 1, "day": 24, "dai": 24, "week": 168}
# Where a currency's smallest unit is not a hundredth, by ISO 4217.
_DIGITS = dict.fromkeys(("CLP", "ISK", "JPY", "KRW", "PYG", "UGX", "VND", "XAF", "XOF"), 0)
_DIGITS |= dict.fromkeys(("BIF", "DJF", "GNF", "KMF", "RWF", "VUV", "XPF"), 0)
_DIGITS |= dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3)
_TICK, _MONTH = timedelta(microseconds=1), relativedelta(months=1)


@dataclass(frozen=True)
class Line:
    month: str
    charge: Charge
    currency: str
    # None where the price is for something other than time, which meshgov does not meter.
    amount: Decimal | None


def month_of(instant: datetime) -> datetime:
    return datetime(instant.year, instant.month, 1, tzinfo=UTC)


def _in_months(instant: datetime) -> Fraction:
    first = month_of(instant)
    return 12 * first.year + first.month + Fraction((instant - first) // _TICK, (first + _MONTH - first) // _TICK)


def _per(charge: Charge) -> str:
    return (charge.price.per or "").lower().removeprefix("per ").strip()


def _periods(charge: Charge, until: datetime) -> Fraction | None:
    """How many times the price has fallen due by then."""
    if (per := _per(charge)) in ONCE:
        return Fraction(until > charge.starts_at and not charge.is_continuation)
    # From the agreement's start and not the charge's, so that a hand-over loses no cent to rounding.
    unit, start = re.sub("(ly|s)$", "", per), charge.agreement.starts_at or charge.starts_at
    if unit in _MONTHS:
        return (_in_months(until) - _in_months(start)) / _MONTHS[unit]
    if unit in _HOURS:
        return Fraction((until - start) // _TICK, timedelta(hours=_HOURS[unit]) // _TICK)
    return None


def _total(charge: Charge, currency: str, until: datetime) -> Decimal | None:
    if (periods := _periods(charge, until)) is None:
        return None
    digits = _DIGITS.get(currency, 2)
    return Decimal(math.floor(Fraction(charge.price.amount) * periods * 10**digits + Fraction(1, 2))).scaleb(-digits)


def lines(charge: Charge, now: datetime) -> Iterator[Line]:
    """Up to the end of this month. Running totals are rounded, not months, so twelve of those add up to a year."""
    ends = (charge.ends_at or charge.agreement.ends_at, month_of(now) + _MONTH)
    currency, start, end = (charge.price.currency or "").upper(), charge.starts_at, min(filter(None, ends))
    while start < end:
        stop = min(end, month_of(start) + _MONTH)
        before, after = (_total(charge, currency, instant) for instant in (start, stop))
        amount = None if after is None or before is None else after - before
        if amount or _per(charge) not in ONCE:
            yield Line(f"{start:%Y-%m}", charge, currency, amount)
        start = stop
