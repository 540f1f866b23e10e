"""Reads a contract's rows: on its schedule, or when somebody asks."""

from datetime import datetime, timedelta
from uuid import uuid4

from django.urls import reverse

from agreements.models import Agreement
from agreements.telling import parties
from compliance.incidents import reach, tracking
from compliance.incidents.events import ROWS, Failure
from compliance.monitors import budget, findings, shifts, targets, timing
from compliance.monitors.looking import UNREACHED
from compliance.monitors.models import Look, Shifted, Stage, Watch
from compliance.monitors.probe import orders
from compliance.monitors.probing import NotRun, Probing
from compliance.monitors.shifts import Profile
from compliance.monitors.targets import Target
from contracts.models import Contract
from contracts.runs import commands as run_commands
from contracts.runs import queries as runs
from contracts.runs.report import ERROR, FAILED, NOT_RUN, PASSED, SHIFT, SKIPPED, WARNING, Check, Report
from contracts.spec import service_levels
from meshgov.core import clock, names
from meshgov.core.actors import SYSTEM
from meshgov.core.connections.models import Connection
from meshgov.core.messages import telling
from meshgov.core.messages.telling import Note
from meshgov.core.values import Json
from meshgov.core.work import schedule

SHOW_SHIFT = timedelta(days=7)


def _targets(contract_id: str) -> list[tuple[Connection, Target]]:
    watches, connections = Watch.objects.filter(contract_id=contract_id), Connection.objects.in_bulk()
    covered = [(connections[one.connection_id], one) for one in watches if one.connection_id in connections]
    return [(connection, target) for connection, watch in covered for target in targets.of([watch], connection)]


@schedule.handler("monitor-scan", queue=schedule.SLOW, at_once=2)
def scan_when_due(contract_id: str, now: datetime) -> datetime | None:
    return min((_next_turn(connection, target, now) for connection, target in _targets(contract_id)), default=None)


def _next_turn(connection: Connection, target: Target, now: datetime) -> datetime:
    stage = target.watch.stage(ROWS)
    due = timing.next_scan(target.spec, stage) or now
    if due <= now and budget.left(connection, now) <= 0:
        findings.not_run([stage], budget.used_up(connection), None)
        due = budget.renewal(now)
    elif due <= now and Look.objects.filter(connection_id=connection.id, failures__gt=0).exists():
        findings.not_run([stage], UNREACHED, None)
        due = now + timing.interval()
    elif due <= now:
        run_commands.keep_own(SYSTEM, scan(connection, target, uuid4().hex))
        due = timing.next_scan(target.spec, target.watch.stage(ROWS)) or now
        due = max(due, clock.now() + timing.interval() / 4)
    Stage.objects.filter(pk=stage.pk).update(due_at=due)
    return due


def not_run(contract: Contract, server: str | None, why: str, run_id: str) -> Report:
    check = Check(type=NOT_RUN, name="is checked", result=SKIPPED, reason=f"not run: {why}")
    about = {"data_contract_id": contract.id, "data_contract_version": contract.version.number, "server": server}
    return Report.model_validate({"id": run_id, "checks": [check]} | about).judged()


def scan(connection: Connection, target: Target, run_id: str) -> Report:
    """The report is masked, and not yet stored."""
    stage, began, server = target.watch.stage(ROWS), clock.now(), target.server.server
    stage.tried_at = began
    with Probing(connection) as probing:
        try:
            answer = probing.ask(orders.ROWS, target)
        except NotRun as why:
            # One that the budget cut short is due again as soon as there is some.
            tried = {"tried_at": began, "result": ERROR, "seconds": probing.seconds}
            is_spent = budget.left(connection, clock.now()) <= 0
            Stage.objects.filter(pk=stage.pk).update(
                problem=str(why), is_concluded=False, **({"tried_at": None} if is_spent else tried)
            )
            return not_run(target.contract, server, str(why), run_id)
    readers = reach.in_force(contract_id=target.contract.id)
    report = findings.report_of(answer["run"] | {"id": run_id}, target, readers)
    mask, news = runs.mask(target.contract, None), _shifts(stage, answer["profiles"], began)
    report = report.model_copy(update={"checks": [*map(_warning, news), *report.checks]}).judged()
    public = mask.for_others(report)
    stage.at, stage.result, stage.seconds = began, _of_rows(report), probing.seconds
    stage.problem = findings.problem_in(public.checks)
    found = [one for one in tracking.failures_in(public, ROWS, server) if not _is_anothers(one, connection)]
    findings.conclude(SYSTEM, target, stage, found, tracking.fates_by(public))
    if report.result == FAILED:
        schedule.now("monitor-look", connection.id)
    _tell(target, news, readers)
    return mask.for_owners(report)


def _of_rows(report: Report) -> str:
    """Without the service levels, which have a standing of their own."""
    checks = [check for check in report.checks if not service_levels.is_known(check.type)]
    return report.model_copy(update={"checks": checks, "result": PASSED}).judged().result


def _is_anothers(failure: Failure, connection: Connection) -> bool:
    """What is looked at every interval is left to that look, so that a slow scan cannot bring old news."""
    is_declared = failure.type == "type" and failure.reason.startswith("the column is ")
    in_catalog = connection.grants_columns and (is_declared or failure.type in ("presence", "unknown"))
    return in_catalog or failure.type in ("latency", "freshness")


def _shifts(stage: Stage, profiles: Json, now: datetime) -> list[Shifted]:
    news, before = [], stage.profiles
    stage.profiles = {} if profiles else before
    for path, figures in profiles.items():
        old, new = before.get(path), Profile(**figures)
        found = [Shifted(path=path, at=now, **shift._asdict()) for shift in shifts.between(old, new)] if old else []
        stage.profiles[path] = shifts.baseline(old, new, bool(found))
        news += found
    repeated = {(one.path, one.name) for one in news}
    stage.shifts = news + [s for s in stage.shifts if s.at > now - SHOW_SHIFT and (s.path, s.name) not in repeated]
    return news


def _warning(shift: Shifted) -> Check:
    table, column = names.split(shift.path)
    return Check(type=SHIFT, name=shift.name, model=table, field=column, result=WARNING, reason=shift.reason)


def _tell(target: Target, news: list[Shifted], readers: list[Agreement]) -> None:
    for shift in news:
        to, failure = (
            telling.team(target.contract.team_id),
            tracking.as_failure(_warning(shift), ROWS, target.watch.server),
        )
        for agreement in (one for one in readers if reach.reaches(failure, one, target.spec)):
            to |= parties.consumer(agreement)
        text = f"In {shift.path}, {shift.reason}. No promise is broken, but its unit or its source may have changed."
        page = reverse("contract-health", args=[target.contract.id])
        note = Note(f"{shift.path} has shifted in {target.contract}", text, page, "See its health")
        # At most once a week, since a new unit goes on differing from the old rows.
        telling.tell(to, note, f"shift/{target.watch.pk}/{shift.path}/{shift.name}/{shift.at:%G-%V}")
