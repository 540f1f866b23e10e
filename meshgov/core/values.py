"""Plain JSON values, and the limits on them. Apart from `shapes`, since commands on files cannot wait for pydantic."""

import json
import math
import re
from typing import Any

from meshgov.core.errors import Invalid

Json = dict[str, Any]
MAX_ID = 256
MAX_DEPTH = 64
MAX_BYTES = 10 * 1024 * 1024
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def require_storable(value: object, depth: int = 0) -> None:
    """Refuses what JSON or one of the two databases cannot hold."""
    if depth > MAX_DEPTH:
        raise Invalid("too-deep", f"The document is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, str):
        if _UNSTORABLE.search(value):
            raise Invalid("bad-character", "The text holds a NUL character or half of a surrogate pair. Remove it.")
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            require_storable(item, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise Invalid("bad-number", "Numbers must be finite: NaN and infinity are not allowed.")


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def as_list(value: object) -> list[Any]:
    """People write one thing where a list is expected."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value)


def stated(values: Json) -> Json:
    """Without the entries that say nothing. Zero says something; false does not."""
    return {key: value for key, value in values.items() if value not in (None, "", [], {}) and value is not False}
