"""A row for each policy that is switched on, and each contract, product or agreement that does not meet it."""

from collections.abc import Iterator, Mapping

from compliance.policies.models import Policy
from compliance.policies.survey import survey
from compliance.reports.report import Report
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.values import Json

COLUMNS = (
    *("policyId", "policy", "effect", "subjectType", "subjectId", "subject", "teamId", "team"),
    *("result", "message", "error", "columns", "columnCount"),
)


def _rows(actor: Actor, asked: Mapping[str, str]) -> Iterator[Json]:
    """The filters are policyId, effect, teamId, subjectType and result."""
    wanted = {field: asked[name] for name, field in (("policyId", "id"), ("effect", "effect")) if asked.get(name)}
    policies = list(Policy.objects.filter(enabled=True, **wanted))
    for tally in survey(policies, actor, clock.now(), asked.get("teamId", "")):
        for row in (failure.dump() for failure in tally.failures):
            if all(asked.get(name, "") in ("", row[name]) for name in ("subjectType", "result")):
                yield row


POLICIES = Report(COLUMNS, _rows)
