"""What does not meet some policies today, across the mesh."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Q
from django.urls import reverse

from agreements import queries as agreements
from agreements.commands.submissions import AccessSubmission
from agreements.naming import named
from compliance.policies.judging import SUBJECTS_OF, Review
from compliance.policies.models import Policy
from compliance.policies.vocabulary import AGREEMENT, CONTRACT, PRODUCT, SUBJECTS
from compliance.reports.report import Asked, concerning, of_own_teams
from contracts import queries as registry
from contracts.commands.submissions import ContractSubmission, ProductSubmission
from contracts.models import Product
from contracts.spec.model import ACTIVE, DEPRECATED, RETIRED
from meshgov.core.actors import Actor
from meshgov.core.submissions import MOST_COLUMNS, Breach, Submission
from meshgov.core.teams import queries as teams
from meshgov.core.values import Json


@dataclass(frozen=True)
class Examined:
    # contract, product or agreement, which is also the name of its page.
    kind: str
    id: str
    name: str
    # For an agreement, the provider's.
    team_id: str
    submission: Submission


@dataclass(frozen=True)
class Failure:
    of: Examined
    team: str
    breach: Breach

    @property
    def page(self) -> str:
        return reverse(self.of.kind, args=[self.of.id])

    def dump(self) -> Json:
        of, breach = self.of, self.breach
        return {
            "policyId": breach.policy_id,
            "policy": breach.name,
            "effect": breach.effect,
            "subjectType": of.kind,
            "subjectId": of.id,
            "subject": of.name,
            "teamId": of.team_id,
            "team": self.team,
            "result": breach.result,
            "message": breach.message,
            "error": breach.error or None,
            "columns": list(breach.columns[:MOST_COLUMNS]),
            "columnCount": len(breach.columns),
        }


@dataclass
class Tally:
    policy: Policy
    checked: int = 0
    failures: list[Failure] = field(default_factory=list)

    @property
    def noun(self) -> str:
        return SUBJECTS[self.policy.subject].noun

    @property
    def counts(self) -> dict[str, int]:
        results = Counter(failure.breach.result for failure in self.failures)
        passed = self.checked - len(self.failures)
        return {"checked": self.checked, "passed": passed, "failed": results["failed"], "errors": results["error"]}


def _contracts(own: Q) -> Iterator[Examined]:
    for row in registry.contracts().filter(own, state__in=[ACTIVE, DEPRECATED]):
        submission = ContractSubmission(row.version.spec, row.version.document, row.team_id)
        yield Examined(CONTRACT, row.id, row.name, row.team_id, submission)


def _products(own: Q) -> Iterator[Examined]:
    for row in Product.objects.filter(own).exclude(status=RETIRED).prefetch_related("ports"):
        yield Examined(PRODUCT, row.id, row.name, row.team_id, ProductSubmission.stored(row))


def _agreements(own: Q) -> Iterator[Examined]:
    for row in named(agreements.live().filter(own)):
        yield Examined(
            AGREEMENT, row.agreement.id, str(row), row.agreement.provider_team, AccessSubmission(row.agreement)
        )


def _as_either_side(party: Actor) -> Q:
    return Q(provider_team__in=party.teams) | agreements.consumed_by(party)


def survey(policies: Sequence[Policy], actor: Actor, now: datetime, asked: Asked | None = None) -> list[Tally]:
    """Compliance and administrators see all of the mesh, and others what concerns their own teams."""
    owned, party = (concerning(actor, asked or {}, whose) for whose in (of_own_teams, _as_either_side))
    sources = {
        ContractSubmission: _contracts(owned),
        ProductSubmission: _products(owned),
        AccessSubmission: _agreements(party),
    }
    tallies, review, team_names = {p.id: Tally(p) for p in policies}, Review(policies, now), teams.names()
    for kind, source in sources.items():
        if not (concerned := [tally for tally in tallies.values() if tally.policy.subject in SUBJECTS_OF[kind]]):
            continue
        examined = list(source)
        for tally in concerned:
            tally.checked = len(examined)
        for one, breaches in zip(examined, review.each([one.submission for one in examined]), strict=True):
            for breach in breaches:
                tallies[breach.policy_id].failures.append(
                    Failure(one, team_names.get(one.team_id, one.team_id), breach)
                )
    return list(tallies.values())
