"""A message's value as one line of JSON."""

import codecs
import json
from collections.abc import Callable

from contracts.platforms.files.documents import MAX_RECORD
from meshgov.core.errors import Invalid

# Confluent's wire format starts with a zero, and four bytes for the schema's id.
FRAME = 5
Decoder = Callable[[bytes], str]


class Undecodable(Exception):
    """It makes one bad row. Its text is the sample."""


def is_framed(value: bytes) -> bool:
    return len(value) >= FRAME and value[0] == 0


def within_limit(line: str) -> str:
    if len(line) >= MAX_RECORD:
        raise Undecodable(f"The message is over {MAX_RECORD // 2**20} MB.")
    return line


def for_json(encoding: str) -> Decoder:
    try:
        name = codecs.lookup(encoding or "utf-8").name
        "".encode(name)
    except LookupError:
        raise Invalid("unknown-encoding", f"There is no encoding {encoding}.") from None
    is_wide = name.startswith(("utf-16", "utf-32"))

    def decode(value: bytes) -> str:
        body = value[FRAME:] if is_framed(value) and not is_wide else value
        try:
            text = body.decode(name).removeprefix("\ufeff")
            is_object = isinstance(json.loads(text), dict)
        except (ValueError, RecursionError):
            is_object = False
        if not is_object:
            raise Undecodable(body[:1000].decode(name, "backslashreplace") or "The message is empty.")
        # In valid JSON, a line break can stand only between values.
        return within_limit(text.replace("\n", " ").replace("\r", " ").strip())

    return decode
