"""Spells an ECMA-262 pattern for another engine, so that it matches exactly the same texts."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

Ranges = list[tuple[int, int]]
_LAST = 0x10FFFF
_WORD: Ranges = [(48, 57), (65, 90), (95, 95), (97, 122)]
_SPACE: Ranges = [(9, 13), (32, 32), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A), (0x2028, 0x2029)]
_SPACE += [(0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000), (0xFEFF, 0xFEFF)]
_SETS = {"d": [(48, 57)], "w": _WORD, "s": _SPACE}
_BREAKS: Ranges = [(10, 10), (13, 13), (0x2028, 0x2029)]
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "0": 0, "b": 8}
_ATOM = r"\\u\{[0-9a-fA-F]+\}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\[pP]\{[^}]*\}|\\0[0-9]|\\.|."
_REPEAT = r"(?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})\??"
_TOKEN = re.compile(rf"\[(?:\\.|[^\]\\])*+\]|\(\?<\w+>|\(\?<?[=!]|\(\?:?|{_REPEAT}|{_ATOM}", re.DOTALL)
_MEMBER = re.compile(rf"({_ATOM})(?:-({_ATOM}))?", re.DOTALL)


class Flavour(NamedTuple):
    # The end of the text, and not the place before a last line break.
    end: str
    looks_around: bool
    # An ASCII `\b`, where look-around cannot spell it.
    has_boundaries: bool = False
    has_categories: bool = True
    most_repeats: int = 1000
    group: str = "(?:"
    # Any one character, where a choice of two would use up the stack on a long text.
    anything: str = ""


RE2 = Flavour(r"\z", looks_around=False, has_boundaries=True)
# Also PCRE and ICU.
JAVA = Flavour(r"\z", looks_around=True)
# Java's own engine, and Joni.
JVM = JAVA._replace(anything=r"[\s\S]")
POSTGRES = Flavour("$", looks_around=True, has_categories=False, most_repeats=255)
POSIX = Flavour("$", looks_around=False, has_categories=False, group="(")


class _Inexact(Exception):
    pass


def spelled(pattern: str, flavour: Flavour) -> list[tuple[bool, str]] | None:
    """Patterns to search for, each with whether it must be found. None, where the engine cannot do it.

    An engine with no look-ahead can still serve `^(?=a)(?!b)c`, as three searches.
    """
    tokens, parts = _TOKEN.findall(pattern), []
    if not flavour.looks_around and tokens[:1] == ["^"] and _closing(["(", *tokens, ")"], "|") > len(tokens):
        while tokens[1:2] in (["(?="], ["(?!"]):
            end = 1 + _closing(tokens[1:])
            parts.append((tokens[1] == "(?=", ["^", "(", *tokens[2:end], ")"]))
            tokens = ["^", *tokens[end + 1 :]]
    try:
        if parts and tokens[1:] and re.fullmatch(_REPEAT, tokens[1]):
            raise _Inexact
        return [(wanted, "".join(_token(t, flavour) for t in part)) for wanted, part in (*parts, (True, tokens))]
    except _Inexact:
        return None


@functools.lru_cache(maxsize=256)
def searcher(pattern: str) -> Callable[[str], object]:
    """By an engine that is ECMA-262 itself."""
    import regress

    try:
        return regress.Regex(pattern, "u").find
    except regress.RegressError:
        return regress.Regex(pattern).find


def _closing(tokens: list[str], or_at: str = "") -> int:
    """Where the group that the first token opens ends."""
    depth = 0
    for at, token in enumerate(tokens):
        depth += token.startswith("(") - (token == ")")
        if not depth or (depth == 1 and token == or_at):
            return at
    return len(tokens)


def _token(token: str, flavour: Flavour) -> str:
    if token in ("^", "|", ")"):
        return token
    if token == "$":
        return flavour.end
    if token in ("(?=", "(?!") and flavour.looks_around:
        return token
    if token.startswith("("):
        if token not in ("(", "(?:") and not token.endswith(">"):
            raise _Inexact
        return flavour.group
    if re.fullmatch(_REPEAT, token):
        if any(int(count) > flavour.most_repeats for count in re.findall("[0-9]+", token)):
            raise _Inexact
        # Whether there is a match does not depend on greed.
        return token[0] + token[1:].removesuffix("?")
    if token in (r"\b", r"\B"):
        return _boundary(token, flavour)
    if token.startswith("[") and len(token) > 1:
        return _class(token[1:-1], flavour)
    if re.match(r"\\[pP]\{", token):
        return _category(token, flavour)
    return _set(_others(_BREAKS) if token == "." else _ranges(token), flavour)


def _boundary(token: str, flavour: Flavour) -> str:
    # RE2 finds `\B` between the bytes of one character.
    if flavour.has_boundaries and token == r"\b":
        return token
    if not flavour.looks_around:
        raise _Inexact
    word, (first, second) = _set(_WORD, flavour), "!=" if token == r"\b" else "=!"
    return f"(?:(?<={word})(?{first}{word})|(?<!{word})(?{second}{word}))"


def _category(token: str, flavour: Flavour) -> str:
    if not (flavour.has_categories and re.fullmatch(r"\\[pP]\{(L[ultmo]?|[MNPSZ][a-z]?)\}", token)):
        raise _Inexact
    return token


def _ranges(atom: str) -> Ranges:
    if len(atom) == 1:
        return [(ord(atom), ord(atom))]
    if atom[1].lower() in _SETS:
        return _SETS[atom[1]] if atom[1].islower() else _others(_SETS[atom[1].lower()])
    if atom[1] in "ux" and len(atom) > 2:
        code = int(atom[2:].strip("{}"), 16)
    elif len(atom) == 2 and (atom[1] in _CONTROLS or not atom[1].isalnum()):
        code = _CONTROLS.get(atom[1], ord(atom[1]))
    else:
        raise _Inexact
    return [(code, code)]


def _class(body: str, flavour: Flavour) -> str:
    is_negated, categories = body.startswith("^"), ""
    members: Ranges = []
    for low, high in _MEMBER.findall(body[is_negated:]):
        atoms = [low, "-", high] if high else [low]
        named = [atom for atom in atoms if re.match(r"\\[pP]\{", atom)]
        categories += "".join(_category(atom, flavour) for atom in named)
        sets = [_ranges(atom) for atom in atoms if atom not in named]
        is_span = len(sets) == 3 and all(len(one) == 1 and one[0][0] == one[0][1] for one in sets)
        members += [(sets[0][0][0], sets[2][0][0])] if is_span else [pair for one in sets for pair in one]
    if categories:
        return f"[{'^' * is_negated}{categories}{_listed(members)}]"
    return _set(_others(members) if is_negated else _others(_others(members)), flavour)


def _others(ranges: Ranges) -> Ranges:
    found, start = [], 0
    for low, high in sorted(ranges):
        found += [(start, low - 1)] * (start < low)
        start = max(start, high + 1)
    return found + [(start, _LAST)] * (start <= _LAST)


def _set(ranges: Ranges, flavour: Flavour) -> str:
    """No SQL text can hold NUL, so a set that has it is spelled by what it lacks."""
    if not ranges:
        raise _Inexact
    if ranges[0][0] == 0:
        anything = flavour.anything or f"{flavour.group}[^a]|a)"
        return f"[^{_listed(lacking)}]" if (lacking := _others(ranges)) else anything
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return _character(ranges[0][0], r"\.^$*+?()[]{}|")
    return f"[{_listed(ranges)}]"


def _listed(ranges: Ranges) -> str:
    return "".join("-".join(_character(code, r"\[]^-&:$") for code in dict.fromkeys(pair)) for pair in ranges)


def _character(code: int, special: str) -> str:
    if code == 0 or 0xD800 <= code <= 0xDFFF or code > _LAST:
        raise _Inexact
    return "\\" * (chr(code) in special) + chr(code)
