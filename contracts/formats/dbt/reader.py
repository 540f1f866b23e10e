"""dbt's property files. A manifest is first turned into one."""

from collections import Counter
from typing import Any

from contracts.formats import annotations
from contracts.formats.dbt import manifest
from contracts.formats.dbt.tests import add_constraint, add_test
from contracts.formats.source import Source, typed
from contracts.spec import findings
from contracts.spec.placed import Placed, copy_of, line_of
from contracts.spec.spelling import respelled
from meshgov.core import names
from meshgov.core.values import Json, as_dict, as_list, as_text

# How an export keeps a brace from being read as Jinja.
ESCAPED_BRACE = "{{ '{' }}"
_KINDS = ("models", "seeds", "snapshots")
_SHARED = {"name", "description", "tests", "data_tests", "constraints", "meta", "config", "tags"}
_COLUMN = frozenset(_SHARED | {"data_type", "type", "quote"})
_MODEL = frozenset(_SHARED | {"columns", "identifier", "versions", "latest_version", "deprecation_date", "access"})


def read(source: Source, value: Any) -> Placed:
    source.report.dangling = findings.ELSEWHERE
    value = _unescaped(value) if "{{ '" in source.text else value
    document = as_dict(value) or {"models": value}
    document = manifest.as_properties(document) if "nodes" in document else copy_of(document)
    models = [model for kind in _KINDS for model in as_list(document.pop(kind, None))]
    for origin in map(as_dict, as_list(document.pop("sources", None))):
        for table in map(as_dict, as_list(origin.get("tables"))):
            place = {"schema": origin.get("schema") or origin.get("name"), "database": origin.get("database")}
            shared = {
                key: value for key, value in origin.items() if key not in ("name", "tables", "config", "description")
            }
            config = shared | as_dict(origin.get("config")) | place | as_dict(table.get("config"))
            models.append(Placed(table | {"source": origin.get("name"), "config": config}, at=table))
    document.pop("version", None)
    for key in document:
        source.report.add(findings.NOT_CARRIED, line_of(document, key), f"{key} describes no table, and is not read.")
    entries, tables = _entries(models, "models", source), []
    uses = Counter(as_text(model.get("name")) for model in entries)
    for model in entries:
        name = as_text(model.get("name"))
        if as_dict(model.get("config")).get("enabled") is False:
            source.report.add(findings.NOT_CARRIED, line_of(model), f"{name} is disabled, so there is no such table.")
            continue
        if uses[name] > 1 and "source" in model:
            # A model is often named after the source table that it cleans.
            model = Placed({"identifier": name} | model | {"name": f"{as_text(model['source'])}_{name}"}, at=model)
        tables += _versions(model, source)
    contract = Placed({"schema": tables}, at=line_of(value))
    contract.add("slaProperties", *filter(None, map(_freshness, tables)))
    return contract


def _freshness(table: Placed) -> Placed | None:
    """A source's `error_after`, as a service level. A table's own settings come last, and so count."""
    said = {
        as_text(as_dict(item).get("property")): as_dict(item).get("value")
        for item in as_list(table.get("customProperties"))
    }
    limit, column = as_dict(as_dict(said.get("freshness")).get("error_after")), as_text(said.get("loaded_at_field"))
    if limit.get("count") is None:
        return None
    level = Placed({"property": "freshness", "value": limit["count"], "unit": limit.get("period")}, at=table.line)
    is_listed = any(entry.get("name") == column for entry in table["properties"])
    level["element"] = names.join(as_text(table.get("name")), *[column] * is_listed)
    return level


def _unescaped(value: Any) -> Any:
    if isinstance(value, dict):
        return Placed({key: _unescaped(item) for key, item in value.items()}, at=value)
    if isinstance(value, list):
        return list(map(_unescaped, value))
    return value.replace(ESCAPED_BRACE, "{") if isinstance(value, str) else value


def _entries(given: Any, what: str, source: Source) -> list[Json]:
    if isinstance(given, dict):
        return [Placed({"name": name} | as_dict(entry), at=line_of(given, name)) for name, entry in given.items()]
    entries = [{"name": entry} if isinstance(entry, str) else entry for entry in as_list(given)]
    if not all(isinstance(entry, dict) for entry in entries):
        source.report.add(findings.WRONG_VALUE, 1, f"Each entry of {what} must be a mapping.", loses_columns=True)
    return [entry for entry in entries if isinstance(entry, dict)]


def _versions(given: Json, source: Source) -> list[Placed]:
    """Each version of a model is a relation of its own."""
    model = respelled(given, _MODEL, source.report, ("source",))
    base, tables = _entries(model.get("columns"), "columns", source), []
    for version in map(as_dict, as_list(model.pop("versions", None))):
        entries = _entries(version.get("columns"), "columns", source)
        own = [entry for entry in entries if "name" in entry]
        choice = next((entry for entry in entries if "name" not in entry), {})
        include, replaced = choice.get("include", "all"), [*as_list(choice.get("exclude")), *(c["name"] for c in own)]
        kept = [
            c
            for c in base
            if (include in ("all", "*") or c.get("name") in as_list(include)) and c.get("name") not in replaced
        ]
        name = f"{as_text(model.get('name'))}_v{as_text(version.get('v'))}"
        tables.append(_table(Placed(model | version | {"name": name, "columns": kept + own}, at=version), source))
    return tables or [_table(model, source)]


def _table(model: Placed, source: Source) -> Placed:
    table = Placed(at=model.line)
    table.take(model, "name")
    config = model["config"] = copy_of(as_dict(model.get("config")))
    table.take_all(config, {"alias": "physicalName", "materialized": "physicalType"})
    table.take(model, "identifier", "physicalName")
    if above := [as_text(config.pop(key)) for key in ("database", "schema") if key in config]:
        table["physicalName"] = names.join(*above, as_text(table.get("physicalName") or table.get("name")))
    if "deprecation_date" in model:
        table["deprecated"] = True
    table["properties"] = [
        _column(column, table, source) for column in _entries(model.pop("columns", None), "columns", source)
    ]
    _shared(table, model, table, source)
    return table


def _column(given: Json, table: Placed, source: Source) -> Placed:
    entry, column = respelled(given, _COLUMN, source.report), Placed(at=line_of(given))
    column.take(entry, "name")
    column.update(typed(as_text(entry.pop("data_type", None) or entry.pop("type", None))))
    entry.pop("quote", None)
    _shared(column, entry, table, source)
    return column


def _shared(node: Placed, entry: Placed, table: Placed, source: Source) -> None:
    config = copy_of(as_dict(entry.pop("config", None)))
    if description := as_text(entry.pop("description", None)):
        node["description"] = description
    node.add("tags", *as_list(entry.pop("tags", None)), *as_list(config.pop("tags", None)))
    for key in ("tests", "data_tests"):
        for test in as_list(entry.pop(key, None)):
            add_test(test, node, table, line_of(test) or line_of(entry, key), source.report)
    for constraint in as_list(entry.pop("constraints", None)):
        add_constraint(
            as_dict(constraint), node, table, line_of(constraint) or line_of(entry, "constraints"), source.report
        )
    meta = copy_of(as_dict(entry.pop("meta", None)) | as_dict(config.pop("meta", None)))
    note = meta.pop("meshgov", None)
    meta.take(meta, "contains_pii", "pii")
    node.take_all(meta, {} if node is table else {"classification": ""})
    node.add("customProperties", *entry.pop("customProperties", ()))
    for rest in (meta, config, entry):
        node.keep_all(rest, *rest)
    annotations.apply(node, note)
