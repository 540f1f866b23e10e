"""Semantic versions."""

import re
from dataclasses import dataclass

FIRST = "1.0.0"
NONE, PATCH, MINOR, MAJOR = BUMPS = ("none", "patch", "minor", "major")
_FORM = re.compile(
    r"[vV]?(#)(?:\.(#))?(?:\.(#))?(?:-([0-9A-Za-z.-]{1,40}))?(?:\+[0-9A-Za-z.-]{1,40})?".replace("#", "[0-9]{1,12}")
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

    @staticmethod
    def spelled(text: str) -> str:
        """1.10.0 for 1.10 or v1.10. Nothing for what is no version."""
        # A date would pass for a major version with a label.
        if not (match := _FORM.fullmatch(text)) or (match[4] and not match[2]):
            return ""
        end = max(match.end(group) for group in (1, 2, 3))
        return ".".join(str(int(match[group] or 0)) for group in (1, 2, 3)) + text[end:]

    def raised(self, bump: str) -> str:
        steps = {MAJOR: (self.major + 1, 0, 0), MINOR: (self.major, self.minor + 1, 0)}
        return "{}.{}.{}".format(*steps.get(bump, (self.major, self.minor, self.patch + 1)))

    def rise_to(self, new: "Version") -> str | None:
        """The bump that leads to the new version. None if that goes back."""
        if new <= self:
            return NONE if new == self else None
        if new.major != self.major or new.minor != self.minor:
            return MAJOR if new.major != self.major else MINOR
        # 2.0.0-rc.1 promises nothing of 2.0.0, which may still change as a major version does.
        return PATCH if new.patch != self.patch or new.patch else MINOR if new.minor else MAJOR
