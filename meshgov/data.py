"""Enforces a contract from Python. The names in `__all__` are public, and no other module is."""

import functools
import os
import sys
import types
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contracts.checks import runner
from contracts.checks.results import ERROR, FAILED, PASSED, Run
from contracts.checks.source import Options, Source
from contracts.spec import model as spec
from meshgov.cli import files, runs
from meshgov.core import clock
from meshgov.core.errors import Invalid
from meshgov.core.errors import MeshError as Error
from meshgov.core.words import did_you_mean, listed

if TYPE_CHECKING:
    import pydantic

__all__ = ["Check", "Contract", "ContractBroken", "Error", "Report", "load"]


def load(path: str | os.PathLike[str], *, format: str = "", dialect: str = "") -> "Contract":
    """Reads a contract in any format that the command line reads. Raises `Error` if it cannot be used."""
    with files.about(path):
        return Contract(files.load_file(Path(path), format=format, dialect=dialect).usable().contract)


@dataclass(frozen=True)
class Check:
    type: str
    table: str | None
    field: str | None
    # passed, failed, warning, error or skipped.
    result: str
    reason: str
    failed_number: int | None
    total_number: int | None
    # As in the JSON report: each may have `value`, `row` (counted from 1) and `key`.
    samples: tuple[dict[str, Any], ...]


class Report:
    """The outcome of `Contract.check`. `str()` gives the text that `meshgov test` prints."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def result(self) -> str:
        """passed, warning, failed or error."""
        return self._run.result

    @property
    def ok(self) -> bool:
        """No promise is broken, and no check ended in an error."""
        return self.result not in (FAILED, ERROR)

    @functools.cached_property
    def checks(self) -> tuple[Check, ...]:
        """Failures first."""
        return tuple(
            Check(c.type, c.model, c.field, c.result, c.reason, c.failed_number, c.total_number, samples)
            for c in self._run.checks
            for samples in [tuple(c.as_json().get("samples", ()))]
        )

    @property
    def failures(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.result in (FAILED, ERROR))

    def require(self, *, strict: bool = False) -> None:
        """Raises `ContractBroken` unless it is `ok`. With `strict`, warnings and skipped checks raise too."""
        if not self.ok or (strict and self.result != PASSED):
            raise ContractBroken(self)

    def as_json(self) -> dict[str, Any]:
        return self._run.as_json()

    def as_html(self) -> str:
        return runs.rendered(self._run, "html", verbose=True)

    def __bool__(self) -> bool:
        """So that `assert contract.check(frame)` means what it says."""
        return self.ok

    def __str__(self) -> str:
        return runs.rendered(self._run, "text", verbose=False)

    __repr__ = __str__


class ContractBroken(Exception):
    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


class Contract:
    """Made by `load`."""

    def __init__(self, contract: spec.Contract) -> None:
        self._contract = contract
        self._models: dict[spec.Table, type[pydantic.BaseModel]] = {}
        self.id, self.version = contract.id, contract.version
        self.tables = tuple(table.name for table in contract.tables)

    def __repr__(self) -> str:
        return f"<Contract {self.id} {self.version}>"

    def check(
        self, frame: object, table: str = "", *, where: str = "", samples: bool = True, now: datetime | None = None
    ) -> Report:
        """Checks a pandas, Polars, Arrow or Spark frame, or a mapping from the names of tables to frames."""
        from contracts.platforms import frames

        if isinstance(frame, Mapping) and (table or not frame):
            raise Invalid("not-a-frame", "Give one frame and its table, or a mapping from tables to frames.")
        named = frame if isinstance(frame, Mapping) else {table: frame}
        given = {self._table(name): one for name, one in named.items()}
        options = Options(now.astimezone() if now else clock.now(), where=where, samples=samples)

        def opened(contract: spec.Contract, server: spec.Server, options: Options) -> Source:
            return source(contract, server, options, given)

        server, source = frames.source_of(given.values())
        return Report(runner.run(self._contract, [server], opened, options, only=given))

    def model(self, table: str = "") -> "type[pydantic.BaseModel]":
        """The Pydantic model of one row: what `meshgov export --to pydantic` writes."""
        from contracts.formats import python

        if (found := self._table(table)) not in self._models:
            module = types.ModuleType(f"{__name__}._{id(found):x}")
            # Pydantic looks there for the classes that refer to themselves.
            sys.modules[module.__name__] = module
            try:
                exec(python.write(self._contract, [found], "", []), vars(module))
            finally:
                del sys.modules[module.__name__]
            *_, self._models[found] = (value for value in vars(module).values() if isinstance(value, type))
        return self._models[found]

    def _table(self, name: str) -> spec.Table:
        tables = self._contract.tables
        if not name and len(tables) == 1:
            return tables[0]
        for table in (*(t for t in tables if t.name == name), *(t for t in tables if t.physical == name)):
            return table
        known = f" It has {listed(self.tables) or 'none'}."
        if not name:
            raise Invalid("unknown-table", f"Say which table of {self.id} is meant.{known}")
        raise Invalid("unknown-table", f"{self.id} has no table {name}.{did_you_mean(str(name), self.tables) or known}")
