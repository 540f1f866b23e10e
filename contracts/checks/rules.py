"""The checks that quality rules ask for."""

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from contracts.checks import measures as m
from contracts.checks.check import Check, Verdict, sentence, skipped
from contracts.checks.fields import Field
from contracts.checks.results import ERROR, FAILED, PASSED
from contracts.checks.stored import CELL
from contracts.spec.quality import Rule
from contracts.spec.spans import exact
from meshgov.core.values import as_text
from meshgov.core.words import spaced

_FAULTS = {
    "nullValues": "is null",
    "missingValues": "is missing",
    "invalidValues": "is invalid",
    "duplicateValues": "repeats another",
}


def rule_check(query: m.Query, label: str | None, fields: tuple[Field, ...] | str) -> Check:
    """`fields` are the columns that the rule counts in, or why they cannot be had."""
    rule, type = query.rule, query.rule.metric if query.rule.type == "library" else query.rule.type

    def check(judge: Callable[[m.Measured], Verdict] | Verdict, measure: m.Measure | m.Query | None = None) -> Check:
        return Check(type, rule.name or str(rule), query.table.name, label, judge, measure, rule.binds)

    if rule.type == "text":
        return check(skipped("it is written for people, and no program can check it"))
    if rule.type == "custom":
        return check(skipped(f"it is a rule for the engine {rule.engine}"))
    if isinstance(fields, str):
        return check(skipped(fields))
    if rule.type == "sql":
        return check(lambda found: _answered(rule, found.value), query)
    if rule.metric == "rowCount":
        return check(lambda found: _row_count(rule, found.total), m.Rows())
    if not fields:
        return check(skipped("it names no column"))
    if rule.metric == "duplicateValues":
        return check(lambda found: _counted(rule, found), m.Duplicates(fields))
    if len(fields) > 1:
        return check(skipped(f"{rule.metric} counts in one column. Give each column a rule of its own"))
    if not (faults := _faults(rule, fields[0])):
        return check(skipped("it gives neither validValues nor a pattern"))
    return check(lambda found: _counted(rule, found), m.Faulty(fields[0], faults))


def _faults(rule: Rule, field: Field) -> tuple[m.Fault, ...]:
    def values(given: list[object]) -> tuple[object, ...]:
        return tuple(as_text(v) if isinstance(v, list | dict) else v for v in given if v is not None)

    arguments = rule.arguments
    if rule.metric == "nullValues":
        return (m.Null(),)
    if rule.metric == "missingValues":
        missing = arguments.get("missingValues", [None, ""])
        # In a CSV file, the empty text is read as null.
        has_null = None in missing or ("" in missing and field.stored.kind == CELL)
        return (*[m.Null()] * has_null, m.Listed(values(missing)))
    unlisted = [m.Unlisted(values(arguments["validValues"]))] if "validValues" in arguments else []
    return (*unlisted, *([m.Unmatched(arguments["pattern"])] if "pattern" in arguments else []))


def _demand(rule: Rule) -> str:
    limits = rule.data[rule.operator]
    limit = " and ".join(map(as_text, limits)) if isinstance(limits, list) else as_text(limits)
    return f"{spaced(rule.operator).lower()} {limit}{'%' * (rule.in_percent and rule.type == 'library')}"


def _counted(rule: Rule, found: m.Measured) -> Verdict:
    percent = Fraction(100 * found.count, found.total or 1)
    value = round(float(percent), 6) if rule.in_percent else found.count
    if rule.accepts(percent if rule.in_percent else Fraction(found.count)):
        return Verdict(PASSED, "", 0, found.total, value)
    share = f" ({float(percent):.4g}%)" * rule.in_percent
    reason = f"{sentence(found.count, 'value', _FAULTS[rule.metric])}{share}; that {_demand(rule)}"
    return Verdict(FAILED, reason, found.count, found.total, value)


def _row_count(rule: Rule, rows: int) -> Verdict:
    if rule.accepts(Fraction(rows)):
        return Verdict(PASSED, total=rows, value=rows)
    return Verdict(FAILED, f"the number of rows is {rows:,}; it {_demand(rule)}", total=rows, value=rows)


def _answered(rule: Rule, answer: object) -> Verdict:
    if answer is None or (isinstance(answer, float | Decimal) and not math.isfinite(answer)):
        return Verdict(ERROR, f"the query answered {'NULL' if answer is None else answer}, which is no figure")
    if isinstance(answer, float) and not answer.is_integer():
        # Without the noise in its last bits, so that 0.1 + 0.2 is 0.3.
        answer = float(f"{answer:.15g}")
    number = Fraction(answer) if isinstance(answer, Decimal | bool) else exact(answer)
    value = str(answer) if number is None else int(number) if number.denominator == 1 else float(number)
    if rule.limits and number is None:
        return Verdict(ERROR, "the query answered with something that is not a number")
    if number is not None and rule.limits:
        holds = rule.accepts(number)
    else:
        wanted = rule.data[rule.operator]
        is_equal = number == wanted if isinstance(wanted, bool) and number is not None else str(answer) == str(wanted)
        holds = is_equal == (rule.operator == "mustBe")
    reason = "" if holds else f"the query answered {value}; that {_demand(rule)}"
    return Verdict(PASSED if holds else FAILED, reason, value=value)
