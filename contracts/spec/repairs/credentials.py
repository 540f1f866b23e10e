"""A contract never holds credentials: they are reported, and left out of whatever is made from it."""

import re
from typing import Any

from contracts.spec import findings
from contracts.spec.findings import Report
from contracts.spec.placed import Placed, line_of
from meshgov.core.values import as_text

_SECRET_KEY = re.compile(r"(password|passwd|passphrase|pwd|secret|token|(api|access|private|secret)[_-]?key)$", re.I)
_SECRET_IN_URL = re.compile(
    r"(://[^/@\s:]{0,200}:)(?!\$\{)[^/\s]{1,500}(?=@)|((?:^|[?&; ])(?:password|pwd)=)(?!\$\{)[^&;\s]+", re.I
)
_PLACEHOLDER = re.compile(r"\$\{[\w.]+\}|\{\{[^{}]*\}\}")
# Below these, a key such as `password` is the name of a column.
_DATA = ("schema", "examples", "quality")
_ADVICE = "A contract must hold no credentials. Keep them in a connection, or write ${NAME}."


def remove(contract: Placed, report: Report) -> None:
    for key in [key for key in contract if key not in _DATA]:
        contract[key] = _cleaned(key, contract[key], line_of(contract, key), report)


def _cleaned(name: str, value: Any, line: int, report: Report) -> Any:
    if isinstance(value, list):
        return [_cleaned(name, item, line_of(item) or line, report) for item in value]
    if isinstance(value, dict):
        if (custom := as_text(value.get("property"))) in _DATA:
            return value
        called = {"value": custom or as_text(value.get("name") or value.get("key"))}
        entries = {k: _cleaned(called.get(k) or k, v, line_of(value, k) or line, report) for k, v in value.items()}
        return Placed(entries, at=value)
    if _SECRET_KEY.search(name) and value and value is not True and not _PLACEHOLDER.fullmatch(str(value)):
        report.add(findings.CREDENTIAL, line, f"{name} is written out. {_ADVICE}")
        return "${REMOVED}"
    if isinstance(value, str) and _SECRET_IN_URL.search(value):
        report.add(findings.CREDENTIAL, line, f"{name} holds a password. {_ADVICE}")
        return _SECRET_IN_URL.sub(r"\1\2${REMOVED}", value)
    return value
