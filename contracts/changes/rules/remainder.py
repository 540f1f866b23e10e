"""Whatever no other rule looks at, so that no change goes unreported."""

from collections.abc import Iterator
from typing import Any

from contracts.changes.canonical import prose
from contracts.changes.catalogue import CONTRACT, HOLDER, Change, rule
from contracts.changes.matching import Matching, Pair
from contracts.spec.model import SETTINGS, Column, Contract, Element, Node, Server, Table
from contracts.spec.quality import OPERATORS, Rule
from contracts.spec.service_levels import canonical
from contracts.spec.versions import PATCH
from meshgov.core.values import Json, as_dict
from meshgov.core.words import listed

_WORDING = {"description", "businessName", "tags", "examples", "authoritativeDefinitions", "synonyms", "context", "id"}
_WORDING |= {
    "transformDescription",
    "dataGranularityDescription",
    "support",
    "contractCreatedTs",
    "$comment",
    "example",
}
_JUDGED = {"name", "physicalName", "logicalType", "logicalTypeOptions", "required", "unique", "classification"}
_JUDGED |= {"primaryKey", "primaryKeyPosition", "properties", "items", "map", "enum", "quality", "relationships"}
_JUDGED_OF_CONTRACT = {"apiVersion", "kind", "id", "version", "status", "schema", "servers", "price", "roles", "team"}
_JUDGED_OF_CONTRACT |= {"slaProperties", "slaDefaultElement"}
_JUDGED_CUSTOMS: dict[type[Node], set[str]] = {
    Column: {"unit", "pii", "renamedfrom", "anyof", "closed", "missingas", "defaulttimezone"},
    Table: {"pii", "classification", "renamedfrom", "closed"},
    Server: {"servertype", *map(str.lower, SETTINGS)},
    Contract: {"noticeperiod"},
}
_SUBSTANCE_OF_RULE = {
    *OPERATORS,
    "type",
    "metric",
    "query",
    "engine",
    "implementation",
    "arguments",
    "unit",
    "severity",
}
_DEFAULTS = {"partitionKeyPosition": -1, "semanticType": "column"}


def _without(data: Json, keys: Any) -> Json:
    return {key: value for key, value in data.items() if key not in keys and _DEFAULTS.get(key, ()) != value}


def _entries(node: Node, judged: Any) -> Json:
    """Its keys and its custom properties, side by side."""
    entries = _without(node.data, {*judged, "customProperties"})
    for item in node.data.get("customProperties", ()):
        if item["property"].lower() not in _JUDGED_CUSTOMS[type(node)]:
            value = item["value"]
            # Here, false and null say something.
            entries.setdefault(f"custom {item['property']}", []).append(
                str(value) if value is None or value is False else value
            )
            entries.setdefault("notes on custom properties", []).append(_without(item, ("property", "value")))
    return entries


def _of_element(element: Element) -> Json:
    entries, rules = _entries(element, _JUDGED), list(map(Rule, element.quality))
    if isinstance(element, Column):
        entries.pop("physicalType", None)
        entries["notes on values"] = [item for item in element.enum if prose(_without(item, ("value",)))]
        entries["notes on variants"] = [variant.description for variant in element.variants]
        entries["embedding"] = {
            key: value
            for key, value in element.logical_type_options.items()
            if key.startswith(("embedding", "distance", "normal"))
        }
    else:
        entries["physicalType"] = element.physical_type.lower().removeprefix("table")
    entries["notes on rules"] = [_without(rule.data, _SUBSTANCE_OF_RULE) for rule in rules]
    entries["notes on relationships"] = [_without(data, ("type", "from", "to")) for data in element.relationships]
    entries["rules that only warn"] = [str(rule) for rule in rules if rule.type != "text" and not rule.binds]
    return entries


def _of_server(server: Server) -> Json:
    return _entries(server, {*server.place, "description", "port", "encoding", "delimiter"})


def _of_contract(contract: Contract) -> Json:
    entries, team = _entries(contract, _JUDGED_OF_CONTRACT | {"name"}), as_dict(contract.data.get("team"))
    levels = [
        _without(level.data, ("property", "value", "valueExt", "unit", "element")) for level in contract.sla_properties
    ]
    return entries | {
        "notes on the name": contract.name,
        "owning team": team.get("name"),
        "notes on the team": _without(team, ("name",)),
        "notes on service levels": [
            [canonical(level.property), notes]
            for level, notes in zip(contract.sla_properties, levels, strict=True)
            if notes
        ],
        "notes on roles": [role.description for role in contract.roles],
        "roles": [_without(role.data, ("description",)) | {"access": role.access.lower()} for role in contract.roles],
    }


def _is_wording(key: str) -> bool:
    return key.removeprefix("custom ") in _WORDING or key.startswith("notes on")


def _changes(subject: str, old: Json, new: Json, *, wording: bool) -> Iterator[Change]:
    keys = [key for key in old | new if _is_wording(key) == wording and old.get(key) != new.get(key)]
    if changed := [
        key.removeprefix("custom ") for key in keys if prose([old.get(key) or None]) != prose([new.get(key) or None])
    ]:
        yield Change(f"{subject}: {listed(changed)} changed.")


def _of_pair(pair: Pair[Any], *, wording: bool) -> Iterator[Change]:
    old, new = _of_element(pair.old), _of_element(pair.new)
    # A deprecation has its own rule, and so has the Protobuf or Avro type of a union's branch.
    for key in ("deprecated",) * bool(new.get("deprecated")) + ("custom avro",) * (
        pair.is_union or pair.part == "variant"
    ):
        old.pop(key, None)
        new.pop(key, None)
    return _changes(pair.subject, old, new, wording=wording)


def _of_whole(matching: Matching, *, wording: bool) -> Iterator[Change]:
    yield from _changes("The contract", _of_contract(matching.old), _of_contract(matching.new), wording=wording)
    for old, new in matching.servers.items():
        before, after = (_of_server(server) | {"description": server.description} for server in (old, new))
        yield from (
            c._replace(line=new.line()) for c in _changes(f"The server {old.server}", before, after, wording=wording)
        )


@rule("detail-changed", HOLDER)
def detail_changed(pair: Pair[Any]) -> Iterator[Change]:
    """Anything else about a table or column: partitioning, lineage, a custom property, a rule that only warns."""
    return _of_pair(pair, wording=False)


@rule("contract-detail-changed", CONTRACT)
def contract_detail_changed(matching: Matching) -> Iterator[Change]:
    """Anything else about the contract: its owner, its roles, a custom property, a server's name."""
    return _of_whole(matching, wording=False)


@rule("wording-changed", HOLDER, bump=PATCH)
def wording_changed(pair: Pair[Any]) -> Iterator[Change]:
    """A description, example, tag or link of a table or column."""
    return _of_pair(pair, wording=True)


@rule("contract-wording-changed", CONTRACT, bump=PATCH)
def contract_wording_changed(matching: Matching) -> Iterator[Change]:
    """The contract's name, description, tags, links, support or people."""
    return _of_whole(matching, wording=True)
