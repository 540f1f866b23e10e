"""Repairs to a server."""

import re

from contracts.spec import findings
from contracts.spec.placed import Placed
from contracts.spec.repairs import standard
from contracts.spec.repairs.mending import Mender, Repair
from meshgov.core.values import as_text
from meshgov.core.words import listed

_PORTS = {"postgres": 5432, "postgresql": 5432, "mysql": 3306, "oracle": 1521, "trino": 8080, "vertica": 5433}
_PORTS |= {"db2": 50000, "clickhouse": 8123, "synapse": 1433}
_SCHEMAS = {"postgres": "public", "postgresql": "public", "redshift": "public", "sqlserver": "dbo"}
_FORMATS = {"csv": "csv", "tsv": "csv", "json": "json", "jsonl": "json", "ndjson": "json", "parquet": "parquet"}


def _server(node: Placed, mender: Mender) -> str:
    form = standard.named("Server")
    types = {name: name for name in form["type"].rest["enum"]} | {"mssql": "sqlserver", "pg": "postgres"}
    if "server" not in node:
        mender.replace(node, "server", node.get("id") or node.get("environment") or "default")
    if not (kind := mender.word(node, "type", types)):
        if "type" in node:
            mender.say(findings.REPAIRED, node, "type", f"ODCS does not list {node['type']}, so the server is custom.")
        else:
            mender.say(findings.MISSING, node, "", f"The server {node['server']} needs a type.")
        return _as_custom(node)
    form = form.when(kind)
    for here, there in (("location", "path"), ("path", "location")):
        if here in node and here not in form.known and there in form.known and there not in node:
            mender.translate(node, {here: there})
    extension = as_text(node.get("path") or node.get("location")).rpartition(".")[2].lower()
    for key, usual in (("port", _PORTS.get(kind)), ("schema", _SCHEMAS.get(kind)), ("format", _FORMATS.get(extension))):
        if key in form.required and key not in node and usual:
            mender.replace(node, key, usual)
    if not re.fullmatch(r"[0-9]{1,4}|[1-5][0-9]{4}|6[0-5][0-9]{3}|\$.*|\{\{.*|", port := as_text(node.get("port"))):
        mender.say(findings.WRONG_VALUE, node, "port", f"{port} is no port.")
    if missing := [key for key in form.required if not as_text(node.get(key))]:
        mender.say(findings.MISSING, node, "", f"A server of type {kind} needs {listed(missing)}.")
        return _as_custom(node)
    if kind == "sftp" and not as_text(node["location"]).startswith("sftp://"):
        mender.replace(node, "location", f"sftp://{as_text(node['location'])}")
    return kind


def _as_custom(node: Placed) -> str:
    if "type" in node:
        node.keep("serverType", node["type"])
    node["type"] = "custom"
    return "custom"


SERVER = Repair(_server, {"name": "server", "hostname": "host", "db": "database"}, ignored=("role",))
