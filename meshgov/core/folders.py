"""Where files lie in a bucket: a folder, one file, or a pattern with `*`."""

import re
from fnmatch import fnmatchcase

from meshgov.core import names

EVERYTHING = "*"


def normalised(path: str) -> str:
    """One spelling. As in IAM, `*` also crosses slashes, and a folder stands for all that is in it."""
    path = re.sub(r"\*\*/?|\{[^{}]*\}|\[[^\[\]]*\]", "*", path)
    path = re.sub(r"\*+", "*", path).strip("/")
    while path.endswith("/*"):
        path = path.removesuffix("/*")
    return path or EVERYTHING


def fixed_part(path: str) -> str:
    return re.split(r"[*?]", path)[0]


def fits(text: str, pattern: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]"))


def covers(pattern: str, path: str) -> bool:
    """Whether a grant on the pattern gives all that lies at the path."""
    return fits(path, pattern) or fits(f"{path}/*", pattern) or fits(path, f"{pattern}/*")


def lies_in(path: str, folder: str) -> bool:
    """Whether all that the path could name is in the folder. The folder's name may hold `*`."""
    if {"..", "."} & set(path.split("/")):
        return False
    steps, outer = path.split("/"), normalised(folder).split("/")
    # A wildcard crosses slashes, so a step that holds one is known only by its start, and nothing after it is known.
    for at, pattern in enumerate(outer):
        if at == len(steps):
            return False
        if (known := fixed_part(steps[at])) != steps[at]:
            return at == len(outer) - 1 and pattern.endswith("*") and names.fits(known, pattern)
        if not names.fits(known, pattern):
            return False
    return True
