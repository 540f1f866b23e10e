"""Every report, under the name that the API and the portal give it."""

from dataclasses import dataclass

from compliance.policies.report import POLICIES
from compliance.reports import access, changes, costs, coverage, incidents, levels, monitoring, readers
from compliance.reports.report import Report
from meshgov.core.errors import NotFound
from meshgov.core.words import listed


@dataclass(frozen=True)
class Listed:
    title: str
    report: Report
    # The API lists oldest first, as everywhere. A person wants the latest.
    is_shown_reversed: bool = False


GROUPS = {
    "Access": {
        "access": Listed("All agreements", access.ACCESS, is_shown_reversed=True),
        "reassessments": Listed("Reassessments", access.REASSESSMENTS),
        "grants": Listed("Time to grant", access.GRANTS, is_shown_reversed=True),
        "drift": Listed("Unexplained access", readers.DRIFT),
        "readers": Listed("Who can read what", readers.READERS),
    },
    "Promises": {
        "health": Listed("Health of contracts", monitoring.CONTRACTS),
        "sla": Listed("Service levels", levels.SLA),
        "incidents": Listed("Incident times", incidents.INCIDENTS, is_shown_reversed=True),
        "changes": Listed("Breaking changes", changes.CHANGES, is_shown_reversed=True),
    },
    "Oversight": {
        "coverage": Listed("Coverage", coverage.COVERAGE),
        "coverage-trend": Listed("Coverage by day", coverage.TREND),
        "monitors": Listed("Monitor status", monitoring.MONITORS),
        "policies": Listed("Unmet policies", POLICIES),
    },
    "Money": {"costs": Listed("Costs", costs.COSTS), "charges": Listed("Charges", costs.CHARGES)},
}
REPORTS = {name: one for group in GROUPS.values() for name, one in group.items()}


def report(name: str) -> Report:
    if name not in REPORTS:
        raise NotFound("unknown-report", f"The reports are {listed(REPORTS, most=20)}.")
    return REPORTS[name].report
