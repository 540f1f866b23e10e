"""Quality rules that are no constraint on single values. Rules on one measure are judged together."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from contracts.changes.canonical import canonical
from contracts.changes.catalogue import BREAKING, HOLDER, WARNING, Change, rule
from contracts.changes.matching import Pair
from contracts.changes.rules.keys import unique_sets
from contracts.spec.model import Column
from contracts.spec.quality import Rule, plain_sql
from contracts.spec.references import is_key
from meshgov.core.values import as_text
from meshgov.core.words import listed


class _Side(NamedTuple):
    rules: list[Rule]
    # Whether a key or a constraint keeps the measure at zero anyway.
    is_zero: bool
    # Rules on other measures that limit this one too.
    implied: list[Rule]

    def accepts(self, result: Fraction) -> bool:
        return all(rule.accepts(result) for rule in (*self.rules, *self.implied)) and not (self.is_zero and result)

    def covers(self, other: "_Side") -> bool:
        if not self.rules:
            return True
        if not self.rules[0].limits:
            return bool(other.rules)
        results = self.rules[0].results(
            limit for rule in (*self.rules, *other.rules, *other.implied) for limit in rule.limits
        )
        return all(self.accepts(result) for result in results if other.accepts(result))

    def __str__(self) -> str:
        return listed(self.rules)


def _counted(pair: Pair[Any], rule: Rule, side: int) -> list[str]:
    if isinstance(pair.old, Column):
        return list(rule.arguments.get("properties", ()))
    paths = pair.matching.references[side].counted_by(rule, (pair.old, pair.new)[side])
    return sorted(pair.matching.in_old_names(paths) if side else paths)


def _measure(pair: Pair[Any], rule: Rule, side: int) -> str:
    if rule.type == "sql":
        table = pair.path.partition(".")[0]
        what: Any = plain_sql(rule.query, table, pair.old.physical)
    elif rule.type == "custom":
        script = rule.implementation
        what = [rule.engine.lower(), script.split() if isinstance(script, str) else canonical(script)]
    else:
        what = [rule.metric, rule.in_percent, canonical(rule.arguments | {"properties": _counted(pair, rule, side)})]
    return as_text([rule.type, what, None if rule.limits else [rule.operator, rule.data.get(rule.operator)]])


def _is_zero(pair: Pair[Any], rule: Rule, side: int) -> bool:
    if isinstance(pair.old, Column):
        domain, column = ((pair.before, pair.old), (pair.after, pair.new))[side]
        if rule.metric == "invalidValues" and rule.arguments.keys() == {"validValues"} and domain.values is not None:
            return domain.values.keys() <= set(map(domain.spelling, rule.arguments["validValues"]))
        if rule.metric == "invalidValues" and rule.arguments.keys() == {"pattern"}:
            return rule.arguments["pattern"] in domain.patterns
        if rule.metric == "missingValues" and rule.arguments.keys() <= {"missingValues"}:
            missing = rule.arguments.get("missingValues", [None, ""])
            return all(domain.required if v is None else domain.spelling(v) in domain.excluded for v in missing)
        table = (pair.matching.old, pair.matching.new)[side].by_path[(pair.path, pair.new_path)[side]].table
        is_distinct = domain.unique or (column.primary_key and table.primary_key == [column])
        return not rule.arguments and {"nullValues": domain.required, "duplicateValues": is_distinct}.get(
            rule.metric, False
        )
    counted = set(pair.matching.references[0].counted_by(rule, pair.old))
    return rule.metric == "duplicateValues" and any(paths <= counted for paths in unique_sets(pair)[side])


def _stricter(sample: Rule, rules: list[Rule]) -> list[Rule]:
    """Where fewer values are valid, more are invalid. So a cap on that count caps this one too."""

    def valid(rule: Rule) -> set[str]:
        is_listing = rule.metric == "invalidValues" and rule.arguments.keys() == {"validValues"}
        return set(map(as_text, rule.arguments["validValues"])) if is_listing and rule.binds else set()

    caps = (rule for rule in rules if rule.operator.startswith("mustBeLess") and rule.in_percent == sample.in_percent)
    return [rule for rule in caps if valid(rule) and valid(rule) < valid(sample)]


def _measures(pair: Pair[Any]) -> Iterator[tuple[str, _Side, _Side]]:
    if not (pair.old.quality or pair.new.quality) or pair.is_union:
        return
    if isinstance(pair.old, Column):
        sides = [pair.before.rules, pair.after.rules]
    else:
        sides = [[rule for rule in map(Rule, table.quality) if not is_key(rule)] for table in (pair.old, pair.new)]
    found: dict[str, tuple[list[Rule], list[Rule]]] = {}
    for side, rules in enumerate(sides):
        for binding in (one for one in rules if one.binds):
            found.setdefault(_measure(pair, binding, side), ([], []))[side].append(binding)
    for measure, (old, new) in found.items():
        sample = (old or new)[0]
        before, after = (
            _Side(own, _is_zero(pair, sample, side), _stricter(sample, sides[side]))
            for side, own in enumerate((old, new))
        )
        yield measure, before, after


def _only_about_removed(pair: Pair[Any], rule: Rule) -> list[str]:
    """The columns that a table's rule names, if all of them go. Then only their readers lose by it."""
    words = set(re.findall(r"\w+", as_text([rule.query, rule.arguments.get("properties")]).lower()))
    if any({child.old.name.lower(), child.old.physical.lower()} & words for child in pair.children):
        return []
    return [pair.path_of(column) for column in pair.removed if {column.name.lower(), column.physical.lower()} & words]


@rule("quality-weakened", HOLDER, consumers=BREAKING, advice="Check this yourself if you rely on it.")
def quality_weakened(pair: Pair[Any]) -> Iterator[Change]:
    """A rule is gone, accepts more, or only warns now. One whose query or script changed counts as gone and new."""
    for measure, old, new in _measures(pair):
        if not old.covers(new):
            message = (
                f"{pair.subject} now promises: {new}; it was: {old}."
                if new.rules
                else f"{pair.subject} no longer promises: {old}."
            )
            after = [measure, sorted(as_text([rule.operator, list(map(str, rule.limits))]) for rule in new.rules)]
            columns = _only_about_removed(pair, old.rules[0])
            yield Change(
                message,
                after,
                line=new.rules[0].line() if new.rules else 0,
                about={"columns": columns} if columns else None,
            )


@rule("quality-tightened", HOLDER, producers=BREAKING)
def quality_tightened(pair: Pair[Any]) -> Iterator[Change]:
    """A rule is new, or accepts less."""
    for measure, old, new in _measures(pair):
        if not new.covers(old):
            yield Change(f"{pair.subject} must now keep: {new}.", measure, line=new.rules[0].line())


@rule("stated-quality-dropped", HOLDER, consumers=WARNING, advice="Ask the provider whether it still holds.")
def stated_quality_dropped(pair: Pair[Any]) -> Iterator[Change]:
    """There are fewer rules in prose. Nobody can tell by machine what that allows."""
    old, new = (
        [rule.description for rule in map(Rule, e.quality) if rule.type == "text"] for e in (pair.old, pair.new)
    )
    if len(new) < len(old):
        yield Change(f"{pair.subject} no longer says: {listed(text for text in old if text not in new)[:300]}")
