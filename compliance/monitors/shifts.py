"""Notices that a column's scale, or its share of nulls, has shifted: miles became kilometres."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from meshgov.core.shapes import Shape

# Fewer values than this show nothing.
ENOUGH = 30
FACTOR, NULL_POINTS = 1.4, 0.1
# How many standard errors a difference must have to be no accident.
SURE = 3.5


class Profile(Shape):
    """Sums over a column, so that those of the rows that came since follow by subtraction. It holds no value."""

    rows: int = 0
    nulls: int = 0
    # The values other than zero, the sum of the logarithms of their sizes, and that of the squares of those.
    sized: int = 0
    logs: float = 0
    squares: float = 0

    def since(self, old: "Profile") -> "Profile":
        return Profile(**{name: getattr(self, name) - getattr(old, name) for name in Profile.model_fields})

    @property
    def mean(self) -> float:
        return self.logs / self.sized

    @property
    def variance(self) -> float:
        return self.squares / self.sized - self.mean**2


class Shift(NamedTuple):
    name: str
    reason: str


def _scale(old: Profile, new: Profile) -> str:
    # A variance below zero shows that rows were not only added, so that the subtraction means nothing.
    if (
        min(old.sized, new.sized) < ENOUGH
        or new.variance < -1e-6
        or not math.log(FACTOR) <= abs(new.mean - old.mean) < 70
    ):
        return ""
    error = math.sqrt(max(0, old.variance) / old.sized + max(0, old.variance, new.variance) / new.sized)
    is_rescaled = old.sized == new.sized and math.isclose(old.variance, new.variance, rel_tol=0.01)
    if abs(new.mean - old.mean) < SURE * error and not is_rescaled:
        return ""
    factor = math.exp(abs(new.mean - old.mean))
    return f"are about {float(f'{factor:.2g}'):,g} times {'larger' if new.mean > old.mean else 'smaller'} than before"


def _nulls(old: Profile, new: Profile) -> str:
    if min(old.rows, new.rows) < ENOUGH or not 0 <= new.nulls <= new.rows:
        return ""
    before, after, both = old.nulls / old.rows, new.nulls / new.rows, (old.nulls + new.nulls) / (old.rows + new.rows)
    error = math.sqrt(both * (1 - both) * (1 / old.rows + 1 / new.rows))
    return (
        f"are {after:.0%} null, against {before:.0%} before"
        if abs(after - before) >= max(NULL_POINTS, SURE * error)
        else ""
    )


def between(old: Profile, new: Profile) -> Iterator[Shift]:
    """A change in the newest rows hardly moves a large table as a whole, so they are also judged by themselves."""
    for name, judge in (("keeps its scale", _scale), ("keeps its share of nulls", _nulls)):
        if whole := judge(old, new):
            yield Shift(name, f"the values {whole}")
        elif added := judge(old, new.since(old)):
            yield Shift(name, f"the new values {added}")


def baseline(old: Profile | None, new: Profile, has_shifted: bool) -> Profile:
    """A few new rows wait until there are enough to judge."""
    return old if old and not has_shifted and old.rows >= ENOUGH and 0 < new.rows - old.rows < ENOUGH else new
