"""Short ways to write and read contracts. Nothing in this folder needs Django."""

import json

import jsonschema_rs

from contracts.changes.comparison import Columns, Comparison
from contracts.formats.loading import load, load_value
from contracts.spec.model import Contract
from contracts.spec.repairs import standard

HEAD = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "shop", "version": "1.0.0", "status": "active"}


def _standard():
    schema = json.loads(json.dumps(standard.schema()))
    # As packaged, the schema takes a column with no logicalType for a map.
    for clause in schema["$defs"]["SchemaBaseProperty"]["allOf"]:
        if clause.get("then", {}).get("required") == ["map"]:
            clause["if"]["required"] = ["logicalType"]
    return jsonschema_rs.validator_for(schema, validate_formats=False)


ODCS = _standard()


def flaws(contract):
    """What the standard's own schema has against it."""
    return [
        f"{error.instance_path}: {error.message}" for error in ODCS.iter_errors(json.loads(json.dumps(contract.data)))
    ]


def of_columns(*columns, table=None, **head):
    return HEAD | {"schema": [{"name": "t", "properties": list(columns)} | (table or {})]} | head


def read(text, name="", files=None, **options):
    """`files` are the file's neighbours, by path. Whatever is read must be valid ODCS."""

    def neighbour(path):
        if path not in files:
            raise FileNotFoundError
        return files[path].encode()

    text = text if isinstance(text, str) else json.dumps(text, indent=1)
    loaded = load(text.encode(), name, files=None if files is None else neighbour, **options)
    assert flaws(loaded.contract) == []
    return loaded


def contract(source):
    if isinstance(source, Contract):
        return source
    return (load_value(source) if isinstance(source, dict) else source).contract


def column(loaded, path):
    return contract(loaded).by_path[path].field


def diff(old, new, audience="consumers", columns=None):
    return Comparison(contract(old), contract(new)).diff(audience, columns and Columns(columns))


def breaking(old, new, audience="consumers", columns=None):
    return sorted({finding.rule for finding in diff(old, new, audience, columns).breaking})


def said(loaded):
    return [(finding.line, finding.rule.id) for finding in loaded.reviewed()]
