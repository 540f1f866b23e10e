"""Rules in CEL: compiling one, and holding it against facts."""

import functools
import re
from datetime import datetime
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_optional, ext_strings

from compliance.policies import mistakes
from compliance.policies.vocabulary import SUBJECTS
from meshgov.core.errors import Invalid
from meshgov.core.values import Json

MAX_RULE = 4000
# The library's own limit, which cannot be set.
MAX_STEPS = 10_000
_HAS = re.compile(r"(?<![\w.])has\s*\(")
_SELECTION = re.compile(r"(.+)\.\s*(\w+|`[^`]+`)\s*", re.DOTALL)
_CONSTANT = re.compile(r'\b(matches|duration|timestamp)\s*\(\s*([rR]?"#*")\s*\)')
_FORMS = {
    "matches": "no pattern that RE2 can read",
    "duration": 'no duration. Write it in hours, minutes or seconds, such as "720h"',
    "timestamp": 'no time. Write it as "2027-01-31T00:00:00Z"',
}


class Unanswered(Exception):
    """The rule said neither yes nor no."""


@functools.cache
def _environment(subject: str) -> cel.Env:
    things = dict.fromkeys(SUBJECTS[subject].variables, cel.Type.Map(cel.Type.STRING, cel.Type.DYN))
    variables = things | {"now": cel.Type.TIMESTAMP, "today": cel.Type.STRING}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings(), ext_optional.ExtOptional()])


def require_sound(subject: str, rule: str) -> None:
    if len(rule) > MAX_RULE:
        raise mistakes.mistake(rule, MAX_RULE, f"a rule may have at most {MAX_RULE:,} characters.")
    if _compile(subject, rule).return_type() not in (cel.Type.BOOL, cel.Type.DYN):
        raise mistakes.mistake(rule, 0, "a rule must come out as true or false. Compare this with something.")
    mistakes.require_known_fields(rule, SUBJECTS[subject].variables)
    for call in _CONSTANT.finditer(mistakes.masked(rule)):
        alone = '"".' * (call[1] == "matches") + f"{call[1]}({rule[call.start(2) : call.end(2)]})"
        if _compile(subject, alone).eval().type() == cel.Type.ERROR:
            raise mistakes.mistake(rule, call.start(2), f"this is {_FORMS[call[1]]}.")
    program(subject, rule)


def _compile(subject: str, rule: str) -> cel.Expression:
    try:
        return _environment(subject).compile(rule)
    except RuntimeError as error:
        known = SUBJECTS[subject]
        raise mistakes.from_compiler(rule, str(error), [known.names[0], *known.beside, "now", "today"]) from None


@functools.lru_cache(maxsize=512)
def program(subject: str, rule: str) -> cel.Expression:
    """`has` asks whether a field holds anything, as CEL has it for messages.

    On a map it would ask only for the key, and `has(agreement.info.endDate)` would pass an end date of null.
    """
    for call in reversed(list(_HAS.finditer(mistakes.masked(rule)))):
        code = mistakes.masked(rule)
        end = _closing(code, call.end())
        if test := _SELECTION.fullmatch(code, call.end(), end):
            holder = rule[test.start(1) : test.end(1)]
            filled = f'!(dyn({holder}.?{test[2]}.orValue(dyn(null))) in [null, "", [], {{}}])'
            rule = f"{rule[: call.start()]}({filled}){rule[end + 1 :]}"
    return _compile(subject, rule)


def _closing(code: str, start: int) -> int:
    """Where the bracket closes that is open at `start`."""
    depth = 1
    for at in range(start, len(code)):
        depth += (code[at] == "(") - (code[at] == ")")
        if not depth:
            return at
    return start


class Facts:
    """One subject, handed to CEL once for all the rules on it."""

    def __init__(self, subject: str, facts: Json, now: datetime, **beside: Json) -> None:
        self._subject = subject
        variables: dict[str, Any] = dict.fromkeys(SUBJECTS[subject].variables, facts)
        self._activation = _environment(subject).Activation(
            variables | beside | {"now": now, "today": now.date().isoformat()}
        )

    def meet(self, rule: str) -> bool:
        try:
            value = program(self._subject, rule).eval(self._activation)
        except Invalid as error:
            raise Unanswered(error.detail) from None
        except RuntimeError as error:
            raise Unanswered(_worded(str(error))) from None
        if value.type() == cel.Type.ERROR:
            raise Unanswered(_worded(value.value()))
        if value.type() != cel.Type.BOOL:
            raise Unanswered("The rule came out as neither true nor false.")
        return value.value() is True


def _worded(error: str) -> str:
    if "Iteration budget" in error:
        return f"The rule took more than {MAX_STEPS:,} steps through lists."
    if missing := re.search(r'Key not found in map : "(.{0,100})"', error):
        return f"The rule reads {missing[1]}, which is not there."
    if "null_type" in error or "SELECT to non-message" in error:
        return "The rule uses a value that is null, or reads a field of something that has none."
    return f"The rule failed: {mistakes.plain(error)}"
