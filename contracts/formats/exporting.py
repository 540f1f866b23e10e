"""Writes a contract in another format, and says what that format has no place for."""

import importlib
from collections.abc import Callable
from typing import NamedTuple

from contracts.spec.domain import Domain
from contracts.spec.model import Column, Contract, Element, Table
from contracts.spec.quality import Rule
from contracts.spec.references import is_key
from contracts.spec.spans import Span
from meshgov.core.errors import Invalid
from meshgov.core.words import did_you_mean, listed


class Target(NamedTuple):
    title: str
    # It has `write`, and `LEAVES_OUT`.
    module: str
    suffix: str
    media_type: str


TARGETS = {
    "odcs": Target("ODCS 3.2", "odcs", ".odcs.yaml", "application/yaml"),
    "jsonschema": Target("JSON Schema", "jsonschema.writer", ".schema.json", "application/schema+json"),
    "protobuf": Target("Protobuf", "protobuf.writer", ".proto", "text/plain"),
    "avro": Target("Avro", "avro.writer", ".avsc", "application/json"),
    "sql": Target("SQL", "sql.writer", ".sql", "application/sql"),
    "dbt": Target("dbt", "dbt.writer", ".dbt.yml", "application/yaml"),
    "pydantic": Target("Pydantic", "python", ".py", "text/x-python"),
    "markdown": Target("Markdown", "markdown", ".md", "text/markdown"),
}
# What a schema for messages has no place for.
BEYOND_A_SCHEMA = (
    "bounds",
    "lengths",
    "sizes",
    "patterns",
    "formats",
    "quality rules",
    "relationships",
    "unique combinations",
    "terms",
)
_OF_COLUMNS: dict[str, Callable[[Domain], object]] = {
    "bounds": lambda d: d.stated_range != Span() or d.stated_step,
    "lengths": lambda d: d.stated_length != Span(),
    "sizes": lambda d: d.count != Span() or d.distinct_items,
    "patterns": lambda d: d.patterns,
    "formats": lambda d: d.type == "string" and d.format and d.format != "uuid",
    "quality rules": lambda d: d.excluded or [rule for rule in d.rules if rule.engine != "jsonschema"],
}


class Exported(NamedTuple):
    text: str
    notes: list[str]


def export(contract: Contract, to: str, *, table: str = "", dialect: str = "") -> Exported:
    if to not in TARGETS:
        raise Invalid(
            "unsupported-format", f"meshgov writes {listed(TARGETS, most=9)}, not {to}.{did_you_mean(to, TARGETS)}"
        )
    tables, target = contract.tables, TARGETS[to]
    if table:
        if not (found := contract.table(table)):
            raise Invalid(
                "unknown-table",
                f"The contract has no table {table}. It has {listed(t.name for t in tables) or 'none'}.",
            )
        tables = [found]
    if to not in ("odcs", "markdown") and not any(one.properties for one in tables):
        raise Invalid(
            "nothing-to-export", f"The contract describes no column, so there is nothing to write as {target.title}."
        )
    module, notes = importlib.import_module(f"contracts.formats.{target.module}"), list[str]()
    text = module.write(contract, tables, dialect, notes)
    for what in module.LEAVES_OUT:
        if places := _holding(what, contract, tables):
            notes.append(f"Left out: {what} ({listed(places, most=4)}).")
    return Exported(text, list(dict.fromkeys(notes)))


def _holding(what: str, contract: Contract, tables: list[Table]) -> list[str]:
    if what == "terms":
        keys = ("servers", "slaProperties", "price", "roles", "support", "description")
        return [key for key in keys if contract.data.get(key)]
    found = (
        f"{table.name}.{e.name}" if e is not table and e.name else table.name
        for table in tables
        for e in table.walk()
        if _holds(e, what)
    )
    return list(dict.fromkeys(found))


def _holds(element: Element, what: str) -> bool:
    if what in ("relationships", "custom properties"):
        return bool(element.relationships if what == "relationships" else element.customs.keys() - _PLUMBING)
    if isinstance(element, Column):
        return bool(what in _OF_COLUMNS and _OF_COLUMNS[what](Domain(element)))
    rules = list(map(Rule, element.quality))
    return (
        any(map(is_key, rules))
        if what == "unique combinations"
        else what == "quality rules" and any(not is_key(rule) and rule.engine != "jsonschema" for rule in rules)
    )


_PLUMBING = {"unit", "pii", "renamedfrom", "anyof", "closed", "missingas", "avro", "protobuf", "sameas"}
