"""What a run of a contract's checks reports: the JSON of `meshgov test`, or that of datacontract-cli."""

import contextlib
import json
from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_serializer, model_validator

from meshgov.core.log.events import stamp
from meshgov.core.shapes import Id, Name, Shape, Text
from meshgov.core.values import MAX_ID, Json, as_dict, as_list, as_text, require_storable

# From the worst to the best.
FAILED, ERROR, WARNING, SKIPPED, PASSED = RESULTS = ("failed", "error", "warning", "skipped", "passed")
# Types of check that only the monitors give. Their reasons are meshgov's own words, and quote no data.
NOT_RUN, SHIFT = "notRun", "shift"
MAX_CHECKS, MAX_SAMPLES, MAX_LOGS, MAX_VALUE = 50_000, 100, 1_000, 10_000
# datacontract-cli has two more words, and neither is a pass.
_OTHER_RESULTS = {"info": WARNING, "unknown": SKIPPED}


def _our_word(word: object) -> object:
    return _OTHER_RESULTS.get(word, word) if isinstance(word, str) else word


def _short(value: object) -> object:
    if len(as_text(value)) > MAX_VALUE:
        raise ValueError(f"should have at most {MAX_VALUE} characters")
    return value


def _instant(time: datetime) -> datetime:
    if not 1970 <= time.year < 9999:
        raise ValueError("must lie between the years 1970 and 9998")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


Result = Annotated[Literal["failed", "error", "warning", "skipped", "passed"], BeforeValidator(_our_word)]
Value = Annotated[Any, AfterValidator(_short)]
Instant = Annotated[datetime, AfterValidator(_instant)]
Label = Annotated[str, StringConstraints(max_length=MAX_ID)]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Sample(Shape):
    """One failing value, and where it is."""

    line: Count | None = None
    row: Count | None = None
    file: Text | None = None
    value: Value = None
    # Several values of one row, by column.
    cells: Annotated[Json, AfterValidator(_short)] | None = None


class Check(Shape):
    type: Name
    name: Text | None = None
    server: Label | None = None
    model: Text | None = None
    field: Text | None = None
    result: Result = "skipped"
    reason: Text | None = None
    value: Value = None
    failed_number: Count | None = None
    total_number: Count | None = None
    samples: list[Sample] | None = Field(None, max_length=MAX_SAMPLES)

    @model_validator(mode="before")
    @classmethod
    def _from_datacontract_cli(cls, data: Any) -> Any:
        if rows := as_list(as_dict(data).get("failedSamples")):
            return {"samples": [{"cells": _cells(row)} for row in rows]} | data
        return data


def _cells(row: object) -> Json:
    """datacontract-cli sends each row as JSON inside a string, and that JSON may hold NaN."""
    if isinstance(row, str):
        with contextlib.suppress(ValueError, RecursionError):
            row = json.loads(row, parse_constant=str)
    require_storable(row)
    return as_dict(row)


class LogLine(Shape):
    level: Label = "info"
    message: Text


class About(Shape):
    """All that is read of a report before rights are judged."""

    data_contract_id: Id


class Report(About):
    id: Id = Field(default_factory=lambda: str(uuid4()))
    data_contract_version: Label | None = None
    server: Text | None = None
    scope: Text | None = None
    timestamp_start: Instant | None = None
    timestamp_end: Instant | None = None
    result: Result = "passed"
    checks: list[Check] = Field([], max_length=MAX_CHECKS)
    logs: list[LogLine] | None = Field(None, max_length=MAX_LOGS)

    @model_validator(mode="before")
    @classmethod
    def _from_datacontract_cli(cls, data: Any) -> Any:
        if filters := as_dict(as_dict(data).get("filters")):
            return {"scope": "; ".join(f"{table} where {test}" for table, test in filters.items())} | data
        return data

    @field_serializer("timestamp_start", "timestamp_end")
    def _stamp(self, time: datetime | None) -> str | None:
        return stamp(time) if time else None

    def counts(self) -> dict[str, int]:
        counted = Counter[str](check.result for check in self.checks)
        return {result: counted[result] for result in RESULTS if counted[result]}

    def judged(self) -> "Report":
        """With the worse of the result that it claims and the one that its checks give."""
        found = set(self.counts())
        worst = min({self.result, *found} if found - {SKIPPED} else {self.result, ERROR}, key=RESULTS.index)
        return self.model_copy(update={"result": WARNING if worst == SKIPPED else worst})

    def dump(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)
