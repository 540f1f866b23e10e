"""How a platform holds a column, read from the way in which it spells the type."""

import functools
import re
from typing import NamedTuple

from contracts.spec.physical import FLOAT, JSON, OTHER, Physical, physical

# Besides the logical types. In these three, each value has a type of its own.
CELL, DOCUMENT, LOOSE = "cell", JSON, "loose"
# The type of a column that holds only nulls.
NOTHING = "nothing"
_NAMED = re.compile(r'\s*(?:"((?:[^"]|"")*)"|`((?:[^`]|``)*)`|([^\s:]+))[\s:]+(.+)', re.DOTALL)
_PIECES = re.compile(r""""(?:[^"]|"")*"|`[^`]*`|'(?:[^'\\]|\\.)*'|.""", re.DOTALL)


class Held(NamedTuple):
    name: str
    stored: "Stored"


class Stored(NamedTuple):
    kind: str
    spelled: str = ""
    physical: Physical = Physical(OTHER)
    # An object's fields, an array's `items`, or a map's `key` and `value`. None where the type does not tell.
    inner: tuple[Held, ...] | None = None
    # The platform adds it to every table, so a contract need not know it.
    is_implicit: bool = False

    @property
    def is_float(self) -> bool:
        return self.physical.family == FLOAT

    @property
    def has_zone(self) -> bool:
        return self.physical.zone == "with"


@functools.lru_cache(maxsize=4096)
def stored_as(spelled: str, synonyms: tuple[tuple[str, str], ...] = ()) -> Stored:
    """A synonym is a pattern for a platform's own type, with the usual name of that type."""
    text = spelled.strip()
    if wrapped := re.fullmatch(r"(?:nullable|lowcardinality)\((.+)\)|(.+) not null", text, re.I | re.DOTALL):
        return stored_as(wrapped[1] or wrapped[2], synonyms)
    if array := re.fullmatch(r"(.+)\[[0-9]*\]|(?:array|list)[<(](.+)[>)]", text, re.I | re.DOTALL):
        return Stored("array", text, Physical("array"), (Held("items", stored_as(array[1] or array[2], synonyms)),))
    if nested := re.fullmatch(r"(struct|row|tuple|map) ?[<(](.+)[>)]", text, re.I | re.DOTALL):
        kind, parts = "map" if nested[1].lower() == "map" else "object", _split(nested[2])
        named = zip(("key", "value"), parts, strict=True) if kind == "map" else filter(None, map(_named, parts))
        return Stored(kind, text, Physical(kind), tuple(Held(name, stored_as(part, synonyms)) for name, part in named))
    usual = next((name for own, name in synonyms if re.fullmatch(own, text, re.I | re.DOTALL)), text)
    if usual in (CELL, LOOSE, NOTHING):
        return Stored(usual, text)
    kind_of = physical(usual)
    return Stored(kind_of.logical or kind_of.family, text, kind_of)


def _split(text: str) -> list[str]:
    parts, depth = [""], 0
    for piece in _PIECES.findall(text):
        depth += (piece in ("(", "<")) - (piece in (")", ">"))
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def _named(text: str) -> tuple[str, str] | None:
    if not (found := _NAMED.fullmatch(text)):
        return None
    return found[3] or (found[1] or "").replace('""', '"') or (found[2] or "").replace("``", "`"), found[4]


A_CELL, A_DOCUMENT = Stored(CELL, "text"), stored_as("json")
A_TEXT, AN_INTEGER, A_DOUBLE, A_DECIMAL = map(stored_as, ("text", "bigint", "double", "decimal"))
A_BOOLEAN = stored_as("boolean")
MOMENTS = {"date": stored_as("date"), "time": stored_as("time"), "timestamp": stored_as("timestamptz")}
