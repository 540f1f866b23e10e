"""ODCS 2.x. Most of its keys are translated wherever they appear; this does what changed in shape."""

import re
from typing import Any

from contracts.formats.source import Source
from contracts.spec import findings
from contracts.spec.placed import Placed, copy_of, line_of
from meshgov.core.values import Json, as_list, as_text

_CHANNELS = {"productDl": "email", "productSlackChannel": "slack", "productFeedbackUrl": "other"}
_CONNECTION = ("sourcePlatform", "sourceSystem", "driver", "driverVersion", "username", "password")
_OWN = ("userConsumptionMode", "type", "schedulerAppName", "systemInstance")


def read(source: Source, value: Json) -> Placed:
    contract = copy_of(value)
    source.report.add(
        findings.OLD_KEY, line_of(contract, "apiVersion"), "This is ODCS 2. `meshgov import` writes it as 3.2."
    )
    # Declared as 3.0, it may still call a timestamp a date.
    contract["apiVersion"] = "v3.0.0"
    if as_text(contract.get("kind")) in ("virtualDataset", "managedDataset"):
        contract.keep_all(contract, "kind")
    if "dataset" in contract:
        contract["dataset"] = [_table(table) for table in as_list(contract["dataset"])]
        contract.take(contract, "dataset", "schema")
    for key, tool in _CHANNELS.items():
        if address := as_text(contract.pop(key, None)):
            url = {"url": f"mailto:{address}"} if tool == "email" else {"url": address} if "://" in address else {}
            contract.add("support", Placed({"channel": address, "tool": tool} | url, at=line_of(contract, key)))
    _server(contract)
    contract.keep_all(contract, *_OWN)
    return contract


def _server(contract: Placed) -> None:
    server = Placed({"server": "default", "type": "custom"}, at=line_of(contract, "server"))
    server.take_all(contract, {"server": "host", "database": "", "datasetProject": "project", "datasetName": "dataset"})
    if found := re.fullmatch(r"([^:/]+):([0-9]{1,5})", as_text(server.get("host"))):
        server.update(host=found[1], port=int(found[2]))
    server.keep_all(contract, *_CONNECTION)
    if len(server) > 2:
        contract.add("servers", server)


def _table(source: Any) -> Any:
    if not isinstance(source, dict):
        return source
    table = _with_rules(source)
    if "priorTableName" in table:
        table.keep("renamedFrom", table.pop("priorTableName"))
    if isinstance(table.get("columns"), list):
        table["columns"] = [_with_rules(column) if isinstance(column, dict) else column for column in table["columns"]]
    return table


def _with_rules(source: Json) -> Placed:
    node = copy_of(source)
    node.keep_all(node, "clusterStatus", "clusterKeyPosition")
    if "quality" in node:
        node["quality"] = [_rule(rule) if isinstance(rule, dict) else rule for rule in as_list(node["quality"])]
    return node


def _rule(source: Json) -> Placed:
    """In 2.x, every rule was run by the tool that it names."""
    rule = copy_of(source)
    if not rule.keys() & {"code", "templateName", "toolName"}:
        return rule
    rule.take(rule, "type", "method")
    names = {key: rule.pop(key) for key in ("code", "templateName", "toolRuleName", "column", "columns") if key in rule}
    rule.update(type="custom", engine=rule.pop("toolName", "unknown"), implementation=names)
    if "scheduleCronExpression" in rule:
        rule["scheduler"] = "cron"
    return rule
