"""Keeps agreements true when something beneath them changes: a contract, a classification, a connection, a person."""

from collections.abc import Iterable
from functools import cache

from agreements import assessment, events, queries
from agreements.commands import lifecycle, moving
from agreements.models import WAITING, Agreement
from agreements.provisioning.models import Leftover, Pass
from agreements.terms import Basis, Reading
from contracts import classifications
from contracts import events as registry_events
from contracts import queries as registry
from contracts.events import Change
from contracts.models import Contract, DescribedTable
from contracts.spec import model as spec
from contracts.spec.classification import INTERNAL, RESTRICTED, above, highest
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


@follows(registry_events.DataProductUpdated)
def follow_consumer(tx: Tx, recorded: Recorded[registry_events.DataProductUpdated]) -> None:
    """What a product reads goes with it to its new team. Approvals that were given for the old one are void."""
    team_id = recorded.event.team_id
    for agreement in queries.live().filter(consumer_product=recorded.event.id).exclude(consumer_team=team_id):
        consumer = agreement.deal.consumer.model_copy(update={"team_id": team_id})
        connection, principal = lifecycle.provisioner_of(agreement), agreement.principal
        is_listed = connection is not None and connection.lists(principal, agreement.consumer_team, None)
        agreement = lifecycle.note(
            tx,
            agreement,
            events.AccessHandedOver,
            revision=agreement.revision + agreement.is_waiting,
            deal=agreement.deal.model_copy(update={"consumer": consumer}),
            basis=agreement.basis,
            vouched_principal=principal if is_listed else None,
        )
        lifecycle.settle(tx, agreement, new_terms=True)


@follows(connection_events.ConnectionSaved, connection_events.ConnectionDeleted)
def follow_connections(tx: Tx, recorded: Recorded[Event]) -> None:
    # Whether an administrator must approve depends on all the connections of a platform.
    _rebase_all(tx, Agreement.objects.filter(state__in=WAITING), voids=False)
    if isinstance(recorded.event, connection_events.ConnectionDeleted):
        for model in (Pass, Leftover):
            model.objects.filter(connection_id=recorded.event.id).delete()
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
    successors = change.successors if change else {}
    if server and agreement.is_binding and not old.server["server"] and not moving.may_settle_on(agreement, server):
        # The contract names its first server. That is no break, so nobody loses what they have by it.
        server = spec.NOWHERE
    chosen = _columns_now(agreement, live, server, successors) if server else []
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
    kind, by = (events.AccessRebased, SYSTEM) if new.team_id == old.team_id else (events.AccessHandedOver, None)
    agreement = lifecycle.note(tx, agreement, kind, by, revision=agreement.revision + voided, deal=deal, basis=new)
    if new.team_id != old.team_id and (connection := lifecycle.provisioner_of(agreement)):
        schedule.now("reconcile", connection.id)
    if agreement.is_waiting:
        lifecycle.settle(tx, agreement, new_terms=voided)
    else:
        _follow_in_force(tx, agreement, old, successors)


def _substance(basis: Basis) -> object:
    return basis.address, basis.team_id, set(basis.readings), set(basis.beyond)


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
    readings = {path: reading for path, (_, reading) in followed.items()}
    place = {found.path: (server.address, found.physical_path(server)) for found in offered}
    changed = [
        c
        for c in offered
        if c.path not in readings or place[c.path] != (agreement.address, readings[c.path].physical_path)
    ]
    known = classifications.held(live, changed)
    withheld = {c.path for c in changed if not _may_read(agreement, c, readings.get(c.path), known[c.path])}
    return [found for found in offered if found.path not in withheld]


def _may_read(agreement: Agreement, found: spec.Located, before: Reading | None, known: str) -> bool:
    """Of a physical column that is new to the agreement.

    A column that rises while it moves is reassessed like any other. But a rename leads nobody to data that was known to
    be more sensitive than what they were given, nor round compliance to restricted data.
    """
    if before is None:
        return not above(highest([known, found.column.level]), agreement.ceiling)
    is_renamed = found.column.physical != before.column
    level = RESTRICTED if is_renamed and found.column.level == RESTRICTED else known
    return not above(level, highest([agreement.ceiling, before.classification]))


def _follow_in_force(tx: Tx, agreement: Agreement, old: Basis, successors: dict[str, str | None]) -> None:
    before = {successors.get(reading.path, reading.path): reading.classification for reading in old.readings}
    risen = [r.path for r in agreement.basis.readings if above(r.classification, before.get(r.path, r.classification))]
    risen += [r.path for r in agreement.basis.beyond if above(r.classification, highest([INTERNAL, old.exposure]))]
    if risen:
        due = min(tx.now.date(), agreement.reassess_on or tx.now.date())
        reason = f"The classification of {listed(risen)} rose."
        agreement = lifecycle.note(tx, agreement, events.AccessReassessmentDue, SYSTEM, reassess_on=due, reason=reason)
    if agreement.active and not agreement.inherited and _as_granted(agreement.basis) != _as_granted(old):
        lifecycle.activate(tx, agreement)


def _as_granted(basis: Basis) -> object:
    return spec.Server(basis.server).place, {(reading.path, reading.physical_path) for reading in basis.readings}
