from functools import partial

from contracts import events, queries
from contracts.commands.ownership import owning_team, require_editor
from contracts.commands.submissions import ProductSubmission
from contracts.models import Product
from contracts.spec import product as spec
from contracts.spec.model import RETIRED
from meshgov.core import puts
from meshgov.core.actors import Actor
from meshgov.core.errors import Invalid, Refused
from meshgov.core.log.commands import Tx, command
from meshgov.core.shapes import parse, require_same_id
from meshgov.core.submissions import without_breaches
from meshgov.core.teams.models import team_name
from meshgov.core.values import Json
from meshgov.core.words import listed


def save(tx: Tx, product_id: str, document: Json, *, policed: bool = False) -> Product:
    current = Product.objects.filter(id=product_id).first()
    team_id = owning_team(tx.actor, current, document)
    require_same_id(product_id, document.get("id"))
    document = document if document.get("id") else document | {"id": product_id}
    if puts.repeats("dataproduct", product_id, document) and current:
        return current
    product = parse(spec.Product, document)
    settled = {(port.name, port.contract_id): port.server for port in current.ports.all()} if current else {}
    # When an administrator names another team, the contracts that it offers go with it.
    handed_from = current.team_id if current and current.team_id != team_id else None
    handed = {contract_id for _, contract_id in settled if handed_from}
    ports = [
        _port(team_id, port, settled.get((port.name, port.contract_id or ""), ""), is_handed=port.contract_id in handed)
        for port in product.output_ports
    ]
    if len({port.name for port in ports}) < len(ports):
        detail = "Two output ports have the same name. Agreements name a port, so give each its own."
        raise Invalid("duplicate-port", detail, field="outputPorts")
    _require_approver_for_auto_approval(tx.actor, team_id, current, ports)
    saved = (partial(events.DataProductUpdated, handed_from=handed_from) if current else events.DataProductCreated)(
        id=product_id,
        team_id=team_id,
        name=product.name or product_id,
        status=product.status.lower(),
        description=product.description,
        tags=product.tags,
        ports=ports,
        document=document,
    )
    if policed:
        ProductSubmission.of(saved, current).check(tx)
    tx.record(saved)
    return queries.product(product_id)


@command
def put_product(tx: Tx, product_id: str, document: Json) -> Product:
    return save(tx, product_id, without_breaches(document), policed=True)


def _port(team_id: str, port: spec.OutputPort, settled: str, *, is_handed: bool) -> events.PortFacts:
    return events.PortFacts(
        name=port.name,
        description=port.description,
        contract_id=port.contract_id,
        server=_server_of(None if is_handed else team_id, port, settled) if port.contract_id else "",
        auto_approve=port.auto_approve,
    )


def _server_of(team_id: str | None, port: spec.OutputPort, settled: str) -> str:
    """Settled now, so that the port keeps its server when the contract later gains another."""
    contract = queries.contracts().filter(id=port.contract_id).first()
    if contract is None:
        detail = f"The port {port.name} names the contract {port.contract_id}, which does not exist. Publish it first."
        raise Invalid("unknown-contract", detail, field="outputPorts")
    # A retired contract stays behind when its product is handed over.
    if team_id not in (None, contract.team_id) and not (settled and contract.state == RETIRED):
        detail = f"{contract} belongs to {team_name(contract.team_id)}. A port can only offer its own team's contract."
        raise Refused("not-your-contract", detail, field="outputPorts")
    server = contract.version.spec.server_named(port.server or settled)
    if server is None or port.server not in ("", server.server):
        choices = listed((known.server for known in contract.version.spec.servers), joint="or") or "it has none"
        detail = f"The port {port.name} must say which `server` of {contract} it offers: {choices}."
        raise Invalid("unknown-server", detail, field="outputPorts")
    return server.server


def _require_approver_for_auto_approval(
    actor: Actor, team_id: str, current: Product | None, ports: list[events.PortFacts]
) -> None:
    # Pointing such a port at other data is as good as switching it on for that data.
    before = (
        {(p.name, p.contract_id or None, p.server) for p in current.ports.all() if p.auto_approve}
        if current and current.team_id == team_id
        else set()
    )
    if {(p.name, p.contract_id, p.server) for p in ports if p.auto_approve} - before and not actor.decides_for(team_id):
        detail = f"Automatic approval decides for {team_name(team_id)}, so only its approvers may switch it on."
        raise Refused("not-an-approver", detail, field="outputPorts")


@command
def delete_product(tx: Tx, product_id: str) -> None:
    require_editor(tx.actor, queries.product(product_id))
    tx.record(events.DataProductDeleted(id=product_id))
    puts.forget("dataproduct", product_id)
