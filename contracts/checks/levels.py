"""The checks that service levels ask for. One look at the data can only tell its age."""

from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction

from contracts.checks import measures as m
from contracts.checks.check import Check, Verdict, skipped
from contracts.checks.fields import Field, Subject
from contracts.checks.gauges import as_clock
from contracts.checks.results import FAILED, PASSED
from contracts.spec import service_levels
from contracts.spec.model import Located, ServiceLevel
from contracts.spec.references import References
from meshgov.core.words import counted

_AGES = ("latency", "freshness")


def _name(level: ServiceLevel) -> str:
    return f"{level.property} is {level.amount()}"


def _seconds(level: ServiceLevel) -> Fraction | None:
    found = service_levels.measure(level)
    is_age = service_levels.canonical(level.property) in _AGES
    return found.amount if is_age and found and found.scale == "duration" else None


def unchecked(references: References) -> Iterator[Check]:
    for level in references.contract.sla_properties:
        type, paths = service_levels.canonical(level.property), references.elements(level)
        if type not in _AGES:
            reasons = ["one look at the data cannot show it"]
        elif _seconds(level) is None:
            reasons = [f"{level.amount()} is no duration"]
        else:
            reasons = [f"{path} is no column" for path in paths if path not in references.contract.by_path]
            reasons += ["it names no column of times. Give it an element"] * (not paths)
        yield from (Check(type, _name(level), None, None, skipped(reason)) for reason in reasons)


def age_checks(references: References, subject: Subject, now: datetime) -> Iterator[Check]:
    for level in references.contract.sla_properties:
        if (seconds := _seconds(level)) is None:
            continue
        for found in map(references.contract.by_path.get, references.elements(level)):
            if found and found.table is subject.table:
                yield _age_check(level, seconds, found, subject.fields.get(found.field), now)


def _age_check(level: ServiceLevel, seconds: Fraction, found: Located, field: Field | None, now: datetime) -> Check:
    def judge(newest: m.Measured) -> Verdict:
        if newest.value is None:
            return Verdict(FAILED, "the column has no value, so the data has no age", total=newest.total)
        age = (now - newest.value).total_seconds()
        reason = f"the newest value is {_spoken(age)} old; {level.amount()} is promised" if age > seconds else ""
        return Verdict(FAILED if reason else PASSED, reason, total=newest.total, value=round(age))

    head = (service_levels.canonical(level.property), _name(level), found.table.name)
    if not field:
        return Check(*head, found.field.name, Verdict(FAILED, "the column is missing, so the data has no age"))
    if not (clock := as_clock(field)):
        return Check(*head, field.label, skipped("the column holds no dates or timestamps"))
    return Check(*head, field.label, judge, m.Newest(clock))


def _spoken(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1):,g} {unit}s"
    return counted(round(seconds), "second")
