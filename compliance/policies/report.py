"""A row for each policy that is switched on, and each contract, product or agreement that does not meet it."""

from collections.abc import Iterator

from compliance.policies.models import BLOCK, WARN, Policy
from compliance.policies.survey import survey
from compliance.policies.vocabulary import AGREEMENT, CONTRACT, PRODUCT
from compliance.reports import filters
from compliance.reports.report import SHOWN, Asked, Report
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.values import Json

COLUMNS = (
    *("policyId", "policy", "effect", "subjectType", "subjectId", "subject", "teamId", "team"),
    *("result", "message", "error", "columns", "columnCount"),
)


def _rows(actor: Actor, asked: Asked) -> Iterator[Json]:
    policies = [
        policy for policy in Policy.objects.filter(enabled=True) if asked.get("policyId") in (None, "", policy.id)
    ]
    for tally in survey(policies, actor, clock.now(), asked):
        yield from (failure.dump() | {SHOWN: {"page": failure.page}} for failure in tally.failures)


POLICIES = Report(
    COLUMNS,
    _rows,
    (
        filters.words("Policy or name", lambda row: (row["policy"], row["subject"], row["subjectId"])),
        filters.choice("effect", "Effect", {BLOCK: "Blocks", WARN: "Warns"}),
        filters.choice("subjectType", "Kind", {CONTRACT: "Contracts", PRODUCT: "Products", AGREEMENT: "Agreements"}),
        filters.choice("result", "Result", {"failed": "Not met", "error": "Could not be checked"}),
        filters.exactly("policyId", "Policy"),
    ),
)
