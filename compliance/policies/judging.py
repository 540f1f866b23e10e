"""Holds policies against submissions. Enforcement, previews and the report all go through here, so they agree."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from agreements.commands.submissions import AccessSubmission
from compliance.policies import facts
from compliance.policies.language import Facts, Unanswered
from compliance.policies.models import BLOCK, Policy
from compliance.policies.vocabulary import AGREEMENT, COLUMN, CONTRACT, PRODUCT
from contracts.commands.submissions import ContractSubmission, ProductSubmission
from contracts.spec.model import Located
from meshgov.core.submissions import Breach, Submission

# The processor time that one policy gets in one review, of one contract or of the whole mesh.
MAX_SECONDS = 5
SUBJECTS_OF: dict[type[Submission], tuple[str, ...]] = {
    ContractSubmission: (CONTRACT, COLUMN),
    ProductSubmission: (PRODUCT,),
    AccessSubmission: (AGREEMENT,),
}


def _breach(policy: Policy, error: str = "", columns: Sequence[Located] = ()) -> Breach:
    paths, line = tuple(found.path for found in columns), columns[0].field.line("name") if columns else 0
    return Breach(policy.id, policy.name, policy.effect, policy.message, error, paths, line)


class Review:
    def __init__(self, policies: Sequence[Policy], now: datetime) -> None:
        self._policies, self._now, self._mesh = policies, now, facts.Mesh(now.date())
        self._spent = defaultdict[str, float](float)

    def _on(self, subject: str) -> list[Policy]:
        return [policy for policy in self._policies if policy.subject == subject]

    def _ask(self, policy: Policy, known: Facts) -> str | None:
        """None for a pass. Otherwise why there is no answer, or nothing for a plain no."""
        if self._spent[policy.id] >= MAX_SECONDS:
            return f"The rule had used up its {MAX_SECONDS} seconds before it got here."
        began = time.thread_time()
        try:
            return None if known.meet(policy.rule) else ""
        except Unanswered as error:
            return str(error)
        finally:
            self._spent[policy.id] += time.thread_time() - began

    def _whole(self, subject: str, known: Facts) -> list[Breach]:
        answers = ((policy, self._ask(policy, known)) for policy in self._on(subject))
        return [_breach(policy, error) for policy, error in answers if error is not None]

    def contract(self, submission: ContractSubmission) -> list[Breach]:
        located = submission.contract.everything
        columns, found = list(map(facts.column, located)), []
        if self._on(CONTRACT):
            found = self._whole(CONTRACT, Facts(CONTRACT, self._mesh.contract(submission, columns), self._now))
        if not (policies := self._on(COLUMN)):
            return found
        head, unmet = self._mesh.contract_head(submission), defaultdict[Policy, dict[int, str]](dict)
        for at, column in enumerate(columns):
            known = Facts(COLUMN, column, self._now, contract=head)
            for policy in policies:
                if (error := self._ask(policy, known)) is not None:
                    unmet[policy][at] = error
        return found + [
            _breach(policy, next(filter(None, errors.values()), ""), [located[at] for at in errors])
            for policy, errors in unmet.items()
        ]

    def each(self, submissions: Sequence[Submission]) -> Iterator[list[Breach]]:
        agreements = self._mesh.agreements([one.agreement for one in submissions if isinstance(one, AccessSubmission)])
        for one in submissions:
            if isinstance(one, ContractSubmission):
                yield self.contract(one)
            elif isinstance(one, ProductSubmission):
                yield self._whole(PRODUCT, Facts(PRODUCT, self._mesh.product(one.product), self._now))
            else:
                yield self._whole(AGREEMENT, Facts(AGREEMENT, next(agreements), self._now))


def breaches(submission: Submission, now: datetime, **only: str) -> list[Breach]:
    """Those that block come first."""
    policies = list(Policy.objects.filter(enabled=True, subject__in=SUBJECTS_OF[type(submission)], **only))
    if new := [policy for policy in policies if policy.last_position not in submission.outcomes]:
        found = {breach.policy_id: breach for breach in next(Review(new, now).each([submission]))}
        submission.outcomes |= {policy.last_position: found.get(policy.id) for policy in new}
    unmet = filter(None, (submission.outcomes[policy.last_position] for policy in policies))
    weighed = (replace(breach, blocks=submission.may_block and breach.effect == BLOCK) for breach in unmet)
    return sorted(weighed, key=lambda breach: breach.effect != BLOCK)
