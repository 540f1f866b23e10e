"""The incidents that other events open, change or end."""

from collections import defaultdict

from agreements.events import AccessActivated, AccessDeactivated, Switched
from agreements.gate.events import GateOverridden
from agreements.models import Agreement
from compliance.incidents import events, queries, tracking
from compliance.incidents.events import GATE, POSTED, Failure
from compliance.policies.events import PolicyOverridden
from contracts import queries as registry
from contracts.events import TestResultsCreated
from contracts.runs import queries as runs
from contracts.runs.report import FAILED, PASSED, WARNING
from meshgov.core.connections.events import ConnectionDeleted
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import follows


@follows(GateOverridden)
def open_for_forced_change(tx: Tx, recorded: Recorded[GateOverridden]) -> None:
    event, readers = recorded.event, defaultdict[str, list[str]](list)
    for broken in event.affected:
        for finding in broken.findings:
            readers[finding.message].append(broken.access_id)
    failures = [
        Failure(source=GATE, type="change", name="changes with notice", reason=message, access_ids=ids)
        for message, ids in list(readers.items())[: tracking.MAX_FAILURES]
    ]
    _force(tx, event.id, event.version, event.reason, failures, [broken.access_id for broken in event.affected])


@follows(PolicyOverridden)
def open_for_forced_policy(tx: Tx, recorded: Recorded[PolicyOverridden]) -> None:
    event = recorded.event
    why = f"It does not meet the policy “{event.name}”."
    failure = Failure(source=GATE, type="policy", name=event.name, reason=why, access_ids=[])
    _force(tx, event.data_contract_id, event.version, event.reason, [failure], [])


def _force(tx: Tx, contract_id: str, version: str, reason: str, failures: list[Failure], affected: list[str]) -> None:
    """One version is one incident, though it may pass the gate and several policies."""
    head = Failure(source=GATE, type="emergency", name=f"version {version} needs no emergency", reason=reason)
    begun = queries.still_open().filter(kind=events.FORCED, contract_id=contract_id, opened_at=tx.now).last()
    if begun and begun.checks[0] == head:
        tracking.change(tx, begun, begun.checks + failures, begun.affected + affected)
    else:
        about = {"data_contract_id": contract_id, "team_id": registry.contract(contract_id).team_id}
        tracking.begin(tx, events.FORCED, [head, *failures], affected, None, **about)


@follows(AccessActivated, AccessDeactivated)
def follow_readers(tx: Tx, recorded: Recorded[Switched]) -> None:
    event = recorded.event
    contract_id = Agreement.objects.values_list("contract_id", flat=True).get(id=event.id, generation=event.generation)
    tracking.drop(tx, contract_id, lambda _: False)


@follows(ConnectionDeleted)
def end_with_connection(tx: Tx, recorded: Recorded[ConnectionDeleted]) -> None:
    if incident := queries.of_connection(recorded.event.id):
        tracking.resolve(tx, incident, events.UNWATCHED)


@follows(TestResultsCreated)
def judge_posted_run(tx: Tx, recorded: Recorded[TestResultsCreated]) -> None:
    run, contract = runs.run(recorded.event.id), registry.contract(recorded.event.data_contract_id)
    if not (run.result == FAILED or queries.of_checks(contract.id)) or not run.is_live:
        return
    known = [server.server for server in contract.version.spec.servers]
    earlier = (
        runs.summaries(contract.id)
        .exclude(pk=run.pk)
        .filter(server__in=(run.server, "") if run.server else [*known, ""], is_live=True)
    )
    # A run that arrives late says nothing about now.
    if earlier.filter(ended_at__gt=run.ended_at).exists():
        return
    well = earlier.filter(result__in=(PASSED, WARNING)).values_list("ended_at", flat=True).first()
    report = runs.mask(contract, run.version).for_others(run.report)
    only = known[0] if len(known) == 1 else None
    for server in dict.fromkeys(check.server for check in report.checks) or [None]:
        checks = [check for check in report.checks if check.server == server]
        part = report.model_copy(update={"checks": checks, "result": PASSED}).judged() if server else report
        if runs.is_served(name := server or report.server or only, contract):
            found = tracking.failures_in(part, POSTED, name)
            tracking.note(tx, contract, POSTED, name, found, tracking.fates_by(part), well)
