from meshgov.core.log.events import SHARED, Event, event
from meshgov.core.shapes import Json, Shape


class ContractSaved(Event):
    team_id: str
    version: str
    # Of this version. A draft leaves the live version as it is.
    status: str
    document: Json


@event("datacontract", SHARED)
class DataContractCreated(ContractSaved):
    """A contract's first version was stored."""


@event("datacontract", SHARED)
class DataContractUpdated(ContractSaved):
    """A version was published, or a draft saved."""


@event("datacontract", SHARED)
class DataContractDeleted(Event):
    """A contract and its versions left the registry."""


class Mark(Shape):
    """The classification of one physical column. `place` is a server's address and schema, or the contract itself."""

    place: str
    table: str
    column: str
    classification: str


class ColumnsMarked(Event):
    marks: list[Mark]


@event("datacontract")
class ColumnsClassified(ColumnsMarked):
    """A published version gave physical columns their first classification, or a higher one."""


@event("datacontract")
class ColumnsDeclassified(ColumnsMarked):
    """Compliance let columns fall to the classification that their contract now gives."""

    reason: str


class PortFacts(Shape):
    name: str
    description: str
    contract_id: str | None = None
    server: str
    auto_approve: bool


class ProductSaved(Event):
    team_id: str
    name: str
    status: str
    description: str
    tags: list[str]
    ports: list[PortFacts]
    document: Json


@event("dataproduct", SHARED)
class DataProductCreated(ProductSaved):
    """A data product was added."""


@event("dataproduct", SHARED)
class DataProductUpdated(ProductSaved):
    """A data product or its ports changed."""


@event("dataproduct", SHARED)
class DataProductDeleted(Event):
    """A data product was deleted."""
