from datetime import datetime, timedelta

from contracts import queries as registry
from contracts.events import DataContractDeleted, TestResultsCreated
from contracts.models import Contract
from contracts.runs import queries
from contracts.runs.masking import Mask
from contracts.runs.models import Run
from contracts.runs.report import About, Report
from meshgov.core.actors import SYSTEM, Actor
from meshgov.core.errors import Conflict, Invalid, Refused
from meshgov.core.log.commands import Tx, command
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import follows
from meshgov.core.shapes import parse
from meshgov.core.teams.models import team_name
from meshgov.core.work import schedule


def post_run(actor: Actor, body: object) -> Run:
    """Reading and masking a report are slow, so they come before the log's lock."""
    contract = _own_contract(actor, parse(About, body).data_contract_id)
    report = parse(Report, body).judged()
    mask = queries.mask(contract, report.data_contract_version)
    report = mask.for_owners(report)
    run = _store(actor, report)
    _require_same(run, report, mask)
    return run


def _own_contract(actor: Actor, contract_id: str) -> Contract:
    contract = registry.contracts().filter(id=contract_id).first()
    if contract is None:
        detail = f"There is no contract {contract_id}. Publish it before its test results."
        raise Invalid("unknown-contract", detail, field="dataContractId")
    if not actor.belongs_to(contract.team_id):
        detail = f"Only members and keys of {team_name(contract.team_id)} may post test results for {contract}."
        raise Refused("not-a-member", detail)
    return contract


@command
def _store(tx: Tx, report: Report) -> Run:
    """The lock keeps the contract from being deleted or handed over meanwhile."""
    _own_contract(tx.actor, report.data_contract_id)
    if stored := Run.objects.filter(key=report.id).first():
        return stored
    run = _created(tx, report)
    tx.record(
        TestResultsCreated(
            id=run.key, data_contract_id=run.contract_id, data_contract_version=run.version, result=run.result
        )
    )
    return run


@command
def keep_own(tx: Tx, report: Report) -> None:
    """A masked run of meshgov's own monitors. It is a measurement like any other of theirs, so it is no event."""
    if Contract.objects.filter(id=report.data_contract_id).exists() and not Run.objects.filter(key=report.id).exists():
        _created(tx, report)


def _created(tx: Tx, report: Report) -> Run:
    servers = dict.fromkeys(check.server for check in report.checks if check.server)
    contract = registry.contract(report.data_contract_id)
    is_live = (
        contract.is_offered and (report.data_contract_version or contract.version.number) == contract.version.number
    )
    return Run.objects.create(
        key=report.id,
        contract_id=report.data_contract_id,
        ended_at=min(tx.now, report.timestamp_end or report.timestamp_start or tx.now),
        posted_at=tx.now,
        posted_by=tx.actor.id,
        result=report.result,
        counts=report.counts(),
        version=report.data_contract_version or "",
        server=report.server or ", ".join(servers),
        is_partial=bool(report.scope),
        is_live=is_live
        and tx.actor != SYSTEM
        and any(queries.is_served(name, contract) for name in servers or [report.server]),
        report=report,
    )


def _require_same(run: Run, report: Report, mask: Mask) -> None:
    """A retry is answered with what is stored. A failure is never overwritten by a pass."""
    if run.report != report and mask.for_owners(run.report) != report:
        raise Conflict("run-exists", f"Another run has the id {run.key}. Give each run an id of its own.", field="id")


@follows(DataContractDeleted)
def forget_runs(tx: Tx, recorded: Recorded[DataContractDeleted]) -> None:
    """Another team may take the contract's id, and must not inherit the samples."""
    Run.objects.filter(contract_id=recorded.event.id).delete()


@schedule.handler("run-retention", queue=schedule.SLOW, on_start=lambda: [""])
def prune(_: str, now: datetime) -> datetime:
    Run.objects.filter(posted_at__lt=now - queries.KEEP).delete()
    return now + timedelta(hours=6)
