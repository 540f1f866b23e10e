"""The sample mesh, as the documents that teams would publish."""

import functools
from pathlib import Path
from typing import Any

from contracts.spec.reading import read_mapping
from meshgov.core.values import Json

DATABASE = "shop"
_LOADED = [
    "loaded_at",
    "timestamp",
    "internal",
    "When the row was loaded, in UTC.",
    "2026-03-14 09:30:00",
    "2026-03-15 09:30:00",
]


@functools.cache
def mesh() -> Json:
    return read_mapping(Path(__file__).with_name("sample.yaml").read_bytes(), "The sample")


def email(person: str) -> str:
    return f"{person}@example.com"


def team(team_id: str) -> Json:
    facts = mesh()["teams"][team_id]
    members = [
        {"emailAddress": email(p), "role": role}
        for role in ("Owner", "Approver", "Member")
        for p in facts.get(role, [])
    ]
    return {"name": facts["name"], "type": "Domain Team", "description": facts["description"], "members": members}


def in_warehouse() -> Json:
    return {name: facts for name, facts in mesh()["products"].items() if "server" not in facts}


def schema_of(product_id: str) -> str:
    return str(mesh()["teams"][mesh()["products"][product_id]["team"]]["schema"])


def columns(product_id: str) -> list[list[Any]]:
    facts = mesh()["products"][product_id]
    return [*facts["columns"], *[_LOADED] * ("clock" not in facts)]


def _column(name: str, kind: str, classification: str, meaning: str, *examples: Any) -> Json:
    return {
        "name": name,
        "logicalType": kind,
        "classification": classification,
        "description": meaning,
        "examples": list(examples),
    } | ({"logicalTypeOptions": {"minimum": 0}} if kind in ("number", "integer") else {})


def contract(product_id: str, warehouse_port: int | None, version: str = "1.0.0", status: str = "active") -> Json:
    facts = mesh()["products"][product_id]
    place = {"host": "127.0.0.1" if warehouse_port else "warehouse.example.com", "port": warehouse_port or 5432}
    warehouse = {"type": "postgres", **place, "database": DATABASE, "schema": schema_of(product_id)}
    price = (
        {"price": {"priceAmount": facts["price"], "priceCurrency": "EUR", "priceUnit": "month"}}
        if "price" in facts
        else {}
    )
    properties = [_column(*column) for column in columns(product_id)]
    properties[0] |= {"primaryKey": True} if "key" in facts else {"required": True}
    element = {"element": f"{product_id}.{facts.get('clock', _LOADED[0])}"}
    return {
        "apiVersion": "v3.2.0",
        "kind": "DataContract",
        "id": product_id,
        "name": facts["name"],
        "version": version,
        "status": status,
        "team": {"name": facts["team"]},
        "description": {key: facts[key] for key in ("purpose", "usage", "limitations") if key in facts},
        "tags": facts["tags"],
        "servers": [{"server": "prod"} | facts.get("server", warehouse)],
        "schema": [{"name": product_id, "properties": properties}],
        "slaProperties": [
            {"property": name, "value": value, "unit": unit} | (element if name != "availability" else {})
            for name, (value, unit) in facts["promises"].items()
        ],
        "support": [{"channel": f"#ask-{facts['team']}", "tool": "slack"}],
        "customProperties": [{"property": "noticePeriod", "value": facts.get("notice", "P3M")}],
        **price,
    }


def port_of(product_id: str) -> str:
    return {"kafka": "stream", "s3": "lake"}.get(
        mesh()["products"][product_id].get("server", {}).get("type"), "warehouse"
    )


def product(product_id: str) -> Json:
    facts = mesh()["products"][product_id]
    port = {"name": port_of(product_id), "contractId": product_id}
    automatic = {"customProperties": [{"property": "autoApprove", "value": True}]} if facts.get("automatic") else {}
    head = {"apiVersion": "v1.0.0", "kind": "DataProduct", "id": product_id, "name": facts["name"], "status": "active"}
    about = {"team": {"name": facts["team"]}, "description": {"purpose": facts["purpose"]}, "tags": facts["tags"]}
    return head | about | {"outputPorts": [port | automatic]}
