"""After each look: the newest and oldest times in the data, held against the service levels that rest on them."""

from collections import defaultdict
from datetime import datetime
from functools import partial

from compliance.incidents.events import LEVELS, REPAIRED
from compliance.levels import judging, promises, terms
from compliance.levels.models import MISSED, UNKNOWN, Promise
from compliance.monitors import findings, targets, timing
from compliance.monitors.models import Stage
from compliance.monitors.probe import orders
from compliance.monitors.probing import Probing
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
            is_new = not all(promise.checked_at for promise in theirs)
            if (
                theirs
                and (is_new or timing.is_due(stage, now))
                and (why := findings.apart(stage, probing, partial(_check, probing, target, stage, theirs)))
            ):
                promises.observe(dict.fromkeys(theirs, promises.Verdict(None, why)), clock.now())


def _check(probing: Probing, target: Target, stage: Stage, promised: list[Promise]) -> None:
    # A new version may have come since the promises were last brought in step.
    promised = [promise for promise in promised if promise.element in target.spec.by_path]
    oldest = {promise.element for promise in promised if promise.kind == terms.RETENTION}
    ends = probing.ask(orders.CLOCKS, target, {one.element: one.element in oldest for one in promised})
    now = clock.now()
    verdicts = {one: judging.judge(one, ends[one.element], now, timing.interval()) for one in promised}
    promises.observe(verdicts, now)
    found = [promises.failure(promise) for promise in promised if promise.state == MISSED]
    unknown = [promise for promise in promised if promise.state == UNKNOWN]
    undecided = {promises.failure(promise).identity for promise in unknown}
    is_first, has_problem = stage.at is None, any("problem" in found for found in ends.values())
    stage.at, stage.tried_at, stage.seconds = now, now, probing.seconds * has_problem
    stage.result, stage.problem = (
        FAILED if found else ERROR if unknown else PASSED,
        unknown[0].reason if unknown else "",
    )

    if found or unknown or stage.bad_since or is_first:
        findings.conclude(SYSTEM, target, stage, found, lambda old: None if old.identity in undecided else REPAIRED)
    else:
        # Nothing can change in an incident, so the log's lock is not needed.
        times = dict.fromkeys(("at", "tried_at", "well_at"), now)
        Stage.objects.filter(pk=stage.pk).update(result=PASSED, problem="", seconds=0, is_concluded=True, **times)
