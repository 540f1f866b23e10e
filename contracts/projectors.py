from contracts import events
from contracts.classifications import key_of
from contracts.models import Classification, Contract, DescribedTable, Port, Product, Version
from contracts.spec.model import ACTIVE, DEPRECATED, DRAFT, NOWHERE, RETIRED
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import projects


@projects(events.ContractSaved)
def save_contract(recorded: Recorded[events.ContractSaved]) -> None:
    saved = recorded.event
    contract = Contract.objects.filter(id=saved.id).first() or Contract(id=saved.id, position=recorded.position)
    if saved.status != DRAFT:
        {ACTIVE: contract.publish, DEPRECATED: contract.deprecate, RETIRED: contract.retire}[saved.status]()
    if saved.status != DRAFT or contract.state == DRAFT:
        contract.team_id, contract.name = saved.team_id, (saved.odcs or saved.document).get("name") or saved.id
        contract.current_id = recorded.position
    contract.save()
    contract.versions.filter(number=saved.version, status=DRAFT).delete()
    version = Version.objects.create(
        position=recorded.position,
        contract=contract,
        number=saved.version,
        status=saved.status,
        document=saved.document,
        odcs=saved.odcs,
        saved_at=recorded.time,
        saved_by=recorded.actor,
    )
    renamed = {old: new for old, new in saved.change.servers.items() if new} if saved.change else {}
    for port in Port.objects.filter(contract_id=saved.id, server__in=renamed):
        port.server = renamed[port.server]
        port.save()
    if saved.status != DRAFT:
        contract.described.all().delete()
        names = {
            server.locate(table)[1] for table in version.spec.tables for server in (NOWHERE, *version.spec.servers)
        }
        DescribedTable.objects.bulk_create(DescribedTable(contract=contract, name=name) for name in names)


@projects(events.DataContractDeleted)
def delete_contract(recorded: Recorded[events.DataContractDeleted]) -> None:
    Contract.objects.filter(id=recorded.event.id).delete()


@projects(events.ColumnsMarked)
def mark_columns(recorded: Recorded[events.ColumnsMarked]) -> None:
    rows = [Classification(key_of(mark), mark.classification) for mark in recorded.event.marks]
    Classification.objects.bulk_create(rows, update_conflicts=True, update_fields=["level"], unique_fields=["key"])


@projects(events.ProductSaved)
def save_product(recorded: Recorded[events.ProductSaved]) -> None:
    saved = recorded.event
    product = Product.objects.filter(id=saved.id).first() or Product(id=saved.id, position=recorded.position)
    product.team_id, product.name, product.status = saved.team_id, saved.name, saved.status
    product.description, product.tags, product.document = saved.description, saved.tags, saved.document
    product.save()
    product.ports.all().delete()
    Port.objects.bulk_create(
        Port(product=product, rank=rank, **port.model_dump() | {"contract_id": port.contract_id or ""})
        for rank, port in enumerate(saved.ports)
    )


@projects(events.DataProductDeleted)
def delete_product(recorded: Recorded[events.DataProductDeleted]) -> None:
    Product.objects.filter(id=recorded.event.id).delete()
