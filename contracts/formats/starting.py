"""A first contract: a template to fill in, or what the data shows."""

import json
from pathlib import Path

from contracts.formats.loading import load, load_value, stem_of
from contracts.spec.model import DRAFT, Contract
from contracts.spec.repairs.standard import API_VERSION
from contracts.spec.versions import FIRST
from meshgov.core.errors import Invalid
from meshgov.core.values import Json, stated
from meshgov.core.words import did_you_mean

_TEMPLATE = """\
apiVersion: {standard}
kind: DataContract
id: {id}
name: {id}
version: {version}
status: draft  # A draft may change. Make it active to publish it for good.
team:
  name: {team}  # The id of the team that owns it.
description:
  purpose: What one row is, and what the data is for.
# servers:
#   - {{server: prod, type: postgres, host: db.example.com, port: 5432, database: shop, schema: sales}}
schema:
  - name: orders
    properties:
      - name: order_id
        logicalType: string
        primaryKey: true
        required: true
      - name: placed_at
        logicalType: timestamp
        required: true
        logicalTypeOptions: {{defaultTimezone: UTC}}
      - name: amount
        logicalType: number
        classification: internal  # public, internal, confidential or restricted
        logicalTypeOptions: {{minimum: 0}}
        customProperties:
          - {{property: unit, value: EUR}}
slaProperties:
  - {{property: latency, value: 24, unit: h, element: orders.placed_at}}
customProperties:
  - {{property: noticePeriod, value: P3M}}  # How long consumers get to adapt to a breaking change.
"""


def template(id: str, team: str) -> str:
    id, team = (json.dumps(text, ensure_ascii=False) for text in (id or "my-contract", team or "my-team"))
    return _TEMPLATE.format(standard=API_VERSION, version=FIRST, id=id, team=team)


def started(source: str, id: str, team: str, notes: list[str], *, schema: str, tables: list[str]) -> Contract:
    if not source:
        return load(template(id, team).encode()).contract
    if "://" in source:
        server, found = _of_database(source, schema, tables, notes)
        name = server["database"]
    elif schema or tables:
        raise Invalid("invalid-option", "--schema and --table choose from a database, and a file is one table.")
    else:
        from contracts.platforms.files import inference

        name = stem_of(source)
        server, columns = inference.described(Path(source), notes)
        found = [{"name": name, "properties": columns}]
    head = {"apiVersion": API_VERSION, "kind": "DataContract", "id": id or name, "name": id or name}
    body = {"version": FIRST, "status": DRAFT, "team": stated({"name": team}), "servers": [server], "schema": found}
    notes += ["Before you publish it, add team.name, descriptions, and a classification for personal data."]
    return load_value(stated(head | body)).usable().contract


def _of_database(url: str, schema: str, tables: list[str], notes: list[str]) -> tuple[Json, list[Json]]:
    from contracts.platforms import database, described
    from meshgov.core.connections.location import parse_url

    description = database.describe(*parse_url(url, is_own=True))
    database.require_schemas(filter(None, [schema]), (table.schema for table in description.tables))
    spellings = [(t, {t.name, f"{t.schema}.{t.name}"}) for t in description.tables if schema in ("", t.schema)]
    for name in (name for name in tables if not any(name in known for _, known in spellings)):
        hint = did_you_mean(name, (table.name for table in description.tables))
        raise Invalid("unknown-table", f"There is no table {name}.{hint}")
    chosen = [table for table, known in spellings if not tables or known & {*tables}]
    if not chosen:
        raise Invalid("no-tables", "The database has no tables.")
    return described.server_of(description, chosen[0].schema, "source"), described.as_tables(description, chosen, notes)
