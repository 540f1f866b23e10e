"""Gives any name a form that a language allows, and keeps it apart from its neighbours."""

import re
import unicodedata
from collections.abc import Callable, Iterable


def plain(name: str, fallback: str = "field") -> str:
    """Letters, digits and _, in ASCII, starting with no digit."""
    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss")).encode("ascii", "ignore").decode()
    text = name if re.fullmatch(r"\w+", name, re.ASCII) else re.sub(r"\W+", "_", letters).strip("_")
    return text if re.match("[A-Za-z_]", text) else f"{fallback}_{text}".rstrip("_")


def pascal(name: str) -> str:
    text = "".join(word[:1].upper() + word[1:] for word in plain(name, "Type").split("_"))
    return text if text[:1].isalpha() else f"Type{text}"


class Scope:
    def __init__(self, taken: Iterable[str] = (), fold: Callable[[str], str] = str) -> None:
        self._fold, self._taken = fold, set(map(fold, taken))

    def claim(self, name: str, joint: str = "_") -> str:
        candidate, number = name, 1
        while self._fold(candidate) in self._taken:
            number += 1
            candidate = f"{name}{joint}{number}"
        self._taken.add(self._fold(candidate))
        return candidate

    def claim_all(self, wanted: list[str], spell: Callable[[str], str] = plain) -> list[str]:
        """A name that needs no change keeps it, whatever comes before it."""
        order = sorted(range(len(wanted)), key=lambda at: spell(wanted[at]) != wanted[at])
        claimed = {at: self.claim(spell(wanted[at])) for at in order}
        return [claimed[at] for at in range(len(wanted))]
