"""The model is ODCS 3.2 already."""

from contracts.spec.model import Contract, Table
from contracts.spec.reading import to_yaml
from meshgov.core.values import Json

LEAVES_OUT = ()
_FIRST = ("apiVersion", "kind", "id", "name", "version", "status")


def document(contract: Contract) -> Json:
    return {key: contract.data[key] for key in _FIRST if key in contract.data} | contract.data


def write(contract: Contract, tables: list[Table], dialect: str, notes: list[str]) -> str:
    return to_yaml(document(contract) | ({"schema": [table.data for table in tables]} if tables else {}))
