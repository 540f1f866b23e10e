"""Resolves the places where a contract names its own columns: keys, relationships and service levels."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from contracts.spec.domain import Domain
from contracts.spec.model import Column, Contract, Element, Located, ServiceLevel, Table
from contracts.spec.quality import Rule
from meshgov.core import names
from meshgov.core.values import Json, as_list


class ForeignKey(NamedTuple):
    table: Table
    # Paths. What cannot be resolved stays as it was written.
    columns: tuple[str, ...]
    targets: tuple[str, ...]
    data: Json


def is_external(reference: str) -> bool:
    return bool(re.search(r"\.ya?ml#", reference))


class References:
    def __init__(self, contract: Contract) -> None:
        self.contract = contract

    @cached_property
    def _by_ids(self) -> dict[str, Located]:
        """`schema/orders/properties/id`, where each step is an id or a name."""
        places: dict[Column, Located] = {found.field: found for found in self.contract.everything}
        result: dict[str, Located] = {}
        labels: list[Callable[[Element], str]] = [lambda node: node.name, lambda node: node.id or node.name]
        for label in labels:
            pending = [(f"schema/{label(table)}", table.properties) for table in self.contract.tables]
            while pending:
                above, columns = pending.pop()
                for column in columns:
                    result[path := f"{above}/properties/{label(column)}"] = places[column]
                    pending.append((path, column.fields))
        return result

    def column(self, reference: str, table: Table | None = None) -> Located | None:
        """A bare name is looked for in the given table, or else in the one table that has it."""
        if table and (found := self.contract.find(names.join(table.name, reference))):
            return found
        if found := self.contract.find(reference) or (
            self._by_ids.get(reference.lstrip("#/")) if "/" in reference else None
        ):
            return found
        if table:
            return self.contract.find(f"{names.join(table.name)}.{reference}")
        matches = self._by_bare_name.get(reference, [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _by_bare_name(self) -> dict[str, list[Located]]:
        result: dict[str, list[Located]] = {}
        for found in self.contract.everything:
            for name in {found.path[len(names.join(found.table.name)) + 1 :], names.join(*found.physical_steps)}:
                result.setdefault(name, []).append(found)
        return result

    def is_ambiguous(self, name: str) -> bool:
        return len(self._by_bare_name.get(name, ())) > 1

    def path(self, reference: str, table: Table | None = None) -> str:
        return found.path if (found := self.column(reference, table)) else reference

    def foreign_keys(self) -> Iterator[ForeignKey]:
        for table in self.contract.tables:
            for data in table.relationships:
                columns = tuple(self.path(reference, table) for reference in as_list(data["from"]))
                yield ForeignKey(table, columns, tuple(map(self.path, as_list(data["to"]))), data)
        for found in self.contract.everything:
            for holder in (found.field, *found.field.parts.values()):
                for data in holder.relationships:
                    for target in as_list(data["to"]):
                        yield ForeignKey(found.table, (found.path,), (self.path(target),), data)

    @cached_property
    def keys_by_table(self) -> dict[Table, list[ForeignKey]]:
        found: dict[Table, list[ForeignKey]] = {table: [] for table in self.contract.tables}
        for key in self.foreign_keys():
            found[key.table].append(key)
        return found

    def counted_by(self, rule: Rule, table: Table) -> list[str]:
        """The columns of a table's rule on duplicates."""
        return [self.path(name, table) for name in rule.arguments.get("properties", ())]

    def unique_sets(self, table: Table) -> list[tuple[str, ...]]:
        """The primary key first, then the other combinations of columns that no two rows share."""
        paths = {column: names.join(table.name, column.name) for column in table.properties}
        sets = [tuple(paths[column] for column in table.primary_key)]
        sets += [(paths[column],) for column in table.properties if is_unique(column)]
        sets += [tuple(self.counted_by(rule, table)) for rule in map(Rule, table.quality) if is_key(rule)]
        return list(dict.fromkeys(filter(None, sets)))

    def elements(self, level: ServiceLevel) -> list[str]:
        """The paths of the columns or tables that a service level is about."""
        written = names.split_list(level.element or self.contract.sla_default_element)
        return [names.join(t.name) if (t := self.contract.table(name)) else self.path(name) for name in written]


def is_unique(column: Column) -> bool:
    return column.unique or (bool(column.quality) and Domain(column).unique)


def is_key(rule: Rule) -> bool:
    return rule.metric == "duplicateValues" and bool(rule.arguments.get("properties")) and rule.allows_none
