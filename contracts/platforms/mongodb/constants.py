"""Works out the values that `--where` compares with."""

import calendar
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import NoReturn

from sqlglot import exp

from contracts.spec.spans import exact, instant, moment_of
from meshgov.core.errors import Invalid

Constant = str | bool | Fraction | datetime | None
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SPANS = ("week", "day", "hour", "minute", "second", "millisecond")


def refuse(node: exp.Expr, why: str = "") -> NoReturn:
    why = why or (
        "Compare a column with a constant, by =, <>, <, <=, >, >=, BETWEEN, IN, LIKE, ILIKE or IS NULL, "
        "and join conditions with AND, OR and NOT"
    )
    raise Invalid("invalid-where", f"Cannot use --where on MongoDB: {node.sql('duckdb')}. {why}.")


def as_moment(text: str) -> datetime | None:
    """With no zone, it is in UTC."""
    try:
        return None if (at := instant(text.strip(), "timestamp")) is None else moment_of(at)
    except OverflowError:
        return None


def constant(node: exp.Expr, now: datetime) -> Constant:
    match node := node.unnest():
        case exp.Null():
            return None
        case exp.Boolean():
            return bool(node.this)
        case exp.Literal() if node.is_string:
            return node.name
        case exp.Literal() if (number := exact(f"0{node.name}".replace(".e", "e").removesuffix("."))) is not None:
            return number
        case exp.Neg() if isinstance(inner := constant(node.this, now), Fraction):
            return -inner
        case exp.CurrentTimestamp() | exp.Anonymous() if isinstance(node, exp.CurrentTimestamp) or _is_now(node):
            return now
        case exp.CurrentDate():
            return _day(now)
        case exp.Cast():
            return _cast(node, constant(node.this, now))
        case exp.Add() | exp.Sub() if isinstance(start := constant(node.this, now), datetime):
            try:
                return _moved(start, node.expression, 1 if isinstance(node, exp.Add) else -1)
            except (ValueError, OverflowError):
                refuse(node, "A time can be moved by an interval such as INTERVAL 2 DAY")
    refuse(node)


def _is_now(node: exp.Expr) -> bool:
    return node.name.lower() == "now" and not node.expressions


def _day(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def _cast(node: exp.Cast, value: Constant) -> Constant:
    if isinstance(value, str) and node.to.is_type("time", "uuid", *exp.DataType.TEXT_TYPES):
        return value
    if not node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
        refuse(node)
    if not isinstance(moment := as_moment(value) if isinstance(value, str) else value, datetime):
        refuse(node, "Write a time in ISO 8601, such as '2027-01-31T12:00:00Z'")
    return _day(moment) if node.to.is_type("date") else moment


def _moved(start: datetime, by: exp.Expr, sign: int) -> datetime:
    """A bare number counts days."""
    is_interval = isinstance(by, exp.Interval)
    amount = sign * int(by.this.name if is_interval and by.this.is_string else (by.this if is_interval else by).sql())
    unit = by.text("unit").lower().removesuffix("s") if is_interval else "day"
    if unit in _SPANS:
        return start + timedelta(**{f"{unit}s": amount})
    if unit not in _MONTHS:
        raise ValueError(unit)
    year, month = divmod(start.year * 12 + start.month - 1 + amount * _MONTHS[unit], 12)
    return start.replace(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))
