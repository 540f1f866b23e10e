"""Records what became of a grant: as a connector reports it, or as the reconciler observed it."""

from dataclasses import dataclass, field

from agreements import events, queries
from agreements.commands import lifecycle
from agreements.models import TERMINATED, UNREMOVED, Agreement
from agreements.provisioning.models import Pass
from agreements.terms import Report
from meshgov.core.connections import queries as connections
from meshgov.core.errors import Conflict
from meshgov.core.log.commands import Tx, command
from meshgov.core.people.models import ADMIN, CONNECTOR
from meshgov.core.work import schedule

STEPS: dict[str, type[events.Progress]] = {
    "provisioning-started": events.AccessProvisioningStarted,
    "provisioning-succeeded": events.AccessProvisioned,
    "provisioning-failed": events.AccessProvisioningFailed,
    "deprovisioning-started": events.AccessDeprovisioningStarted,
    "deprovisioning-succeeded": events.AccessDeprovisioned,
    "deprovisioning-failed": events.AccessDeprovisioningFailed,
}


@dataclass(frozen=True)
class Outcome:
    """What is so on the platform, for an agreement as it was when somebody looked."""

    agreement: Agreement
    kind: type[events.Progress]
    report: Report
    repairs: list[str] = field(default_factory=list)

    def is_news_for(self, agreement: Agreement) -> bool:
        known = agreement.provisioning
        if known is None or known.status != self.kind.becomes:
            return True
        said = {name: getattr(self.report, name) for name in Report.model_fields}
        # Where the grant is need not be repeated.
        return any(getattr(known, name) != value for name, value in said.items() if value or name not in _WHERE)


_WHERE = ("platform", "executor", "reference")


def _record(tx: Tx, agreement: Agreement, outcome: Outcome) -> Agreement:
    if not outcome.is_news_for(agreement):
        return agreement
    return lifecycle.note(tx, agreement, outcome.kind, status=outcome.kind.becomes, **outcome.report.model_dump())


@command
def report(tx: Tx, agreement_id: str, step: str, said: Report) -> Agreement:
    tx.actor.require_role(ADMIN, CONNECTOR, to="report on provisioning")
    agreement = lifecycle.advance(tx, queries.agreement(agreement_id, even_deleted=True))
    connection = lifecycle.provisioner_of(agreement)
    if connection and connection.enforces:
        detail = f"meshgov makes this agreement's grants itself, on {connection.id}, and takes no reports on them."
        raise Conflict("provisioned-by-meshgov", detail)
    # A grant that is reported after the end is still a fact, and keeps the agreement from being forgotten.
    if agreement.state != TERMINATED and (step.startswith("de") or not agreement.active):
        state = "in force" if agreement.active else f"{agreement.state} and not in force"
        raise Conflict("wrong-state", f"This agreement is {state}, so {step} cannot be reported.")
    if connection:
        # What meshgov then observes has the last word.
        schedule.now("reconcile", connection.id)
    return _record(tx, agreement, Outcome(agreement, STEPS[step], said))


@command
def abandon(tx: Tx, connection_id: str, reason: str) -> list[str]:
    """Gives up on removing the grants of ended agreements from a database that is gone for good."""
    tx.actor.require_role(ADMIN, to="abandon grants")
    connection = connections.connection(connection_id)
    if not Pass.objects.filter(connection_id=connection_id).exclude(error="").exists():
        raise Conflict(
            "still-reachable", f"{connection_id} answered at the last pass, so its grants can still be removed."
        )
    left = list(Agreement.objects.filter(UNREMOVED, address=connection.address, state=TERMINATED))
    for agreement in left:
        lifecycle.note(tx, agreement, events.AccessAbandoned, reason=reason)
    return [agreement.id for agreement in left]


@command
def observed(tx: Tx, outcomes: list[Outcome]) -> bool:
    """False if an agreement changed meanwhile. Its outcome is dropped, and the platform must be looked at again."""
    all_current = True
    for outcome in outcomes:
        before, agreement = outcome.agreement, lifecycle.reread(outcome.agreement)
        if (agreement.active, agreement.basis.readings) != (before.active, before.basis.readings):
            all_current = False
            continue
        if outcome.repairs:
            agreement = lifecycle.note(tx, agreement, events.AccessRepaired, statements=outcome.repairs)
        _record(tx, agreement, outcome)
    return all_current
