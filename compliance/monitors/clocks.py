"""After each look: the newest and oldest times in the data, held against the service levels that rest on them."""

from collections import defaultdict
from datetime import datetime

from compliance.incidents.events import LEVELS, Failure
from compliance.levels import judging, promises, terms
from compliance.levels.models import MISSED, UNKNOWN, Promise
from compliance.monitors import findings, targets, timing
from compliance.monitors.models import Stage
from compliance.monitors.probe import orders
from compliance.monitors.probing import NotRun, Probing
from compliance.monitors.targets import Target
from contracts.runs.report import ERROR, FAILED, PASSED
from meshgov.core import clock
from meshgov.core.actors import SYSTEM
from meshgov.core.connections.models import Connection
from meshgov.core.work import schedule


@schedule.handler("monitor-levels", queue=schedule.SLOW, at_once=2)
def check_levels(connection_id: str, now: datetime) -> None:
    if not (connection := Connection.objects.filter(id=connection_id).first()):
        return
    promised = defaultdict[tuple[str, str], list[Promise]](list)
    for promise in promises.on_clocks(connection_id):
        promised[promise.contract_id, promise.server].append(promise)
    if not promised:
        return
    # Those that have waited longest first, so that a small budget is shared.
    watched = sorted(targets.on(connection), key=lambda target: str(target.watch.stage(LEVELS).at or ""))
    with Probing(connection) as probing:
        for target in watched:
            stage, theirs = target.watch.stage(LEVELS), promised[target.contract.id, target.server.server]
            if theirs and (timing.is_due(stage, now) or not all(promise.checked_at for promise in theirs)):
                _check(probing, target, stage, theirs)


def _check(probing: Probing, target: Target, stage: Stage, promised: list[Promise]) -> None:
    # A new version may have come since the promises were last brought in step.
    promised = [promise for promise in promised if promise.element in target.spec.by_path]
    oldest = {promise.element for promise in promised if promise.kind == terms.RETENTION}
    try:
        ends = probing.ask(orders.CLOCKS, target, {one.element: one.element in oldest for one in promised})
    except NotRun as why:
        findings.not_run([stage], str(why), clock.now())
        promises.observe({promise: promises.Verdict(None, str(why)) for promise in promised}, clock.now())
        return
    now = clock.now()
    verdicts = {one: judging.judge(one, ends[one.element], now, timing.interval()) for one in promised}
    promises.observe(verdicts, now)
    found = [promises.failure(promise) for promise in promised if promise.state == MISSED]
    unknown = [promise for promise in promised if promise.state == UNKNOWN]
    undecided = {promises.failure(promise).identity for promise in unknown}
    stage.at = stage.tried_at = now
    stage.result, stage.problem = (
        FAILED if found else ERROR if unknown else PASSED,
        unknown[0].reason if unknown else "",
    )

    def is_undecided(failure: Failure) -> bool:
        return failure.identity in undecided

    if found or stage.bad_since or unknown:
        findings.conclude(SYSTEM, target, stage, found, is_undecided)
    else:
        # Nothing can change in an incident, so the log's lock is not needed.
        times = dict.fromkeys(("at", "tried_at", "well_at"), now)
        Stage.objects.filter(pk=stage.pk).update(result=PASSED, problem="", is_concluded=True, **times)
