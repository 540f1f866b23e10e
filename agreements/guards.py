"""Refuses to delete, retire or repoint what a live agreement or an unremoved grant rests on."""

from collections.abc import Iterable

from django.db.models import Q

from agreements import queries
from agreements.models import TERMINATED, Agreement
from agreements.naming import named
from contracts import events as registry_events
from contracts import queries as registry
from contracts.spec import model as spec
from meshgov.core.connections import events as connection_events
from meshgov.core.connections.queries import connection
from meshgov.core.errors import Conflict
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Event
from meshgov.core.log.hooks import guards
from meshgov.core.teams.events import TeamDeleted
from meshgov.core.words import listed


def _refuse(what: str, agreements: Iterable[Agreement], advice: str = "End them first.") -> None:
    states = (
        (row, "grant not yet removed" if row.agreement.state == TERMINATED else row.state) for row in named(agreements)
    )
    if found := [f"{row} ({state.lower()}, id {row.agreement.id})" for row, state in states]:
        raise Conflict("in-use", f"{what}, since agreements rest on it: {listed(found)}. {advice}")


@guards(TeamDeleted)
def team_is_no_party(tx: Tx, event: TeamDeleted) -> None:
    _refuse(
        "The team cannot be deleted", queries.holding().filter(Q(consumer_team=event.id) | Q(provider_team=event.id))
    )


def _around_product(product_id: str) -> Iterable[Agreement]:
    return queries.holding().filter(Q(product_id=product_id) | Q(consumer_product=product_id))


@guards(registry_events.DataProductDeleted)
def product_is_unused(tx: Tx, event: Event) -> None:
    _refuse("The data product cannot be deleted", _around_product(event.id))


@guards(registry_events.DataProductUpdated)
def ports_in_use_stay(tx: Tx, event: registry_events.DataProductUpdated) -> None:
    product = registry.product(event.id)
    if event.status == spec.RETIRED != product.status:
        _refuse("The data product cannot be retired", _around_product(event.id))
    ports = {port.name: port for port in event.ports}
    live = {
        port.contract_id: registry.contract(port.contract_id).version.spec for port in event.ports if port.contract_id
    }

    def is_repointed(agreement: Agreement) -> bool:
        port = ports.get(agreement.port)
        if port is None or port.contract_id != agreement.contract_id:
            return True
        server = live[port.contract_id].server_named(port.server)
        is_placed = bool(agreement.basis.server["server"]) and (agreement.is_waiting or agreement.is_binding)
        return is_placed and (server is None or server.address != agreement.address)

    _refuse(
        "A port cannot be removed or repointed", filter(is_repointed, queries.holding().filter(product_id=event.id))
    )


@guards(registry_events.DataContractDeleted)
def contract_is_unused(tx: Tx, event: Event) -> None:
    _refuse("The contract cannot be deleted", queries.holding().filter(contract_id=event.id))


@guards(connection_events.ConnectionDeleted, connection_events.ConnectionUpdated)
def connection_in_use_stays(tx: Tx, event: Event) -> None:
    address = connection(event.id).address
    if not (isinstance(event, connection_events.ConnectionUpdated) and event.location.address == address):
        _refuse("The connection cannot be deleted or pointed elsewhere", queries.holding().filter(address=address))
