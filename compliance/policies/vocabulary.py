"""What a rule can be about, and the fields that it can read: for the editor's help, and for the spelling check."""

import re
from dataclasses import dataclass

from meshgov.core.errors import Invalid
from meshgov.core.words import listed

CONTRACT, COLUMN, PRODUCT, AGREEMENT = "contract", "column", "product", "agreement"
LEVEL = "public, internal, confidential or restricted"


@dataclass(frozen=True)
class Thing:
    # Each field with its meaning. One with no meaning given is as the API shows it.
    fields: dict[str, str]
    # What those fields hold that are things, or lists of things, themselves.
    parts: dict[str, "Thing"]
    # A document may hold further keys.
    is_open: bool = False


def _thing(shown: str, *, is_open: bool = False, **derived: "str | tuple[str, Thing]") -> Thing:
    meanings = {name: told if isinstance(told, str) else told[0] for name, told in derived.items()}
    parts = {name: told[1] for name, told in derived.items() if not isinstance(told, str)}
    return Thing(meanings | dict.fromkeys(shown.split(), ""), parts, is_open)


_TEAM = "Its id, name, type, tags and custom.", _thing("id name type tags custom")
_CUSTOM = "Its custom properties by name, such as custom.costCenter."
_COLUMN = _thing(
    "physicalName businessName logicalType physicalType tags required unique primaryKey examples quality",
    name="Its name.",
    table="The name of its table.",
    path="Both, as table.column.",
    description="Empty if it has none.",
    classification=f"What this contract makes it: {LEVEL}.",
    classified="Whether the contract classifies it at all, or marks it as PII.",
    looksPersonal="Whether its name suggests personal data.",
    nested="Whether it is a field inside a column.",
    custom=_CUSTOM,
)
_TABLE = _thing("name physicalName description tags quality custom primaryKey", columns=("", _COLUMN))
_HEAD = "id name version status domain tags"
_CONTRACT = _thing(
    f"{_HEAD} apiVersion kind tenant dataProduct description team schema servers slaProperties slaDefaultElement"
    " support roles price customProperties authoritativeDefinitions contractCreatedTs info models terms servicelevels",
    is_open=True,
    teamId="The team that owns it.",
    owningTeam=_TEAM,
    purpose="Its description's purpose. Empty if it has none.",
    classification=f"The highest of its columns: {LEVEL}.",
    columns=("Every column and nested field, with what a policy on columns gets.", _COLUMN),
    tables=("Each with name, description, tags, quality, primaryKey and columns.", _TABLE),
    serviceLevels="The names of those that it promises, such as latency.",
    noticeDays="Its notice period in days. A month counts as 30.",
    custom=_CUSTOM,
)
_PRODUCT = _thing(
    f"{_HEAD} apiVersion kind tenant description team inputPorts outputPorts managementPorts support links"
    " customProperties authoritativeDefinitions info",
    is_open=True,
    teamId="The team that owns it.",
    owningTeam=_TEAM,
    purpose="Its description, as one text. Empty if it has none.",
    ports=(
        "Each with name, description, contractId, server and autoApprove.",
        _thing("name description contractId server autoApprove"),
    ),
    custom=_CUSTOM,
)
_AGREEMENT = _thing(
    "id state revision inherited replaces classifications tags links custom",
    provider=("", _thing("dataProductId outputPortId teamId dataContractId dataContractVersion")),
    consumer=("", _thing("teamId dataProductId userId")),
    info=("", _thing("purpose startDate endDate nextReassessmentDate individualAgreements status active")),
    terms=("", _thing("columns principal noticePeriod role price usage limitations slaProperties")),
    purpose="What it is for.",
    classification=f"The highest that it lets anybody read: {LEVEL}.",
    columns=(
        "What it reads, each with path, table, name and classification.",
        _thing("path table name classification"),
    ),
    wholePort="Whether it is for all columns, later ones included.",
    forPerson="Whether the consumer is one person, and not a team.",
    daysLeft="From today to its last day, or null if it has no end.",
    noticeDays="Its notice period in days. A month counts as 30.",
    addsAccess="Whether it waits for approval, and would give more than the consumer's agreement that it replaces.",
    overdueReassessments="How many of this consumer's agreements are due for reassessment.",
    environment="That of the connection, such as dev. Empty if there is none.",
    server="Where the data lies: type, host, database and the like.",
    product=("The provider's product: id, name, status and tags.", _thing("id name status tags")),
    providerTeam=_TEAM,
    consumerTeam=("The same, or null for a person.", _TEAM[1]),
)


@dataclass(frozen=True)
class Subject:
    label: str
    # What one of those is called that a policy on this subject is held against.
    noun: str
    # The first is the one that the help shows. `self` is a further name for it.
    names: tuple[str, ...]
    thing: Thing
    example: str
    beside: dict[str, Thing]

    @property
    def variables(self) -> dict[str, Thing]:
        return dict.fromkeys([*self.names, "self"], self.thing) | self.beside


CONTRACT_HEAD = _thing(f"{_HEAD} teamId owningTeam custom")
SUBJECTS = {
    CONTRACT: Subject(
        "Contracts",
        "contract",
        ("contract", "dataContract", "datacontract"),
        _CONTRACT,
        '"latency" in contract.serviceLevels',
        {},
    ),
    COLUMN: Subject(
        "Each column of a contract",
        "contract",
        ("column", "field"),
        _COLUMN,
        'column.name.matches("^[a-z][a-z0-9_]*$")',
        {"contract": CONTRACT_HEAD},
    ),
    PRODUCT: Subject(
        "Data products", "product", ("product", "dataProduct", "dataproduct"), _PRODUCT, "size(product.tags) > 0", {}
    ),
    AGREEMENT: Subject(
        "Agreements", "agreement", ("agreement", "access"), _AGREEMENT, "size(agreement.purpose) >= 20", {}
    ),
}
_SPELLINGS = {name.lower(): key for key, subject in SUBJECTS.items() for name in subject.names}
_SPELLINGS |= dict.fromkeys(("accesse", "accessagreement", "accessrequest", "datausageagreement"), AGREEMENT)


def subject_of(applies_to: str) -> str:
    """Whatever its case, number and hyphens."""
    word = re.sub(r"[\s_-]", "", applies_to.lower())
    if found := _SPELLINGS.get(word) or _SPELLINGS.get(word.removesuffix("s")):
        return found
    raise Invalid("invalid-content", f"appliesTo must be {listed(SUBJECTS, joint='or')}.", field="appliesTo")
