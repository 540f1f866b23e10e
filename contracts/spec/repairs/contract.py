"""Repairs to a contract's head, its people, its price and its service levels."""

import re

from contracts.spec import findings, service_levels
from contracts.spec.model import STATUSES
from contracts.spec.placed import Placed, copy_of, line_of
from contracts.spec.repairs import credentials, older_terms
from contracts.spec.repairs.mending import Mender, Repair
from contracts.spec.repairs.standard import API_VERSION
from contracts.spec.spelling import folded, near_miss
from contracts.spec.versions import FIRST, Version
from meshgov.core.values import Json, as_dict, as_list, as_text
from meshgov.core.words import listed

_STATUS_WORDS = {status: status for status in STATUSES}
_STATUS_WORDS |= dict.fromkeys(("current", "approved", "production", "prod", "published", "live", "stable"), "active")
_STATUS_WORDS |= dict.fromkeys(("indevelopment", "development", "dev", "inreview", "review", "test"), "draft")
_STATUS_WORDS |= dict.fromkeys(("inactive", "archived", "decommissioned"), "retired")
_TABLE_TYPES = ("", "object", "table", "view", "topic", "file", "blob")
_OUR_PROPERTIES = frozenset({"noticePeriod", "renamedFrom"})


def is_flat(schema: object) -> bool:
    """Whether a list that should hold tables holds columns: each has a type that no table has."""

    def is_column(entry: Json) -> bool:
        kind = folded(as_text(entry.get("logicalType") or entry.get("type")))
        return kind not in _TABLE_TYPES and not entry.keys() & {"columns", "fields", "properties"}

    return isinstance(schema, list) and bool(schema) and all(is_column(as_dict(entry)) for entry in schema)


def _contract(node: Placed, mender: Mender) -> None:
    _standard(node, mender)
    if isinstance(node.get("id"), list | dict) or not as_text(node.get("id")).strip():
        mender.say(findings.MISSING, node, "id", "The contract needs an id.")
        node["id"] = "unnamed"
    _version(node, mender)
    if "status" in node and not mender.word(node, "status", _STATUS_WORDS):
        mender.say(findings.WRONG_VALUE, node, "status", f"The status must be {listed(STATUSES, joint='or')}.")
    credentials.remove(node, mender.report)
    if isinstance(node.get("servicelevels"), dict):
        mender.say(findings.OLD_KEY, node, "servicelevels", "servicelevels is read as slaProperties.")
        older_terms.add_service_levels(node, node.pop("servicelevels"), mender.report)
    if is_flat(node.get("schema")):
        name = as_text(node.get("name") or node["id"])
        mender.say(findings.REPAIRED, node, "schema", f"schema lists columns, which are read as the table {name}.")
        node["schema"] = [Placed({"name": name, "properties": node["schema"]}, at=line_of(node, "schema"))]
    tables = as_list(node.get("schema"))
    if "quality" in node and len(tables) == 1 and isinstance(tables[0], dict) and "name" in tables[0]:
        mender.say(
            findings.REPAIRED, node, "quality", "quality belongs to a table, and is read as that of the only one."
        )
        node["schema"] = [table := copy_of(tables[0])]
        table.add("quality", *as_list(node.pop("quality")))
    elif node.get("quality"):
        mender.say(
            findings.MISSING, node, "quality", "quality belongs to a table or a column. Move each rule to its own."
        )
        node.keep_all(node, "quality")
    for key in ("models", "dataset", "columns", "fields", "properties"):
        if isinstance(node.get(key), list | dict) and not tables:
            why = f"ODCS 3 lists tables under schema, and columns under a table's properties, so {key} is not read."
            mender.report.add(findings.MISSING, line_of(node, key), why, loses_columns=True)


def _standard(node: Placed, mender: Mender) -> None:
    given = as_text(node.get("apiVersion"))
    if not given:
        mender.replace(node, "apiVersion", API_VERSION)
    elif not (parts := re.fullmatch(r"[vV]?([23])(?:\.([0-9]{1,3}))?(?:\.([0-9]{1,3}))?", given.strip())):
        mender.say(findings.BAD_VERSION, node, "apiVersion", f"apiVersion must be v2.x to {API_VERSION}, not {given}.")
    else:
        mender.declared = int(parts[1]), int(parts[2] or 0)
        meant = "v{}.{}.{}".format(*parts.groups("0"))
        mender.replace(node, "apiVersion", meant if mender.declared <= (3, 2) else API_VERSION)
    node["apiVersion"] = API_VERSION
    if "kind" not in node:
        mender.replace(node, "kind", "DataContract")
    elif not mender.word(node, "kind", {"datacontract": "DataContract"}):
        mender.say(findings.WRONG_VALUE, node, "kind", "kind must be DataContract.")
        node["kind"] = "DataContract"


def _version(node: Placed, mender: Mender) -> None:
    if not (given := as_text(node.get("version")).strip()):
        mender.say(findings.MISSING, node, "version", f"The contract needs a version, such as {FIRST}.")
        node["version"] = FIRST
    elif meant := Version.spelled(given):
        node["version"] = as_text(node["version"])
        mender.replace(node, "version", meant)
    else:
        mender.say(findings.BAD_VERSION, node, "version", f"{given} is not a version such as {FIRST}.")
        node["version"] = given


def _member(node: Placed, mender: Mender) -> None:
    if "username" not in node and (name := node.get("email") or node.get("name")):
        mender.replace(node, "username", name)


def _support(node: Placed, mender: Mender) -> None:
    if "channel" not in node and (name := node.get("tool") or node.get("url")):
        mender.replace(node, "channel", name)


def _custom(node: Placed, mender: Mender) -> None:
    node.setdefault("value", None)
    name = as_text(node.get("property"))
    if (meant := near_miss(name, _OUR_PROPERTIES)) and meant.lower() != name.lower():
        mender.word(node, "property", {folded(meant): meant})


def _service_level(node: Placed, mender: Mender) -> None:
    name = as_text(node.get("property"))
    if not service_levels.is_known(name) and (meant := near_miss(name, service_levels.NAMES)):
        mender.word(node, "property", {folded(meant): meant})
    if "value" not in node:
        mender.say(findings.MISSING, node, "", f"The service level {name} needs a value.")
        node["value"] = None


CONTRACT = Repair(
    _contract,
    {"uuid": "id", "title": "name", "tables": "schema", "stakeholders": "team", "datasetDomain": "domain"}
    | {"quantumName": "dataProduct", "slaDefaultColumn": "slaDefaultElement", "serviceLevels": "servicelevels"}
    | {"sla": "slaProperties", "pricing": "price"},
    frozenset({"servicelevels", "quality"}),
    ignored=("$schema",),
)
MEMBER = Repair(_member, {"comment": "description"}, ignored=("date",))
ROLE = Repair(old_keys={"name": "role"})
SUPPORT = Repair(_support, {"name": "channel"})
PRICE = Repair(old_keys={"amount": "priceAmount", "currency": "priceCurrency", "unit": "priceUnit", "per": "priceUnit"})
CUSTOM = Repair(_custom, {"name": "property", "key": "property"})
SERVICE_LEVEL = Repair(_service_level, {"column": "element", "name": "property"})
