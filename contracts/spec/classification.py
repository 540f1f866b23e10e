"""How sensitive a column is."""

from collections.abc import Iterable

PUBLIC, INTERNAL, CONFIDENTIAL, RESTRICTED = LEVELS = ("public", "internal", "confidential", "restricted")


def level_of(word: str | None) -> str:
    """No word means internal. A word that we do not know might mean anything, so it means restricted."""
    folded = (word or "").strip().lower()
    if folded in ("", "none"):
        return INTERNAL
    return folded if folded in LEVELS else RESTRICTED


def highest(levels: Iterable[str]) -> str:
    return max(levels, key=LEVELS.index, default=PUBLIC)


def above(level: str, other: str) -> bool:
    return LEVELS.index(level) > LEVELS.index(other)
