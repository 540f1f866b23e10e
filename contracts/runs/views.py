"""The pages of test runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from contracts import queries as registry
from contracts.checks.masking import MASK
from contracts.runs import queries
from contracts.runs.models import Run
from contracts.runs.report import PASSED, RESULTS, Check, Sample
from meshgov.core.people.queries import actor_names
from meshgov.core.teams.models import team_name
from meshgov.core.values import as_text, to_json
from meshgov.core.web.pages import actor_of, paged
from meshgov.core.words import spaced

RECENT, CHECKS_ON_A_PAGE = 5, 200
_COUNTED = {"error": "could not run", "warning": "warned", "skipped": "not checked"}


@dataclass(frozen=True)
class Summary:
    run: Run
    sender: str

    @property
    def tally(self) -> str:
        parts = (f"{number:,} {_COUNTED.get(result, result)}" for result, number in self.run.counts.items())
        return ", ".join(parts) or "Nothing was checked"


@dataclass(frozen=True)
class Line:
    """A check, as the run's page shows it."""

    check: Check

    @property
    def title(self) -> str:
        return self.check.name or spaced(self.check.type.replace("_", " "))

    @property
    def place(self) -> str:
        return ".".join(filter(None, (self.check.model, self.check.field)))

    @property
    def count(self) -> str:
        failed, total = self.check.failed_number, self.check.total_number
        return "" if not failed else f"{failed:,} failing" + (f" of {total:,}" if total else "")

    @property
    def measured(self) -> str:
        return "" if self.check.value == MASK else as_text(self.check.value)

    @property
    def samples(self) -> list[tuple[str, str]]:
        return [(_where(sample), _what(sample)) for sample in self.check.samples or ()]


def _where(sample: Sample) -> str:
    numbers = (
        f"{word} {number}" for word, number in (("Line", sample.line), ("Row", sample.row)) if number is not None
    )
    return " of ".join(filter(None, (next(numbers, ""), sample.file)))


def _what(sample: Sample) -> str:
    if sample.cells:
        return ", ".join(f"{name}: {as_text(value)}" for name, value in sample.cells.items())
    text = as_text(sample.value)
    # In quotes where the fault would not show otherwise.
    return to_json(text) if sample.value == "" or text != text.strip() else text


def _summaries(rows: Iterable[Run]) -> list[Summary]:
    rows = list(rows)
    names = actor_names(row.posted_by for row in rows)
    return [Summary(row, names[row.posted_by]) for row in rows]


def recent(contract_id: str) -> dict[str, Any]:
    """For the contract's page."""
    return {"runs": _summaries(queries.summaries(contract_id)[:RECENT]), "kept_days": queries.KEEP.days}


def runs(request: HttpRequest, id: str) -> HttpResponse:
    contract, page = registry.contract(id), paged(request, queries.summaries(id))
    context = {"contract": contract, "page": page, "runs": _summaries(page), "kept_days": queries.KEEP.days}
    return render(request, "runs/runs.html", context | {"team": team_name(contract.team_id)})


def run(request: HttpRequest, id: str) -> HttpResponse:
    found, actor = queries.run(id), actor_of(request)
    contract, (report,) = registry.contract(found.contract_id), queries.reports(actor, [found])
    page = paged(request, sorted(report.checks, key=lambda check: RESULTS.index(check.result)), CHECKS_ON_A_PAGE)
    context = {
        "contract": contract,
        "team": team_name(contract.team_id),
        "is_owner": actor.belongs_to(contract.team_id),
        "one": _summaries([found])[0],
        "latest": queries.summaries(contract.id).first(),
        "report": report,
        "page": page,
        "problems": [Line(check) for check in page if check.result != PASSED],
        "passes": [Line(check) for check in page if check.result == PASSED],
        "has_masks": MASK in to_json(report.dump()),
        "mask": MASK,
    }
    return render(request, "runs/run.html", context)
