"""A contract never holds credentials: they are reported, and left out of whatever is made from it."""

import re
from typing import Any

from contracts.spec import findings
from contracts.spec.findings import Report
from contracts.spec.placed import Placed, line_of
from contracts.spec.repairs.mending import truth
from meshgov.core.values import as_text

_PASSWORD = re.compile(r"(pass?w(or)?d|passphrase|pwd|(^|[_-])pass)$", re.I)
_OTHER_SECRET = re.compile(r"(secret|token|credentials?|(api|access|account|private|secret)[_-]?key)$", re.I)
_SECRET_IN_URL = re.compile(
    r"(://[^/@\s:]{0,200}:(?![0-9]+/)|jdbc:oracle:\w+:\w+/)(?![$<{*])\S{1,500}?(?=@)"
    r"|((?:^|[?&; ])(?:password|pwd|token|sig|accountkey|api_?key)=)(?![$<{*])[^&;\s]+",
    re.I,
)
_PLACEHOLDER = re.compile(r"\$\{[^{}]+\}|\{\{[^{}]*\}\}|<[^<>]+>|\*+")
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
    # A cost per token is a number, and isSecret a yes or a no.
    is_named = _PASSWORD.search(name) or (_OTHER_SECRET.search(name) and isinstance(value, str))
    if is_named and value and truth(value) is None and not _PLACEHOLDER.fullmatch(str(value)):
        report.add(findings.CREDENTIAL, line, f"{name} is written out. {_ADVICE}")
        return "${REMOVED}"
    if name == "host" and isinstance(value, str) and re.match(r"[^/@:]*:(?![$/])[^@]+@", value):
        value = f"://{value}"
    if isinstance(value, str) and _SECRET_IN_URL.search(value):
        report.add(findings.CREDENTIAL, line, f"{name} holds a password. {_ADVICE}")
        return _SECRET_IN_URL.sub(r"\1\2${REMOVED}", value).removeprefix("://")
    return value
