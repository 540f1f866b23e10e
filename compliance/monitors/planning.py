"""Keeps a monitor for each server of each live contract, and its service levels, in step with the registry."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from agreements.events import AccessActivated, AccessDeactivated, Switched
from agreements.models import Agreement
from compliance.incidents import queries as incidents
from compliance.incidents import reach, tracking
from compliance.incidents.events import LEVELS, POSTED, Failure
from compliance.incidents.models import Incident
from compliance.levels import promises
from compliance.levels.models import Promise
from compliance.monitors import targets
from compliance.monitors.models import STAGES, Coverage, Found, Look, Spent, Stage, Ticket, Watch
from contracts import queries as registry
from contracts.events import ContractSaved, DataContractDeleted
from contracts.models import Contract, Version
from contracts.spec import model as spec
from contracts.spec.model import DRAFT
from meshgov.core.actors import SYSTEM
from meshgov.core.connections import queries as connections
from meshgov.core.connections.events import ConnectionDeleted, ConnectionSaved
from meshgov.core.log.commands import Tx, command
from meshgov.core.log.events import Event, Recorded
from meshgov.core.log.hooks import follows
from meshgov.core.work import schedule

KEEP = timedelta(days=800)


@follows(ContractSaved, DataContractDeleted)
def follow_contract(tx: Tx, recorded: Recorded[Event]) -> None:
    if not (isinstance(recorded.event, ContractSaved) and recorded.event.status == DRAFT):
        schedule.now("monitor-plan", recorded.event.id)


@follows(AccessActivated, AccessDeactivated)
def follow_agreement(tx: Tx, recorded: Recorded[Switched]) -> None:
    agreement = Agreement.objects.get(id=recorded.event.id, generation=recorded.event.generation)
    if agreement.deal.terms.sla_properties:
        schedule.now("monitor-plan", agreement.contract_id)


@follows(ConnectionSaved, ConnectionDeleted)
def follow_connection(tx: Tx, recorded: Recorded[Event]) -> None:
    # New credentials, or a larger budget, may be just what these were waiting for.
    Stage.objects.filter(watch__connection_id=recorded.event.id).exclude(problem="").update(tried_at=None)
    schedule.now("monitor-look", recorded.event.id)
    schedule.now("monitor-plan", "")


def check_again(contract_id: str) -> None:
    Stage.objects.filter(watch__contract_id=contract_id).update(tried_at=None, key="")
    schedule.now("monitor-plan", contract_id)


@schedule.handler("monitor-plan", queue=schedule.SLOW, on_start=lambda: [""], at_once=1)
def plan(contract_id: str, now: datetime) -> None:
    """With no id, for all contracts."""
    ids: Iterable[str] = [contract_id]
    if not contract_id:
        watched = Watch.objects.values_list("contract_id", flat=True)
        ids = dict.fromkeys([*Contract.objects.values_list("id", flat=True), *watched])
    for connection_id in {connection_id for id in ids for connection_id in _plan(SYSTEM, id)}:
        schedule.now("monitor-look", connection_id)


@command
def _plan(tx: Tx, contract_id: str) -> set[str]:
    """Returns the connections that it touches."""
    contract = registry.contracts().filter(id=contract_id).first()
    stored = {watch.server: watch for watch in Watch.objects.filter(contract_id=contract_id)}
    touched, kept = {watch.connection_id for watch in stored.values()}, []
    for server in contract.version.spec.servers if contract and contract.is_offered else ():
        assert contract
        connection = connections.covering(server.address)
        why = targets.obstacle(contract, server, connection)
        watch = stored.pop(server.server, None) or Watch(contract_id=contract_id, server=server.server)
        kept.append(_saved(watch, connection.id if connection and not why else "", why, contract))
    Watch.objects.filter(id__in=[watch.id for watch in stored.values()]).delete()
    promised = promises.sync(contract_id, contract, kept, tx.now)
    if incident := incidents.of_checks(contract_id):
        earlier = _versions_during(incident)
        tracking.drop(tx, contract_id, lambda failure: _is_unwatched(failure, contract, kept, promised, earlier))
        # The contract may have been handed to another team.
        schedule.now("tell-incident", incident.id)
    if any(watch.connection_id for watch in kept):
        schedule.now("monitor-scan", contract_id)
    return (touched | {watch.connection_id for watch in kept}) - {""}


def _saved(watch: Watch, connection_id: str, why: str, contract: Contract) -> Watch:
    if watch.pk and watch.connection_id != connection_id:
        watch.stages.all().delete()
    elif watch.pk and watch.version != contract.version.position:
        watch.stages.update(tried_at=None)
    watch.connection_id, watch.obstacle, watch.version = connection_id, why, contract.version.position
    watch.save()
    if connection_id:
        Stage.objects.bulk_create([Stage(watch=watch, kind=kind) for kind in STAGES], ignore_conflicts=True)
    return watch


def _versions_during(incident: Incident) -> list[spec.Contract]:
    published = Version.objects.filter(contract_id=incident.contract_id).exclude(status=DRAFT)
    first = published.filter(position__lt=incident.position).reverse()[:1]
    return [version.spec for version in (*first, *published.filter(position__gt=incident.position))]


def _is_unwatched(
    failure: Failure,
    contract: Contract | None,
    watches: list[Watch],
    promised: list[Promise],
    earlier: list[spec.Contract],
) -> bool:
    if not contract or not contract.is_offered:
        return True
    if failure.source == LEVELS:
        return failure.identity not in {promises.failure(promise).identity for promise in promised}
    if failure.source != POSTED and not any(one.server == failure.server and one.connection_id for one in watches):
        return True
    return any(reach.was_removed(failure, version, contract.version.spec) for version in earlier)


def forget(connection_id: str) -> None:
    for model in (Look, Found):
        model.objects.filter(connection_id=connection_id).delete()


@schedule.handler("monitor-retention", queue=schedule.SLOW, on_start=lambda: [""])
def prune(_: str, now: datetime) -> datetime:
    promises.prune(now - KEEP)
    for model in (Coverage, Spent):
        model.objects.filter(day__lt=(now - KEEP).date()).delete()
    Ticket.objects.filter(asked_at__lt=now - timedelta(days=1)).delete()
    return now + timedelta(hours=6)
