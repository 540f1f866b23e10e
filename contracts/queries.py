from dataclasses import dataclass

from django.db.models import QuerySet

from contracts.models import Contract, Port, Product, Version
from contracts.spec import model as spec
from meshgov.core.errors import Conflict, Invalid, NotFound
from meshgov.core.words import did_you_mean, listed


def contracts() -> QuerySet[Contract]:
    return Contract.objects.select_related("current")


def contract(contract_id: str) -> Contract:
    if found := contracts().filter(id=contract_id).first():
        return found
    raise NotFound("unknown-contract", f"There is no contract {contract_id}.")


def version(of: Contract, number: str) -> Version:
    if found := of.versions.filter(number=number).first():
        return found
    raise NotFound("unknown-version", f"{of} has no version {number}.")


def product(product_id: str) -> Product:
    if found := Product.objects.filter(id=product_id).first():
        return found
    raise NotFound("unknown-product", f"There is no data product {product_id}.")


def column(of: spec.Contract, path: str, *, field: str) -> spec.Located:
    if found := of.find(path):
        return found
    paths = [located.path for located in of.everything]
    bare = [known for known in paths if known.endswith(f".{path}")]
    hint = f" Did you mean {bare[0]}?" if bare else did_you_mean(path, paths) or " Write it as table.column."
    raise Invalid("unknown-column", f"{of.name or of.id} has no column {path}.{hint}", field=field)


@dataclass(frozen=True)
class Outlet:
    """An output port that can be asked for, with the contract and server behind it."""

    product: Product
    port: Port
    contract: Contract
    server: spec.Server

    @property
    def spec(self) -> spec.Contract:
        return self.contract.version.spec


def outlet(product_id: str, port_name: str) -> Outlet:
    offering = Product.objects.filter(id=product_id).first()
    if offering is None:
        raise Invalid("unknown-product", f"There is no data product {product_id}.", field="provider.dataProductId")
    ports = {port.name: port for port in offering.ports.all()}
    if not ports:
        raise Invalid("unknown-port", f"{offering} has no output ports yet.", field="provider.outputPortId")
    if port_name not in ports:
        detail = f"{offering} has no output port {port_name}. It has {listed(ports)}."
        raise Invalid("unknown-port", detail, field="provider.outputPortId")
    port = ports[port_name]
    promised = contracts().filter(id=port.contract_id, team_id=offering.team_id).first()
    if promised is None:
        raise Conflict("port-not-offered", f"The port {port_name} of {offering} has no contract of its team yet.")
    if not promised.is_offered or offering.status == spec.RETIRED:
        which = f"The contract {promised} is {promised.state}" if not promised.is_offered else f"{offering} is retired"
        raise Conflict("port-not-offered", f"{which}, so access to it cannot be agreed.")
    server = promised.version.spec.server_named(port.server)
    if server is None:
        raise Conflict("port-not-offered", f"The port {port_name} must name one of the servers of {promised}.")
    return Outlet(offering, port, promised, server)
