"""Every interval, for each connection: is the platform there, and does each schema still match?"""

import time
from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial

from agreements.models import Agreement
from compliance.incidents import queries as incidents
from compliance.incidents import reach, tracking
from compliance.incidents.events import LEVELS, REPAIRED, SCHEMA
from compliance.levels import promises
from compliance.monitors import budget, coverage, findings, inventory, planning, targets, timing
from compliance.monitors.inventory import Tables
from compliance.monitors.models import Look, Stage
from compliance.monitors.probe import orders
from compliance.monitors.probing import Probing
from compliance.monitors.targets import Target
from contracts.runs import queries as runs
from contracts.runs.report import FAILED, PASSED, WARNING
from meshgov.core import clock
from meshgov.core.actors import SYSTEM
from meshgov.core.connections import queries as connections
from meshgov.core.connections.models import Connection
from meshgov.core.errors import MeshError
from meshgov.core.log.commands import Tx, command
from meshgov.core.log.events import digest
from meshgov.core.work import schedule

# One failed look may be a restart. A second, this much later, is an incident.
CONFIRM_AFTER = timedelta(seconds=15)
# A thousand new contracts take a while. Meanwhile the catalog is read again this often, so that news goes first.
BACKLOG_SECONDS = 10
UNREACHED = "The platform cannot be reached."
# Every key reads incidents, so the driver's own words stay with the administrators.
_OUTAGES = {
    "platform-unreachable": "It does not answer.",
    "no-connection": "It does not answer.",
    "connection-lost": "It drops the connection.",
    "platform-busy": "It is too busy to answer.",
    "no-data": "The bucket is gone.",
    **dict.fromkeys(("wrong-password", "missing-right", "invalid-url"), "It refuses meshgov's sign-in."),
}


def _all() -> list[str]:
    # Another version of meshgov may judge the same columns differently.
    Stage.objects.filter(kind=SCHEMA).update(key="", tried_at=None)
    return list(Connection.objects.values_list("id", flat=True))


@schedule.handler("monitor-look", queue=schedule.SLOW, on_start=_all, at_once=3)
def look(connection_id: str, now: datetime) -> datetime | None:
    if not (connection := Connection.objects.filter(id=connection_id).first()):
        planning.forget(connection_id)
        return None
    last = Look.objects.filter(connection_id=connection_id).first() or Look(connection_id)
    watched, began = targets.on(connection), time.monotonic()
    try:
        parts = [part for parts in connection.owners.values() for part in parts]
        tables = inventory.read(connection.location, connections.password(connection), parts)
    except MeshError as error:
        if error.code in _OUTAGES:
            return _unreached(connection, last, watched, error, now)
        # The platform is there. An account that may not list a bucket may still read the files that contracts name.
        _reached(connection, last, now, error.detail)
        tables = {}
    else:
        budget.spend(connection_id, now, time.monotonic() - began)
        coverage.note(connection, tables, watched, now)
        last.reached_at = now
        _reached(connection, last, now, "")
    is_done = _check_schemas(connection, watched, tables, now)
    if watched:
        schedule.now("monitor-levels", connection_id)
    if not is_done:
        return clock.now()
    # From its start, so that a slow look does not stretch the interval. But never without a pause.
    return max(now + timing.interval(), clock.now() + timing.interval() / 4)


def _reached(connection: Connection, last: Look, now: datetime, error: str) -> None:
    last.tried_at, last.failures, last.error = now, 0, error
    last.save()
    if incidents.of_connection(connection.id):
        _note_return(SYSTEM, connection.id)


@command
def _note_return(tx: Tx, connection_id: str) -> None:
    if incident := incidents.of_connection(connection_id):
        tracking.resolve(tx, incident, REPAIRED)


def _unreached(connection: Connection, last: Look, watched: list[Target], error: MeshError, now: datetime) -> datetime:
    last.tried_at, last.failures, last.error = now, last.failures + 1, error.detail
    last.save()
    promises.note_outage([target.watch for target in watched], UNREACHED, clock.now())
    if last.failures == 1:
        return clock.now() + min(timing.interval(), CONFIRM_AFTER)
    _note_outage(SYSTEM, connection, _OUTAGES[error.code], last.reached_at)
    findings.not_run([one.watch.stage(kind) for one in watched for kind in (SCHEMA, LEVELS)], UNREACHED, now)
    return clock.now() + timing.interval()


@command
def _note_outage(tx: Tx, connection: Connection, reason: str, well_at: datetime | None) -> None:
    if connections.is_current(connection):
        tracking.note_unreachable(tx, connection, reason, well_at)


def _key(target: Target, tables: Tables, readers: list[Agreement]) -> str:
    """Of all that the verdict rests on. Empty where that cannot be told without looking."""
    digests = [tables[place].digest if place in tables else "" for place in target.tables]
    read = sorted({path for agreement in readers for path in agreement.basis.paths})
    return digest(f"{target.contract.current_id} {digests} {read}") if all(digests) else ""


def _check_schemas(connection: Connection, watched: list[Target], tables: Tables, now: datetime) -> bool:
    """Only what has changed, or was not well, is checked again. False if some had to be left for the next look."""
    readers = defaultdict[str, list[Agreement]](list)
    for agreement in reach.in_force(address=connection.address):
        readers[agreement.contract_id].append(agreement)
    verdicts, same, news, others = promises.Verdicts(), [], [], []
    for target in watched:
        stage, key = target.watch.stage(SCHEMA), _key(target, tables, readers[target.contract.id])
        if key and key == stage.key and not stage.bad_since:
            same.append(stage.pk)
            verdicts[target.watch] = promises.Verdict(True)
        elif key != stage.key and stage.is_concluded and stage.tried_at:
            news.append((target, stage, key))
        elif timing.is_due(stage, now):
            others.append((target, stage, key))
    Stage.objects.filter(pk__in=same).update(at=now, tried_at=now, well_at=now, problem="", is_concluded=True)
    others.sort(key=lambda one: str(one[1].tried_at or ""))
    until, left = time.monotonic() + BACKLOG_SECONDS, [*news, *others]
    with Probing(connection) as probing:
        while left and (len(left) > len(others) or time.monotonic() < until):
            target, stage, key = left.pop(0)
            check = partial(_check_schema, probing, target, stage, key, readers[target.contract.id], verdicts)
            if why := findings.apart(stage, probing, check):
                verdicts[target.watch] = promises.Verdict(None, why)
    promises.note_availability(verdicts, clock.now())
    return not left


def _check_schema(
    probing: Probing, target: Target, stage: Stage, key: str, readers: list[Agreement], verdicts: promises.Verdicts
) -> None:
    began = clock.now()
    report = findings.report_of(probing.ask(orders.SCHEMA, target)["run"], target, readers)
    if report.result not in (PASSED, WARNING):
        report = runs.mask(target.contract, None).for_others(report)
    report = report.model_copy(update={"scope": None})
    stage.at, stage.tried_at, stage.seconds = began, began, 0
    stage.key, stage.result, stage.problem = key, report.result, findings.problem_in(report.checks)
    found = tracking.failures_in(report, SCHEMA, target.server.server)
    findings.conclude(SYSTEM, target, stage, found, tracking.fates_by(report))
    tables = [check for check in report.checks if check.type == "presence" and not check.field]
    if gone := next((check for check in tables if check.result == FAILED), None):
        verdicts[target.watch] = promises.Verdict(False, f"The table {gone.model} is missing.")
    else:
        verdicts[target.watch] = promises.Verdict(all(one.result == PASSED for one in tables) or None, stage.problem)
