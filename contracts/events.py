from meshgov.core.log.events import SHARED, Event, event
from meshgov.core.shapes import Shape
from meshgov.core.values import Json


class Finding(Shape):
    """As `diff` gives it."""

    rule: str
    level: str
    path: str
    message: str
    advice: str
    id: str
    line: int
    about: Json


class Change(Shape):
    """How a published version differs from the one that it replaces."""

    base_version: str
    bump: str
    version_ok: bool
    needed_version: str
    # Those that are breaking or a warning.
    findings: list[Finding]
    # The new path of each column or field whose readers do not stay where they are. Null where it is gone.
    successors: dict[str, str | None]
    # The same for the names of servers.
    servers: dict[str, str | None]


class ContractSaved(Event):
    team_id: str
    version: str
    # Of this version. A draft leaves the live version as it is.
    status: str
    document: Json
    # What the document was read as, unless it is valid ODCS as it stands. So no later reader changes its meaning.
    odcs: Json | None = None
    change: Change | None = None
    emergency: str | None = None


@event("datacontract", SHARED)
class DataContractCreated(ContractSaved):
    """A contract's first version was stored."""


@event("datacontract", SHARED)
class DataContractUpdated(ContractSaved):
    """A version was published, or a draft saved."""


@event("datacontract", SHARED)
class DataContractDeleted(Event):
    """A contract and its versions left the registry."""


@event("testresults", SHARED)
class TestResultsCreated(Event):
    """A test run was posted. Its checks and samples stay out of the log."""

    data_contract_id: str
    data_contract_version: str
    result: str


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

    # The team that it belonged to, if an administrator has just handed it to another.
    handed_from: str | None = None


@event("dataproduct", SHARED)
class DataProductDeleted(Event):
    """A data product was deleted."""
