"""Keeps a row for each service level that is promised, and the spans of time in which it was met or missed."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from compliance.incidents import reach
from compliance.incidents.events import LEVELS, Failure
from compliance.levels import terms
from compliance.levels.models import MET, MISSED, UNKNOWN, Promise, Span
from compliance.monitors import timing
from compliance.monitors.models import Watch
from contracts.models import Contract
from contracts.spec.references import References
from meshgov.core import names
from meshgov.core.words import spaced
from meshgov.core.work import schedule

_SAME = ("team_id", "server", "access_id", "consumer_team", "kind", "element", "target", "objective", "bound")


class Verdict(NamedTuple):
    # None if it is not known.
    is_met: bool | None
    reason: str = ""


Verdicts = dict[Watch, Verdict]


def standing() -> QuerySet[Promise]:
    return Promise.objects.filter(ended_at=None)


def on_clocks(connection_id: str) -> QuerySet[Promise]:
    return standing().filter(connection_id=connection_id, kind__in=terms.ON_CLOCKS)


def _wanted(contract: Contract, watches: list[Watch], now: datetime) -> Iterator[Promise]:
    """The contract's own on each server that is watched, and an agreement's on the server that it reads."""
    version, references = contract.version.spec, References(contract.version.spec)
    unwatched = Watch(server="", obstacle=watches[0].obstacle if watches else "The contract names no server.")
    watched = [watch for watch in watches if watch.connection_id] or [unwatched]
    stated = [(level, watch, "", "") for watch in watched for level in version.sla_properties]
    for agreement in reach.in_force(contract_id=contract.id):
        watch = next((one for one in watches if one.server == agreement.basis.server.get("server")), unwatched)
        stated += [
            (p.level(), watch, agreement.id, agreement.consumer_team) for p in agreement.deal.terms.sla_properties
        ]
    for level, watch, access_id, consumer_team in stated:
        for term in terms.of(level, version, references):
            needs_data, facts = term.kind not in terms.ENDS, term._asdict()
            why = facts.pop("obstacle") or watch.obstacle * needs_data
            yield Promise(
                contract_id=contract.id,
                team_id=contract.team_id,
                server=watch.server * needs_data,
                connection_id="" if why else watch.connection_id * needs_data,
                access_id=access_id,
                consumer_team=consumer_team,
                began_at=now,
                reason=why,
                **facts,
            )


def _key(promise: Promise) -> tuple[object, ...]:
    return tuple(getattr(promise, name) for name in _SAME)


def sync(contract_id: str, contract: Contract | None, watches: list[Watch], now: datetime) -> list[Promise]:
    """Begins and ends promises. Returns those that are being measured."""
    stored = {_key(promise): promise for promise in standing().filter(contract_id=contract_id)}
    is_live = bool(contract and contract.is_offered)
    wanted = {_key(one): one for one in _wanted(contract, watches, now)} if contract and is_live else {}
    for key, promise in stored.items():
        if key not in wanted:
            _end(promise, now, is_given_up=not is_live)
        elif promise.connection_id != (new := wanted[key]).connection_id or new.reason:
            promise.connection_id, promise.reason, promise.state = new.connection_id, new.reason, UNKNOWN
            promise.save()
    for promise in (one for key, one in wanted.items() if key not in stored):
        promise.save()
        _begin_support(promise, now)
    return [promise for promise in wanted.values() if promise.connection_id]


def support_ends(promise: Promise) -> datetime | None:
    return datetime.fromisoformat(promise.bound) if promise.kind in terms.ENDS and promise.bound else None


def _begin_support(promise: Promise, now: datetime) -> None:
    """The registry itself shows that a contract is still served, so no monitor need look."""
    if end := support_ends(promise):
        Span.objects.create(promise=promise, is_met=True, start=now, end=max(now, end))
        Promise.objects.filter(pk=promise.pk).update(state=MET)
        schedule.now("tell-support", str(promise.pk))


def _end(promise: Promise, now: datetime, *, is_given_up: bool) -> None:
    promise.ended_at, end = now, support_ends(promise)
    promise.spans.filter(end__gt=now).update(end=now)
    if end and end > now and is_given_up:
        Span.objects.create(promise=promise, is_met=False, start=now, end=end)
        promise.ended_at, promise.state, promise.reason = end, MISSED, "the contract was retired before that day"
    promise.save()


@transaction.atomic
def observe(verdicts: Mapping[Promise, Verdict], now: datetime) -> None:
    """Between two looks that differ, nobody saw it met, so that time counts as missed. Across a gap it is unknown."""
    longer = []
    for promise, verdict in verdicts.items():
        state = {True: MET, False: MISSED, None: UNKNOWN}[verdict.is_met]
        last = promise.checked_at if promise.state != UNKNOWN else None
        last = last if last and now - last <= timing.patience() else None
        if last and state == promise.state:
            longer.append(promise.last_span)
        elif state != UNKNOWN:
            if last and state == MET:
                longer.append(promise.last_span)
            start = last if last and state == MISSED else now
            promise.last_span = Span.objects.create(promise=promise, is_met=state == MET, start=start, end=now).pk
        promise.state, promise.reason, promise.checked_at = state, verdict.reason, now
        promise.save(update_fields=["state", "reason", "checked_at", "last_span", "memory"])
    Span.objects.filter(pk__in=list(filter(None, longer))).update(end=now)


def _on(watches: list[Watch]) -> Iterator[tuple[Promise, Watch]]:
    by_place = {(watch.contract_id, watch.server): watch for watch in watches}
    for promise in standing().filter(connection_id__in={watch.connection_id for watch in watches}):
        if watch := by_place.get((promise.contract_id, promise.server)):
            yield promise, watch


def note_availability(verdicts: Verdicts, now: datetime) -> None:
    observe({one: verdicts[watch] for one, watch in _on(list(verdicts)) if one.kind == terms.AVAILABILITY}, now)


def note_outage(watches: list[Watch], why: str, now: datetime) -> None:
    observe({one: Verdict(False if one.kind == terms.AVAILABILITY else None, why) for one, _ in _on(watches)}, now)


def accept_losses(contract_id: str) -> None:
    """Data that was removed too soon may never come back, so closing the incident starts the count anew."""
    standing().filter(contract_id=contract_id, kind=terms.RETENTION).update(memory={})


def failure(promise: Promise) -> Failure:
    table, *steps = names.split(promise.element)
    return Failure(
        source=LEVELS,
        server=promise.server,
        type=promise.kind,
        name=f"{spaced(promise.kind).lower()} is {promise.target}",
        model=table,
        field=".".join(steps),
        reason=promise.reason,
        access_ids=[promise.access_id] if promise.access_id else None,
    )


def prune(before: datetime) -> None:
    Promise.objects.filter(ended_at__lt=before).delete()
    Span.objects.filter(end__lt=before).delete()
