"""The incidents that other events open, change or end."""

from agreements.events import AccessActivated, AccessDeactivated, Switched
from agreements.gate.events import GateOverridden
from agreements.models import Agreement
from compliance.incidents import events, queries, tracking
from compliance.incidents.events import GATE, POSTED, Failure
from contracts import queries as registry
from contracts.events import TestResultsCreated
from contracts.runs import queries as runs
from contracts.runs.report import FAILED, PASSED, WARNING
from meshgov.core.actors import SYSTEM
from meshgov.core.connections.events import ConnectionDeleted
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import follows


@follows(GateOverridden)
def open_for_forced_change(tx: Tx, recorded: Recorded[GateOverridden]) -> None:
    event = recorded.event
    name = f"version {event.version} passes the gate"
    failures = [Failure(source=GATE, type="emergency", name=name, reason=event.reason)]
    readers: dict[str, list[str]] = {}
    for broken in event.affected:
        for finding in broken.findings:
            readers.setdefault(finding.message, []).append(broken.access_id)
    failures += [
        Failure(source=GATE, type="change", name="changes with notice", reason=message, access_ids=ids)
        for message, ids in list(readers.items())[: tracking.MAX_FAILURES]
    ]
    about = {"data_contract_id": event.id, "team_id": registry.contract(event.id).team_id}
    tracking.begin(tx, events.FORCED, failures, [broken.access_id for broken in event.affected], None, **about)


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
    earlier = (
        runs.summaries(contract.id)
        .exclude(posted_by=SYSTEM.id)
        .exclude(pk=run.pk)
        .filter(server=run.server, is_live=True)
    )
    # A run that arrives late says nothing about now.
    if earlier.filter(ended_at__gt=run.ended_at).exists():
        return
    well = earlier.filter(result__in=(PASSED, WARNING)).values_list("ended_at", flat=True).first()
    report = runs.mask(contract, run.version).for_others(run.report)
    for server in dict.fromkeys(check.server for check in report.checks) or [None]:
        checks = [check for check in report.checks if check.server == server]
        part = report.model_copy(update={"checks": checks, "result": PASSED}).judged() if server else report
        if runs.is_served(name := server or report.server, contract):
            found = tracking.failures_in(part, POSTED, name)
            tracking.note(tx, contract, POSTED, name, found, tracking.undecided_by(part), well)
