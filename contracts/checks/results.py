"""The verdicts, and the document that `meshgov test` prints."""

import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from contracts.checks.measures import Measure, Measured, Sample
from meshgov.core.values import Json

FAILED, ERROR, WARNING, SKIPPED, PASSED = ORDER = ("failed", "error", "warning", "skipped", "passed")


def _given(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}


@dataclass
class Result:
    type: str
    # The promise, in words.
    name: str
    model: str | None
    field: str | None
    result: str
    reason: str = ""
    failed_number: int | None = None
    total_number: int | None = None
    value: int | float | str | None = None
    samples: tuple[Sample, ...] = ()
    server: str | None = None

    @property
    def place(self) -> str:
        return ".".join(filter(None, (self.model, self.field)))

    def as_json(self) -> Json:
        head = {"type": self.type, "name": self.name, "server": self.server, "model": self.model, "field": self.field}
        figures = {"failedNumber": self.failed_number, "totalNumber": self.total_number, "value": self.value}
        samples = {"samples": [_given(sample._asdict()) for sample in self.samples] or None}
        return _given(head | {"result": self.result, "reason": self.reason or None} | figures | samples)


@dataclass
class Run:
    contract_id: str
    contract_version: str
    server: str | None
    started: datetime
    ended: datetime
    # How the run was narrowed, if it was.
    scope: str = ""
    checks: list[Result] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    profiles: dict[Measure, Measured] = field(default_factory=dict)
    id: str = field(default_factory=lambda: os.urandom(16).hex())

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(check.result for check in self.checks)
        return {result: found[result] for result in ORDER if found[result]}

    @property
    def result(self) -> str:
        worst = next(iter(self.counts), ERROR)
        has_evidence = any(check.result != SKIPPED for check in self.checks)
        return {SKIPPED: WARNING}.get(worst, worst) if has_evidence else ERROR

    @property
    def failures(self) -> list[Result]:
        return [check for check in self.checks if check.result in (FAILED, ERROR)]

    def as_json(self) -> Json:
        return _given(
            {
                "id": self.id,
                "dataContractId": self.contract_id,
                "dataContractVersion": self.contract_version,
                "server": self.server,
                "result": self.result,
                "scope": self.scope or None,
                "timestampStart": self.started.isoformat(),
                "timestampEnd": self.ended.isoformat(),
                "checks": [check.as_json() for check in self.checks],
                "logs": [{"level": "INFO", "message": message} for message in self.logs],
            }
        )
