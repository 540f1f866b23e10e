"""What of a report may be kept, and what of that other teams may see. Whatever is in doubt counts as sensitive."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from contracts import classifications
from contracts.checks.masking import MASK
from contracts.runs.redaction import bare, redacted, spellings, words_of
from contracts.runs.report import ERROR, NOT_RUN, PASSED, SHIFT, SKIPPED, WARNING, Check, Report, Sample
from contracts.spec.classification import INTERNAL, above
from contracts.spec.model import Contract, Located
from meshgov.core import names

# Types of check whose `value` counts rows, those whose numbers are ages, and those that may read any column.
_COUNTS = re.compile(r"row_?count|(null|missing|invalid|duplicate)_?values", re.IGNORECASE)
_AGES = re.compile("freshness|latency", re.IGNORECASE)
_QUERIES = re.compile("sql|custom", re.IGNORECASE)
_METRICS = frozenset({"row_count", "missing_count", "invalid_count", "duplicate_count", "custom_sql"})
_NAME = re.compile(r"[^\W\d][\w .,/()%-]*")


def _folded(name: str | None) -> str:
    return (name or "").replace("[]", "").strip().casefold()


def _names(found: Located) -> set[str]:
    """A report quotes no names, and another tool may use the physical ones."""
    return {_folded(".".join(steps)) for steps in (names.split(found.path)[1:], found.physical_steps)}


class Mask:
    """The columns of some versions of one contract. A column is open if none of them knows it to be sensitive."""

    def __init__(self, versions: Iterable[Contract]) -> None:
        self.versions = list(versions)
        self.tables: dict[str, dict[str, bool]] = defaultdict(dict)
        for version in self.versions:
            levels = classifications.levels(version, version.columns)
            sensitive = {id(found.column) for found in version.columns if above(levels[found.path], INTERNAL)}
            for found in version.everything:
                self._learn(found, id(found.column) not in sensitive, is_only_table=len(version.tables) == 1)
        self.sensitive = {name for table in self.tables.values() for name, is_open in table.items() if not is_open}

    def _learn(self, found: Located, is_open: bool, *, is_only_table: bool) -> None:
        table = found.table
        for table_name in {table.name, table.physical, *([""] if is_only_table else [])}:
            columns = self.tables[_folded(table_name)]
            for name in _names(found):
                columns[name] = is_open and columns.get(name, True)

    @cached_property
    def words(self) -> set[str]:
        paths = {f"{table}.{name}".lstrip(".") for table, columns in self.tables.items() for name in columns}
        return {*map(bare, paths), *words_of([version.data for version in self.versions])}

    def openness(self, table: str | None, field: str | None) -> bool | None:
        """Whether all the columns that `field` names are open. None if the contract lacks one of them."""
        columns = self.tables.get(_folded(table), {})
        # A comma may join two columns, or be part of one's name.
        whole, parts = columns.get(_folded(field)), [columns.get(_folded(part)) for part in (field or "").split(",")]
        if whole is None and None in parts:
            return None
        return False not in (whole, *parts)

    def for_owners(self, report: Report) -> Report:
        """Without values of sensitive columns. Masking it again changes nothing, unless a classification has risen."""
        known = [check for check in report.checks if self.openness(check.model, check.field) is not None]
        # Whether text that is about no one column could quote something sensitive.
        risky = bool(self.sensitive) or not self.tables or sum(bool(c.field) for c in report.checks) > len(known)
        headless = {check.model for check in known} - {check.model for check in known if check.result == PASSED}
        checks = [self._check(self._named(check, check.model in headless), risky) for check in report.checks]
        logs = [line.model_copy(update={"message": redacted(line.message, self.words)}) for line in report.logs or ()]
        changes = {
            "checks": checks,
            "scope": self._scope(report.scope),
            "logs": logs if risky and logs else report.logs,
        }
        return report.model_copy(update=changes)

    def for_others(self, report: Report) -> Report:
        """Without values of any column."""
        report = self.for_owners(report)
        checks = [
            self._without_values(check).model_copy(update={"samples": None, "name": self._public(check.name)})
            for check in report.checks
        ]
        return report.model_copy(update={"checks": checks, "logs": None})

    def _public(self, name: str | None) -> str | None:
        """A check's name states a promise, so it may also quote the values that the contract allows."""
        return name and redacted(name, self._promised)

    @cached_property
    def _promised(self) -> set[str]:
        columns = (found.field for version in self.versions for found in version.everything)
        return {*self.words, *words_of([item.get("value") for column in columns for item in column.enum])}

    def _named(self, check: Check, is_headless: bool) -> Check:
        """In a file with no header, the first row's values are reported as the names of unknown columns."""
        if not check.field or self.openness(check.model, check.field) is not None:
            return check
        if not is_headless and _NAME.fullmatch(check.field):
            return check
        return check.model_copy(update={"field": MASK, "name": check.name and redacted(check.name, self.words)})

    def _check(self, check: Check, risky: bool) -> Check:
        # A query may select any column under any name, and an error may quote the whole row.
        in_doubt = risky and (check.result == ERROR or bool(_QUERIES.search(check.type)))
        is_open = bool(self.openness(check.model, check.field)) and not in_doubt
        is_clear = is_open or not (risky or check.samples)
        samples = check.samples and [self._sample(one, check.model, is_open, in_doubt) for one in check.samples]
        return (check if is_clear else self._without_values(check)).model_copy(update={"samples": samples})

    def _without_values(self, check: Check) -> Check:
        if check.type in (NOT_RUN, SHIFT) and check.result in (SKIPPED, WARNING) and check.value is None:
            return check
        ran = check.result != ERROR
        is_age = ran and bool(_AGES.search(check.type) and self.openness(check.model, check.field))
        is_measure = isinstance(check.value, int | float) and (is_age or (ran and _COUNTS.search(check.type)))
        measure = check.value if is_measure else None
        places = [place for sample in check.samples or () for place in (sample.line, sample.row)]
        numbers = spellings([check.failed_number, check.total_number, measure, *places])
        own = {*_METRICS, bare(check.field or ""), *numbers}
        reason = check.reason and redacted(check.reason, self.words, own, numbers=is_age)
        value = check.value if is_measure or check.value is None else MASK
        return check.model_copy(update={"reason": reason, "value": value})

    def _sample(self, sample: Sample, table: str | None, is_open: bool, in_doubt: bool) -> Sample:
        cells = {
            name: value if openness and not in_doubt else MASK
            for name, value in (sample.cells or {}).items()
            if (openness := self.openness(table, name)) is not None
        }
        value = sample.value if is_open or sample.value is None else MASK
        file = sample.file and self._file(sample.file, table)
        return sample.model_copy(update={"value": value, "cells": cells or None, "file": file})

    def _file(self, path: str, table: str | None) -> str:
        """A partition's folder, such as `email=a@example.com`, holds a value."""

        def keep_or_mask(step: str) -> str:
            column, equals, _ = step.partition("=")
            return f"{column}={MASK}" if equals and not self.openness(table, column) else step

        return "/".join(map(keep_or_mask, path.split("/")))

    def _scope(self, scope: str | None) -> str | None:
        """A filter that names a sensitive column may compare it with a value."""
        text = _folded(scope)
        if any(name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in self.sensitive):
            return scope and redacted(scope, self.words)
        return scope
