"""Repairs to quality rules."""

from collections.abc import Iterator
from typing import Any

from contracts.spec import findings
from contracts.spec.findings import Report
from contracts.spec.placed import Placed, line_of
from contracts.spec.quality import METRICS, OPERATORS
from contracts.spec.repairs.mending import Mender, Repair, number
from contracts.spec.spelling import folded, respelled
from meshgov.core.values import as_list, as_text
from meshgov.core.words import listed

_METRIC_WORDS = {folded(metric): metric for metric in METRICS}
_METRIC_WORDS |= dict.fromkeys(("nullcheck", "nullcount", "notnull", "nullpercent"), "nullValues")
_METRIC_WORDS |= dict.fromkeys(("missingcount", "missingpercent"), "missingValues")
_METRIC_WORDS |= dict.fromkeys(("validvalues", "invalidcount", "invalidpercent"), "invalidValues")
_METRIC_WORDS |= dict.fromkeys(("duplicatecount", "duplicatepercent", "uniquecheck", "unique"), "duplicateValues")
_METRIC_WORDS |= {"countcheck": "rowCount"}
_ARGUMENTS = frozenset({"validValues", "missingValues", "pattern", "properties"})
_TYPES = {kind: kind for kind in ("text", "library", "sql", "custom")}
_OLD_KEYS = {
    "mustBeGreaterThanOrEqualTo": "mustBeGreaterOrEqualTo",
    "mustBeLessThanOrEqualTo": "mustBeLessOrEqualTo",
    "scheduleCronExpression": "schedule",
    "sql": "query",
}


def one_limit_each(rules: list[Any], report: Report) -> Iterator[Any]:
    for rule in rules:
        limits = (
            [key for key in rule if _OLD_KEYS.get(key, key) in OPERATORS and rule[key] is not None]
            if isinstance(rule, dict)
            else []
        )
        if len(limits) < 2:
            yield rule
            continue
        report.add(findings.REPAIRED, line_of(rule), "A rule has one limit, so this one is read as a rule for each.")
        for limit in limits:
            others = {*limits, *(() if limit == limits[0] else ("id",))} - {limit}
            yield Placed({key: value for key, value in rule.items() if key not in others}, at=rule)


def _rule(node: Placed, mender: Mender) -> str:
    mender.slip(node, "unit", ("percent", "percentage"))
    mender.slip(node, "severity", ("warning", "warn", "error"))
    kind = mender.word(node, "type", _TYPES)
    if not kind:
        kind = "library" if {"metric", "rule"} & node.keys() else "sql" if "query" in node else ""
        kind = kind or ("custom" if "engine" in node else "text")
        if "type" in node:
            mender.say(
                findings.UNCHECKABLE, node, "type", f"There is no rule type {node['type']}. It is read as {kind}."
            )
            node.keep_all(node, "type")
        if kind != "library":
            node["type"] = kind
    if kind == "library":
        kind = _library(node, mender)
    if kind == "sql":
        node.keep_all(node, "dialect")
        if not as_text(node.get("query")).strip():
            return _as_text(node, mender, "A SQL rule needs a query.")
    if kind == "custom" and not (node.get("engine") and isinstance(node.get("implementation"), str | dict)):
        return _opaque(node, as_text(node.pop("engine", "")) or "unknown")
    if kind in ("sql", "library"):
        return _limit(node, mender) or kind
    if kind == "text" and "metric" in node:
        node.keep_all(node, "metric")
    if kind == "text" and node.keys() & {*OPERATORS}:
        return _as_text(node, mender, "A rule with a limit needs a metric or a query.")
    return kind


def _library(node: Placed, mender: Mender) -> str:
    is_old = "metric" not in node
    if is_old and "rule" not in node:
        return _as_text(node, mender, f"A library rule needs a metric: {listed(METRICS, joint='or')}.")
    key = "rule" if is_old else "metric"
    name = as_text(node[key])
    metric = _METRIC_WORDS.get(folded(name)) if is_old else mender.word(node, key, _METRIC_WORDS)
    # In 3.0, a library rule could have any name, and needed no limit.
    if not metric or (is_old and metric == "rowCount" and not node.keys() & {*OPERATORS}):
        rule = findings.UNCHECKABLE if is_old else findings.WRONG_VALUE
        mender.say(rule, node, key, f"meshgov cannot measure {name}. It knows {listed(METRICS)}.")
        return _opaque(node, "library")
    if folded(name).endswith("percent"):
        node.setdefault("unit", "percent")
    if is_old:
        mender.say(findings.OLD_KEY, node, key, f"rule: {name} is read as metric: {metric}.")
        node.take(node, "rule", "metric")
        node["metric"] = metric
        if not node.keys() & {*OPERATORS}:
            node["mustBe"] = 0
    _arguments(node, mender)
    return "library"


def _arguments(node: Placed, mender: Mender) -> None:
    if not isinstance(node.get("arguments", {}), dict):
        mender.say(findings.WRONG_VALUE, node, "arguments", "arguments must be a mapping of keys to values.")
        node.keep_all(node, "arguments", prefix="unreadable.")
    for key in sorted(_ARGUMENTS & node.keys()):
        mender.move(node, key, node.inner("arguments"), key, f"arguments.{key}")
    if "arguments" in node:
        node["arguments"] = arguments = respelled(node["arguments"], _ARGUMENTS, mender.report)
        node.add("customProperties", *as_list(arguments.pop("customProperties", None)))
        for key in _ARGUMENTS & arguments.keys():
            arguments[key] = as_text(arguments[key]) if key == "pattern" else as_list(arguments[key])
        if "properties" in arguments:
            arguments["properties"] = list(map(as_text, arguments["properties"]))


def _limit(node: Placed, mender: Mender) -> str:
    operator, *others = [key for key in node if key in OPERATORS] or [""]
    if not operator:
        return _as_text(node, mender, "The rule needs a limit, such as mustBe: 0.")
    for other in others:
        mender.say(findings.DUPLICATE_KEY, node, other, "A rule has one limit.")
        node.keep_all(node, other)
    given = node[operator]
    if isinstance(given, str) and given.strip().endswith("%") and number(given.strip()[:-1]) is not None:
        mender.replace(node, operator, given := number(given.strip()[:-1]))
        node["unit"] = "percent"
    if operator in ("mustBe", "mustNotBe") and number(given) is None and "query" in node:
        return ""
    limits = [number(limit) for limit in as_list(given)]
    if None in limits or len(limits) != 1 + operator.endswith("Between"):
        needs = "two numbers" if operator.endswith("Between") else "a number"
        return _as_text(node, mender, f"{operator} needs {needs}.", findings.WRONG_VALUE, operator)
    if len(limits) == 2 and limits[0] >= limits[1]:  # type: ignore[operator]
        return _as_text(
            node, mender, f"Nothing lies between {limits[0]} and {limits[1]}.", findings.CONTRADICTION, operator
        )
    node[operator] = limits if len(limits) == 2 else limits[0]
    return ""


def _substance(node: Placed) -> list[str]:
    return [
        key
        for key in node
        if key in (*OPERATORS, *_ARGUMENTS, "metric", "rule", "query", "arguments", "implementation")
    ]


def _as_text(node: Placed, mender: Mender, why: str, rule: findings.Rule = findings.MISSING, key: str = "") -> str:
    mender.say(rule, node, key, why)
    node.keep_all(node, *_substance(node))
    node["type"] = "text"
    return "text"


def _opaque(node: Placed, engine: str) -> str:
    """As another engine's rule, it is compared between versions and reported as skipped."""
    node.update(type="custom", engine=engine, implementation={key: node.pop(key) for key in _substance(node)})
    return "custom"


RULE = Repair(_rule, _OLD_KEYS, _ARGUMENTS | {"dialect"})
