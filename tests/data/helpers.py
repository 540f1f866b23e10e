import json
from datetime import UTC, datetime

import pytest

from contracts.checks import runner
from contracts.checks.source import Options
from contracts.formats.loading import load
from contracts.platforms import catalogue

NOW = datetime(2027, 1, 31, 12, tzinfo=UTC)
_OWN_KEYS = ("required", "unique", "primaryKey", "quality", "properties", "items", "relationships", "physicalType")
_OWN_KEYS += ("physicalName", "classification", "map", "customProperties")


def column(name, kind="", *, enum=None, **rest):
    """What is no key of a column is one of its options."""
    found = {"name": name, "logicalType": kind, "enum": enum and [{"value": value} for value in enum]}
    found["logicalTypeOptions"] = {key: value for key, value in rest.items() if key not in _OWN_KEYS}
    return {key: value for key, value in found.items() if value} | {k: v for k, v in rest.items() if k in _OWN_KEYS}


def table(name, *columns, **rest):
    return {"name": name, "properties": list(columns)} | rest


def document(server, *tables, **rest):
    head = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "shop", "version": "1.0.0", "status": "active"}
    return head | {"servers": [{"server": "here"} | server] if server else [], "schema": list(tables)} | rest


def checked(server, *tables, terms=None, opened=catalogue.opened, **options):
    contract = load(json.dumps(document(server, *tables, **terms or {})).encode(), "c.json").usable().contract
    return runner.run(contract, contract.servers, opened, Options(NOW, **options))


def on(host, *tables, **options):
    return checked(host.server, *tables, **{"environment": host.environment, "opened": host.opened} | options)


def on_file(path, *columns, of=None, **options):
    return checked(
        {"type": "custom", "location": str(path), "customProperties": [{"property": "serverType", "value": "local"}]},
        table("t", *columns, **of or {}),
        **options,
    )


def faults(run):
    """How many values break each promise. Nothing may have been left unchecked."""
    assert not [(c.place, c.type, c.reason) for c in run.checks if c.result in ("error", "skipped")]
    return broken(run)


def broken(run):
    found = {}
    for check in (check for check in run.checks if check.result == "failed"):
        key = f"{check.field or ''} {check.type}".strip()
        found[key] = found.get(key, 0) + (check.failed_number or 0)
    return found


def one(run, type, field=None):
    (found,) = (check for check in run.checks if check.type == type and field in (None, check.field))
    return found


def needs(host, *what):
    if lacking := host.lacks & set(what):
        pytest.skip(f"the platform has no {min(lacking)}")
