from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from compliance.dashboard.charts import Chart, Series, tally
from compliance.dashboard.figures import Figure, Rows
from compliance.dashboard.periods import Period
from compliance.reports.report import Asked
from meshgov.core.actors import Actor


@dataclass(frozen=True)
class Scope:
    """Who looks, at which team if only one, and how far back."""

    actor: Actor
    asked: Asked
    period: Period
    today: date

    def rows(self, name: str, asked: Asked | None = None, **more: str) -> Rows:
        return Rows.load(name, self.actor, {**self.asked, **(asked or {}), **more})

    def over_time(self, title: str, kinds: Mapping[tuple[str, str], Rows], nothing: str) -> Chart:
        """`kinds` are by their name and colour."""
        parts = self.period.parts
        series = [Series(*look, [tally(rows.where(part.asked)) for part in parts]) for look, rows in kinds.items()]
        return Chart(f"{title}, by {self.period.unit}", [part.label for part in parts], series, nothing)


@dataclass(frozen=True)
class Panel:
    title: str
    # What its CSV holds.
    rows: Rows
    figures: Sequence[Figure]
    chart: Chart | None = None
    # What it adds to the row at the top of the page.
    headlines: Sequence[Figure] = ()
