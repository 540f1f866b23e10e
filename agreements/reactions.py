"""Keeps agreements true when something beneath them changes: a contract, a classification, a connection, a person."""

from collections.abc import Iterable
from functools import cache

from agreements import assessment, events, queries
from agreements.commands import lifecycle, moving
from agreements.models import WAITING, Agreement, Pass
from agreements.terms import Basis
from contracts import classifications
from contracts import events as registry_events
from contracts import queries as registry
from contracts.events import Change
from contracts.models import Contract, DescribedTable
from contracts.spec import model as spec
from contracts.spec.classification import above, highest
from meshgov.core.actors import SYSTEM
from meshgov.core.connections import events as connection_events
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Event, Recorded
from meshgov.core.log.hooks import follows
from meshgov.core.people.events import UserDeactivated
from meshgov.core.words import listed
from meshgov.core.work import schedule


@follows(registry_events.DataContractUpdated)
def move_to_new_version(tx: Tx, recorded: Recorded[registry_events.DataContractUpdated]) -> None:
    if recorded.event.status != spec.DRAFT:
        _rebase_all(tx, queries.live().filter(contract_id=recorded.event.id), voids=True, change=recorded.event.change)


@follows(registry_events.ColumnsMarked)
def follow_classifications(tx: Tx, recorded: Recorded[registry_events.ColumnsMarked]) -> None:
    sharing = DescribedTable.objects.filter(name__in={mark.table for mark in recorded.event.marks}).values(
        "contract_id"
    )
    rose = isinstance(recorded.event, registry_events.ColumnsClassified)
    _rebase_all(tx, queries.live().filter(contract_id__in=sharing), voids=rose)


@follows(connection_events.ConnectionSaved, connection_events.ConnectionDeleted)
def follow_connections(tx: Tx, recorded: Recorded[Event]) -> None:
    # Whether an administrator must approve depends on all the connections of a platform.
    _rebase_all(tx, Agreement.objects.filter(state__in=WAITING), voids=False)
    if isinstance(recorded.event, connection_events.ConnectionDeleted):
        Pass.objects.filter(connection_id=recorded.event.id).delete()
    else:
        schedule.now("reconcile", recorded.event.id)


@follows(UserDeactivated)
def end_personal_agreements(tx: Tx, recorded: Recorded[UserDeactivated]) -> None:
    reason = "The consumer's account was deactivated."
    for agreement in queries.live().filter(consumer_user=recorded.event.id):
        if agreement.is_waiting:
            lifecycle.note(tx, agreement, events.AccessWithdrawn, reason=reason)
        else:
            lifecycle.terminate(tx, agreement, "consumer-left", reason=reason)


def _rebase_all(tx: Tx, agreements: Iterable[Agreement], *, voids: bool, change: Change | None = None) -> None:
    contract = cache(registry.contract)
    for stale in list(agreements):
        # Read again, since settling one may have ended another that it replaces.
        agreement = lifecycle.reread(stale)
        if agreement.is_waiting or agreement.is_binding:
            _rebase(tx, agreement, contract(agreement.contract_id), change, voids=voids)


def _rebase(tx: Tx, agreement: Agreement, contract: Contract, change: Change | None, *, voids: bool) -> None:
    live, old = contract.version.spec, agreement.basis
    server = _server_now(old.server["server"], live, change.servers if change else {})
    chosen = _columns_now(agreement, live, server, change.successors if change else {}) if server else []
    if contract.state == spec.RETIRED or server is None or (old.readings and not chosen):
        reason = f"Version {live.version} of {contract} no longer offers what this agreement reads."
        lifecycle.close(tx, agreement, "contract-changed", reason)
        return
    deal = agreement.deal
    if deal.terms.columns is not None:
        deal = deal.with_terms(columns=[found.path for found in chosen])
    new = assessment.basis_of(deal, contract, server, chosen)
    if agreement.is_binding and new.address != old.address:
        moving.move(tx, agreement, deal, new)
        return
    if agreement.is_binding:
        # Who had to approve is history by now.
        new = new.model_copy(update={"needs": old.needs})
    if new == old:
        return
    voided = voids and agreement.is_waiting and _substance(new) != _substance(old)
    agreement = lifecycle.note(
        tx, agreement, events.AccessRebased, SYSTEM, revision=agreement.revision + voided, deal=deal, basis=new
    )
    if agreement.is_waiting:
        lifecycle.settle(tx, agreement, new_terms=voided)
    else:
        _follow_in_force(tx, agreement, old)


def _substance(basis: Basis) -> object:
    return basis.address, set(basis.readings)


def _server_now(name: str, live: spec.Contract, renamed: dict[str, str | None]) -> spec.Server | None:
    if not name:
        return live.server_named(name) or spec.NOWHERE
    return next((server for server in live.servers if server.server == renamed.get(name, name)), None)


def _columns_now(
    agreement: Agreement, live: spec.Contract, server: spec.Server, successors: dict[str, str | None]
) -> list[spec.Located]:
    is_whole_port = agreement.deal.terms.columns is None
    if agreement.is_waiting and is_whole_port:
        return live.columns
    followed = {
        found.path: (found, reading)
        for reading in agreement.basis.readings
        if (found := live.by_path.get(successors.get(reading.path, reading.path) or ""))
    }
    offered = live.columns if is_whole_port else [found for found, _ in followed.values()]
    if agreement.is_waiting:
        return offered
    # A rise on the same physical column is reassessed. Other data above what was approved needs a new request.
    staying = {
        path
        for path, (found, reading) in followed.items()
        if (server.address, found.physical_path(server)) == (agreement.address, reading.physical_path)
    }
    levels = classifications.levels(live, (found for found in offered if found.path not in staying))
    limits = {path: highest([agreement.ceiling, reading.classification]) for path, (_, reading) in followed.items()}
    return [c for c in offered if c.path in staying or not above(levels[c.path], limits.get(c.path, agreement.ceiling))]


def _follow_in_force(tx: Tx, agreement: Agreement, old: Basis) -> None:
    before = {reading.physical_path: reading.classification for reading in old.readings}
    readings = agreement.basis.readings
    risen = [r.path for r in readings if above(r.classification, before.get(r.physical_path, r.classification))]
    if risen:
        due = min(tx.now.date(), agreement.reassess_on or tx.now.date())
        reason = f"The classification of {listed(risen)} rose."
        agreement = lifecycle.note(tx, agreement, events.AccessReassessmentDue, SYSTEM, reassess_on=due, reason=reason)
    if agreement.active and not agreement.inherited and _as_granted(agreement.basis) != _as_granted(old):
        lifecycle.activate(tx, agreement)


def _as_granted(basis: Basis) -> object:
    return basis.server, {(reading.path, reading.physical_path) for reading in basis.readings}
