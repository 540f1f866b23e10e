"""Finds what CEL's own checker cannot, since it knows no fields, and words its errors with their place."""

import re
from collections import Counter

from compliance.policies.vocabulary import Thing
from meshgov.core.errors import Invalid
from meshgov.core.words import did_you_mean, listed

_QUOTED = re.compile(
    r"""//[^\n]*|(?<=[rR])(\"\"\"|'''|"|').*?\1|(\"\"\"|'''|"|')(?:\\.|[^\\])*?\2""",
    re.DOTALL,
)
_STEP = re.compile(r"\s*\.\??\s*(?P<name>\w+)(?P<call>\s*\((?:\s*(?P<binds>\w+)\s*,)?)?|\[[^\[\]]*\]")
_BINDER = re.compile(r"\.\s*(?:all|exists|exists_one|filter|map|optMap|optFlatMap)\s*\(\s*(\w+)\s*,")
_HABITS = {
    r"(?i)and\b": "Write && for and.",
    r"(?i)or\b": "Write || for or.",
    r"(?i)not\b": "Write ! for not.",
    r"=(?!=)": "Write == to compare.",
    r"[“”\u2018\u2019]": "Use straight quotes.",
}


def masked(rule: str) -> str:
    """With comments blanked and the insides of texts struck out, so that what is left is code, in the same places."""

    def mask(found: re.Match[str]) -> str:
        return " " * len(found[0]) if found[0].startswith("//") else f'"{"#" * (len(found[0]) - 2)}"'

    return _QUOTED.sub(mask, rule)


def mistake(rule: str, offset: int, why: str) -> Invalid:
    line, column = rule.count("\n", 0, offset) + 1, offset - rule.rfind("\n", 0, offset)
    near = rule[offset:].partition("\n")[0][:30].strip()
    place = f"Line {line}, column {column}, {f'at “{near}”' if near else 'at the end'}"
    return Invalid("invalid-rule", f"{place}: {why}", field="rule", facts={"line": line, "column": column})


def from_compiler(rule: str, error: str, variables: list[str]) -> Invalid:
    if not (found := re.search(r"<input>:(-?\d+):(-?\d+): (?:Syntax error: )?(.*)", error)):
        why = "it is nested too deeply. Split it into several policies." if "recursion" in error else plain(error)
        return mistake(rule, 0, why)
    lines = rule.split("\n")[: max(int(found[1]) - 1, 0)]
    offset = min(sum(len(line) + 1 for line in lines) + max(int(found[2]) - 1, 0), len(rule))
    why = plain(found[3])
    if unknown := re.match(r"undeclared reference to '(\w+)", why):
        # The compiler points at the last dot or the bracket, and not at the name.
        name, is_call = unknown[1], rule[offset : offset + 1] == "("
        starts = [at.start() for at in re.finditer(rf"\b{name}\b", masked(rule)) if at.start() <= offset]
        offset = starts[-1] if starts else offset
        advice = did_you_mean(name, variables) or f" This rule can read {listed(variables, most=9)}."
        why = f"there is no function {name} that is called like this." if is_call else f"{name} is not known.{advice}"
    elif "<EOF>" in why:
        why = "the rule stops before it is complete."
    hints = [hint for habit, hint in _HABITS.items() if re.match(habit, rule[offset:])]
    return mistake(rule, offset, " ".join([why, *hints]))


def plain(error: str) -> str:
    """Without the library's status codes, and its spelling of operators."""
    text = re.sub(r"^[A-Z_]+: | \[[A-Z_]+\]$", "", error.strip())
    return re.sub(r"\b_([^\w\s]+)_\b", r"\1", text)[:300].rstrip(".") + "."


def require_known_fields(rule: str, variables: dict[str, Thing]) -> None:
    code = masked(rule)
    bound = Counter(_BINDER.findall(code))
    # A name that stands for two things in one rule is left to run time.
    known = {name: thing for name, thing in variables.items() if name not in bound}
    for start in re.finditer(r"(\.\??\s*)?\b([A-Za-z_]\w*)", code):
        thing, at = None if start[1] else known.get(start[2]), start.end()
        while thing and (step := _STEP.match(code, at)):
            if step["call"]:
                if bound[step["binds"]] == 1 and _BINDER.match(step[0].lstrip()):
                    known[step["binds"]] = thing
                break
            if not (name := step["name"]):
                thing = None if '"' in step[0] or not step[0][1:-1].strip().isdigit() else thing
            elif name in thing.fields:
                thing = thing.parts.get(name)
            elif (near := did_you_mean(name, thing.fields)) or not thing.is_open:
                advice = near or f" It has {listed(thing.fields, most=30)}."
                raise mistake(rule, step.start("name"), f"{rule[start.start() : at]} has no field {name}.{advice}")
            else:
                break
            at = step.end()
