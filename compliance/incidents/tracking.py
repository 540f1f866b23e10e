"""Keeps one incident for each failing contract and each unreachable connection, in step with what is found."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from compliance.incidents import events, queries, reach
from compliance.incidents.events import PLATFORM, POSTED, REPAIRED, ROWS, SCHEMA, UNWATCHED, Failure
from compliance.incidents.models import Incident
from contracts import queries as registry
from contracts.models import Contract
from contracts.runs.report import ERROR, FAILED, PASSED, SKIPPED, Check, Report
from meshgov.core.actors import SYSTEM
from meshgov.core.connections.models import Connection
from meshgov.core.log.commands import Tx

MAX_FAILURES, MAX_TEXT = 500, 300
# Why an earlier failure is over. None if it is not.
Fate = Callable[[Failure], str | None]


def failures_in(report: Report, source: str, server: str | None) -> list[Failure]:
    """The report must be one that every team may see."""
    failed = [check for check in report.checks if check.result == FAILED]
    found = [as_failure(check, source, server) for check in failed[:MAX_FAILURES]]
    if failed[MAX_FAILURES:] or (report.result == FAILED and not failed):
        reason = f"{len(failed) - MAX_FAILURES:,} further checks fail" if failed else "the run is reported as failed"
        found.append(Failure(source=source, type="run", name="passes its checks", server=server, reason=reason))
    return [failure.model_copy(update={"is_partial": True}) for failure in found] if report.scope else found


def as_failure(check: Check, source: str, server: str | None) -> Failure:
    return Failure(
        source=source,
        server=server,
        type=check.type,
        name=(check.name or check.type)[:MAX_TEXT],
        model=check.model,
        field=check.field,
        reason=(check.reason or "")[:MAX_TEXT],
        failed_number=check.failed_number,
        total_number=check.total_number,
    )


def fates_by(report: Report) -> Fate:
    """What could not be checked has not been repaired."""
    results = {as_failure(check, "", None).subject: check.result for check in report.checks}
    seen = {(check.model, check.field) for check in report.checks}
    blind = {
        (check.model, check.field)
        for check in report.checks
        if check.result != PASSED and (check.type == "presence" or (check.result == ERROR and not check.model))
    }

    def fate(failure: Failure) -> str | None:
        # That some rows are well says nothing of those that failed.
        if report.scope and not failure.is_partial and failure.type != "presence":
            return None
        if result := results.get(failure.subject):
            return None if result in (ERROR, SKIPPED) else REPAIRED
        if blind & {(None, None), (failure.model, None), (failure.model, failure.field)}:
            return None
        # These two have no check that passes.
        if failure.type in ("unknown", "run"):
            return None if report.result == ERROR else REPAIRED
        is_left_out = bool(failure.model) and (failure.model, failure.field) not in seen
        if failure.source == POSTED and (is_left_out or report.scope or report.result == ERROR):
            return None
        return UNWATCHED

    return fate


def note(
    tx: Tx,
    contract: Contract,
    source: str,
    server: str | None,
    found: Sequence[Failure],
    fate: Fate,
    well_at: datetime | None,
) -> bool:
    """What one finder found on one server takes the place of what it found before. True if anything of its fails."""
    incident = queries.of_checks(contract.id)
    new, kept, causes = {failure.identity: failure for failure in found}, [], set()
    for old in incident.checks if incident else ():
        if (old.source, old.server) != (source, server) or old.identity in new or not (cause := fate(old)):
            kept.append(new.pop(old.identity, old))
        else:
            causes.add(cause)
    # Under the same version, a check is gone only because its fault is, as with a table that was missing.
    was_dropped = incident and causes == {UNWATCHED} and contract.version.position > incident.position
    failures = _once([*kept, *new.values()])
    settle(tx, contract, incident, failures, UNWATCHED if was_dropped else REPAIRED, well_at)
    return any((failure.source, failure.server) == (source, server) for failure in failures)


def _once(failures: list[Failure]) -> list[Failure]:
    """A scan also sees a missing column. The look at the schema answers for that, since it comes more often."""
    in_schema = {(failure.server, failure.subject) for failure in failures if failure.source == SCHEMA}
    return [one for one in failures if one.source != ROWS or (one.server, one.subject) not in in_schema]


def settle(
    tx: Tx,
    contract: Contract,
    incident: Incident | None,
    failures: list[Failure],
    cause: str,
    well_at: datetime | None = None,
) -> None:
    if not failures:
        if incident:
            resolve(tx, incident, cause)
        return
    affected = reach.affected(failures, reach.in_force(contract_id=contract.id), contract.version.spec)
    if incident:
        change(tx, incident, failures, affected)
    else:
        about = {"data_contract_id": contract.id, "team_id": contract.team_id}
        begin(tx, events.CHECKS, failures, affected, well_at, **about)


def begin(
    tx: Tx, kind: str, failures: list[Failure], affected: list[str], well_at: datetime | None, **about: str
) -> None:
    id = f"INC-{Incident.objects.count() + 1}"
    opened = {"id": id, "kind": kind, "checks": failures, "affected": affected, "began_at": well_at}
    tx.record(events.IncidentOpened.model_validate(opened | about), by=SYSTEM)


def change(tx: Tx, incident: Incident, failures: list[Failure], affected: list[str]) -> None:
    def gist(checks: Iterable[Failure]) -> list[object]:
        return [(check.identity, check.failed_number) for check in checks]

    if (gist(failures), affected) != (gist(incident.checks), incident.affected):
        tx.record(events.IncidentChanged(id=incident.id, checks=failures, affected=affected), by=SYSTEM)


def resolve(tx: Tx, incident: Incident, cause: str, comment: str = "") -> None:
    about = {"data_contract_id": incident.contract_id or None, "connection": incident.connection_id or None}
    resolved = events.IncidentResolved(id=incident.id, cause=cause, comment=comment, **about)
    tx.record(resolved, by=tx.actor if cause == events.CLOSED else SYSTEM)


def drop(tx: Tx, contract_id: str, is_gone: Callable[[Failure], bool]) -> None:
    """Takes out the failures that nothing will check again, and follows a change of readers."""
    if incident := queries.of_checks(contract_id):
        if contract := registry.contracts().filter(id=contract_id).first():
            settle(tx, contract, incident, [one for one in incident.checks if not is_gone(one)], UNWATCHED)
        else:
            resolve(tx, incident, UNWATCHED)


def note_unreachable(tx: Tx, connection: Connection, reason: str, well_at: datetime | None) -> None:
    failures = [Failure(source=PLATFORM, type="connection", name="can be reached", reason=reason)]
    affected = [agreement.id for agreement in reach.in_force(address=connection.address)]
    if incident := queries.of_connection(connection.id):
        change(tx, incident, failures, affected)
    else:
        begin(tx, events.UNREACHABLE, failures, affected, well_at, connection=connection.id)
