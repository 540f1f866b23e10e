"""The files that `adopt` and `admin export` write, and `publish` sends."""

import hashlib
import re
from dataclasses import dataclass

from meshgov.core.values import Json

# Each may refer to those before it. Connections and policies come last, so that they refuse nothing that comes along.
PEOPLE, TEAMS, CONTRACTS, PRODUCTS, ACCESS, CONNECTIONS, POLICIES = COLLECTIONS = (
    "people",
    "teams",
    "datacontracts",
    "dataproducts",
    "access",
    "connections",
    "policies",
)
_PLACES = {
    PEOPLE: "people/{}.yaml",
    TEAMS: "teams/{}.yaml",
    CONTRACTS: "contracts/{}.odcs.yaml",
    PRODUCTS: "products/{}.odps.yaml",
    ACCESS: "agreements/{}.access.yaml",
    CONNECTIONS: "connections/{}.yaml",
    POLICIES: "policies/{}.yaml",
}
_CREATE_ONLY = "# meshgov: create-only"


def is_create_only(text: str) -> bool:
    return bool(re.search(r"(?im)^\s*#\s*meshgov:\s*create-only", text.replace("\r", "\n")))


def file_name(id: str) -> str:
    """One that every file system takes, and that no other id shares, even where names have no case."""
    safe = re.sub(r"[^a-z0-9._@-]+", "-", id.lower())[:100].strip(".-")
    is_reserved = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", safe)
    return id if safe == id and not is_reserved else f"{hashlib.sha256(id.encode()).hexdigest()[:6]}-{safe}"


@dataclass(frozen=True)
class File:
    collection: str
    id: str
    document: Json
    create_only: bool = False
    remark: str = ""
    version: str = ""

    @property
    def path(self) -> str:
        return _PLACES[self.collection].format("-".join(map(file_name, filter(None, (self.id, self.version)))))

    @property
    def rank(self) -> int:
        return COLLECTIONS.index(self.collection)

    @property
    def text(self) -> str:
        from contracts.spec.reading import to_yaml

        head = [f"{_CREATE_ONLY}. If the server has this already, publish leaves it as it is.\n"] * self.create_only
        return "".join([*head, *(f"# {line}\n" for line in self.remark.splitlines()), to_yaml(self.document)])
