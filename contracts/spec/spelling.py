"""Tells a slip of the hand from a word that is simply not ours."""

import difflib
import functools
from collections.abc import Collection

from contracts.spec import findings
from contracts.spec.findings import Report
from contracts.spec.placed import Placed, copy_of, line_of, require_few
from meshgov.core.values import Json


def folded(word: str) -> str:
    return word.strip().lower().replace("_", "").replace("-", "").replace(" ", "")


@functools.lru_cache(maxsize=4096)
def near_miss(word: str, known: frozenset[str]) -> str:
    """The known word that this one nearly spells, or nothing."""
    given = folded(word)
    alike = {
        plain: name
        for name in sorted(known, reverse=True)
        if abs(len(plain := folded(name)) - len(given)) <= 1 + (len(given) > 7)
    }
    if given in alike:
        return alike[given]
    slips = (name for plain, name in alike.items() if _is_one_slip(given, plain))
    close = difflib.get_close_matches(given, alike, n=1, cutoff=0.83) if len(given) > 5 else []
    return next(slips, alike[close[0]] if close else "")


def _is_one_slip(given: str, meant: str) -> bool:
    """A letter dropped, added or swapped with the next; in a longer word, also a wrong one."""
    at = next((at for at, (a, b) in enumerate(zip(given, meant, strict=False)) if a != b), min(len(given), len(meant)))
    a, b = given[at:], meant[at:]
    is_swap = a[:2] == b[1::-1] and a[2:] == b[2:]
    return len(meant) > 3 and (a[1:] == b or a == b[1:] or is_swap or (len(meant) > 4 and a[1:] == b[1:]))


def respelled(source: Json, known: frozenset[str], report: Report, ignored: Collection[str] = ()) -> Placed:
    """A copy in which each near miss of a known key is reported, and read as that key."""
    node = copy_of(source)
    require_few(node, unknown := [key for key in node if key not in known and key not in ignored])
    for key in (key for key in unknown if not key.startswith("x-")):
        if meant := near_miss(key, known):
            report.add(findings.MISSPELT, line_of(node, key), f"There is no key {key}. Did you mean {meant}?")
            if meant in node:
                node.keep_all(node, key)
            else:
                node.take(node, key, meant)
    return node
