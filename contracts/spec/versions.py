"""Semantic versions."""

import re
from dataclasses import dataclass

_FORM = re.compile(
    r"v?(#)(?:\.(#))?(?:\.(#))?(?:-([0-9A-Za-z.-]{1,40}))?(?:\+[0-9A-Za-z.-]{1,40})?".replace("#", "[0-9]{1,12}")
)


@dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int
    patch: int
    is_release: bool = True
    # Numbers sort before words, and among themselves by value.
    label: tuple[tuple[bool, int, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Version":
        match = _FORM.fullmatch(text)
        if not match:
            raise ValueError("is not a version such as 1.0.0")
        steps = match[4].split(".") if match[4] else []
        label = tuple((False, int(step), "") if step.isdigit() else (True, 0, step) for step in steps)
        return cls(int(match[1]), int(match[2] or 0), int(match[3] or 0), not steps, label)

    def next_minor(self) -> str:
        return f"{self.major}.{self.minor + 1}.0"
