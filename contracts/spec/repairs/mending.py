"""What the repairs of each kind of mapping share."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from contracts.spec import findings
from contracts.spec.findings import Report, Rule
from contracts.spec.placed import Placed, line_of
from contracts.spec.repairs.standard import Form
from contracts.spec.spelling import folded, near_miss
from meshgov.core.values import as_text
from meshgov.core.words import listed

_TRUTH = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(("false", "no", "off", "n", "0"), False)
_NUMBER = re.compile(r"[-+]?[0-9][0-9_]{0,100}(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,2})?")
_KINDS = {"boolean": "true or false", "string": "text", "number": "a number", "integer": "a whole number"}


class Unfit(Exception):
    """A value cannot stand where it is. Whoever catches this reports it, and keeps the value aside."""

    def __init__(self, rule: Rule, why: str, hint: str = "") -> None:
        self.rule, self.why, self.hint = rule, why, hint


class Mender:
    def __init__(self, report: Report) -> None:
        self.report = report
        # The version of ODCS that the document says it follows.
        self.declared = (3, 2)

    def say(self, rule: Rule, node: Placed, key: str, message: str) -> None:
        self.report.add(rule, line_of(node, key), message)

    def replace(self, node: Placed, key: str, value: object) -> None:
        if key not in node:
            self.say(findings.REPAIRED, node, key, f"{key} is not given, and is read as {as_text(value)}.")
        elif node[key] != value:
            self.say(findings.REPAIRED, node, key, f"{key}: {as_text(node[key])} is read as {as_text(value)}.")
        node[key] = value

    def translate(self, node: Placed, old_keys: Mapping[str, str]) -> None:
        for old in [key for key in node if key in old_keys]:
            self.move(node, old, node, old_keys[old], old_keys[old])

    def move(self, source: Placed, old: str, target: Placed, new: str, called: str) -> None:
        if new in target and target[new] != source[old]:
            self.say(findings.DUPLICATE_KEY, source, old, f"{old} means {called}, which is given too, and differs.")
            source.keep(f"unreadable.{old}", source.pop(old))
        else:
            if self.report.is_native:
                self.say(findings.OLD_KEY, source, old, f"{old} is read as {called}.")
            target.take(source, old, new)

    def since(self, version: tuple[int, int], node: Placed, key: str, what: str) -> None:
        if self.declared < version and self.report.is_native:
            self.say(findings.TOO_NEW, node, key, f"{what} came with ODCS {version[0]}.{version[1]}. Raise apiVersion.")

    def word(self, node: Placed, key: str, words: Mapping[str, str]) -> str:
        """The word under a key, put right if it is a synonym or a near miss. `words` maps folded spellings."""
        given = as_text(node.get(key))
        if meant := words.get(folded(given)):
            self.replace(node, key, meant)
        elif given and (near := near_miss(given, frozenset(words.values()))):
            self.say(findings.MISSPELT, node, key, f"There is no {key} {given}. Did you mean {near}?")
            node[key] = meant = near
        return meant or ""

    def slip(self, node: Placed, key: str, usual: Collection[str]) -> None:
        """For a key that takes any word: one that nearly spells a usual word would still lose its meaning."""
        given = as_text(node.get(key))
        if given and (meant := near_miss(given, frozenset(usual))) and folded(meant) != folded(given):
            self.word(node, key, {folded(meant): meant})


class Repair(NamedTuple):
    # Changes the mapping in place. Where its keys depend on its type, returns that type.
    mend: Callable[[Placed, Mender], str | None] = lambda node, mender: None
    old_keys: Mapping[str, str] = {}
    # Keys that `mend` understands, beyond the standard's.
    also_known: frozenset[str] = frozenset()
    # Keys that resemble known ones, and are no slips.
    ignored: Collection[str] = ()
    # Restores what the standard demands, after wrong values were set aside.
    finish: Callable[[Placed], None] = lambda node: None


def truth(value: object) -> bool | None:
    return _TRUTH.get(as_text(value).strip().lower())


def number(value: object) -> int | float | None:
    if isinstance(value, str) and _NUMBER.fullmatch(text := value.strip()):
        text = text.replace("_", "")
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def scalar(value: Any, form: Form, key: str, line: int, report: Report) -> Any:
    if isinstance(value, list) and "string" in form.types and not any(isinstance(v, list | dict) for v in value):
        report.add(findings.REPAIRED, line, f"{key} takes one text, so its list is joined with commas.")
        value = ", ".join(map(as_text, value))
    found = None if isinstance(value, list | dict) else _converted(value, form.types)
    if found is None and not (value is None and "null" in form.types):
        kinds = listed((words for kind, words in _KINDS.items() if kind in form.types), joint="or")
        raise Unfit(findings.WRONG_VALUE, f"must be {kinds}, not {as_text(value)[:60]}")
    if (choices := form.rest.get("enum")) and found not in choices:
        return _choice(str(found), choices, key, line, report)
    if "minimum" in form.rest and found < form.rest["minimum"]:
        raise Unfit(findings.WRONG_VALUE, f"must be at least {form.rest['minimum']}")
    if "exclusiveMinimum" in form.rest and found <= form.rest["exclusiveMinimum"]:
        raise Unfit(findings.WRONG_VALUE, f"must be above {form.rest['exclusiveMinimum']}")
    return found


def _converted(value: Any, types: set[str]) -> Any:
    if value is None or "null" in types or (isinstance(value, str) and "string" in types):
        return value
    if "boolean" in types:
        return truth(value)
    if (amount := number(value)) is not None:
        if "number" in types:
            return amount
        if "integer" in types and amount == int(amount):
            return int(amount)
    return as_text(value) if "string" in types else None


def _choice(given: str, choices: list[str], key: str, line: int, report: Report) -> str:
    if not (meant := near_miss(given, frozenset(choices))):
        why = f"must be {listed(choices, most=12, joint='or')}, not {given}"
        # Such a label promises nothing, so nothing is lost with it.
        raise Unfit(findings.UNKNOWN_KEY if key == "dimension" else findings.WRONG_VALUE, why)
    if folded(meant) == folded(given):
        report.add(findings.REPAIRED, line, f"{key}: {given} is read as {meant}.")
    else:
        report.add(findings.MISSPELT, line, f"There is no {key} {given}. Did you mean {meant}?")
    return meant
