"""Data that DuckDB cannot read where it lies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from contracts.checks.fields import Field, Subject
from contracts.checks.measures import Measure
from contracts.platforms.duck.data import Data
from contracts.spec.model import Contract

if TYPE_CHECKING:
    from contracts.checks.narrowing import Narrowing


class Fetched(Data):
    """It knows its columns at once, and has rows only after `fetch`."""

    def fetch(
        self,
        contract: Contract,
        subject: Subject,
        measures: Sequence[Measure],
        linked: Sequence[Field],
        where: "Narrowing | None",
    ) -> None:
        """Brings at least what these need."""
        raise NotImplementedError
