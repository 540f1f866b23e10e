"""Nothing in the registry may be left pointing at what is gone."""

from contracts.events import DataContractDeleted
from contracts.models import Contract, Product
from meshgov.core.errors import Conflict
from meshgov.core.log.commands import Tx
from meshgov.core.log.hooks import guards
from meshgov.core.teams.events import TeamDeleted
from meshgov.core.words import listed


@guards(TeamDeleted)
def team_owns_nothing(tx: Tx, event: TeamDeleted) -> None:
    if owned := [*Product.objects.filter(team_id=event.id), *Contract.objects.filter(team_id=event.id)]:
        raise Conflict("in-use", f"The team still owns {listed(owned)}. Delete those or hand them over first.")


@guards(DataContractDeleted)
def no_port_offers_contract(tx: Tx, event: DataContractDeleted) -> None:
    if products := list(Product.objects.filter(ports__contract_id=event.id).distinct()):
        raise Conflict("in-use", f"The contract is offered by {listed(products)}. Remove those ports first.")
