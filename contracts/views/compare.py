"""Any two versions, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from contracts import queries
from contracts.changes import guide
from contracts.changes.adapting import migration_guide
from contracts.changes.catalogue import CONSUMERS
from contracts.changes.comparison import Comparison
from contracts.formats.markdown import constraints, type_in_words
from contracts.spec.model import Column, Contract, Table, owner_of
from contracts.spec.quality import Rule
from contracts.spec.versions import Version as Number
from contracts.views.downloads import attachment
from meshgov.core import names
from meshgov.core.values import as_text
from meshgov.core.words import spaced

# In a longer table, only the rows that changed are shown.
MAX_UNCHANGED = 40
MAX_ROWS = 500
Facts = list[str]


@dataclass(frozen=True)
class Row:
    """One thing in both versions. The first fact is its name; a side without facts lacks it."""

    old: Facts
    new: Facts

    @property
    def is_changed(self) -> bool:
        return self.old != self.new

    @property
    def cells(self) -> list[list[tuple[str, bool]]]:
        return [
            [(fact, fact not in other) for fact in own] for own, other in ((self.old, self.new), (self.new, self.old))
        ]


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[Row]
    left_out: int


def _section(title: str, rows: list[Row]) -> Section:
    shown = (rows if len(rows) <= MAX_UNCHANGED else [row for row in rows if row.is_changed])[:MAX_ROWS]
    return Section(title, shown, len(rows) - len(shown))


def _column(path: str, column: Column) -> Facts:
    stored = f"stored as {column.physical}" if column.physical != column.name else ""
    targets = (f"refers to {as_text(relationship['to'])}" for relationship in column.relationships)
    facts = [
        type_in_words(column),
        stored,
        *constraints(column),
        *targets,
        column.classification,
        "personal" * column.is_personal,
    ]
    return [".".join(names.split(path)[1:]), *filter(None, [*facts, column.description])]


def _table(table: Table | None) -> Facts:
    if table is None:
        return []
    stored = f"stored as {table.physical}" if table.physical != table.name else ""
    return [
        f"Table {table.name}",
        *filter(
            None, [stored, "deprecated" * table.deprecated, *map(str, map(Rule, table.quality)), table.description]
        ),
    ]


def _terms(contract: Contract) -> dict[str, Facts]:
    price = contract.price
    terms = {"Status": [contract.status], "Owner": [owner_of(contract.data)], "Notice": [contract.notice_period]}
    terms |= {
        "Price": []
        if price.price_amount is None
        else [f"{price.price_amount} {price.price_currency} {price.price_unit}"]
    }
    terms |= {key.capitalize(): [getattr(contract.description, key)] for key in ("purpose", "usage", "limitations")}
    for level in contract.sla_properties:
        terms.setdefault(spaced(level.property), []).append(
            " ".join(filter(None, [level.amount(), level.element and f"of {level.element}"]))
        )
    terms |= {
        f"Server {s.server}": [s.type, *(f"{k} {as_text(v)}" for k, v in s.settings.items())] for s in contract.servers
    }
    terms |= {f"Role {role.role}": [role.access or "no stated access"] for role in contract.roles}
    return {name: [name, *facts] for name, facts in terms.items() if any(facts)}


def side_by_side(comparison: Comparison) -> list[Section]:
    old, new = _terms(comparison.old), _terms(comparison.new)
    return [*_tables(comparison), _section("Terms", [Row(old.get(name, []), new.get(name, [])) for name in old | new])]


def _tables(comparison: Comparison) -> Iterator[Section]:
    matching, old, new = comparison.matching, comparison.old, comparison.new
    pairs: list[tuple[Table | None, Table | None]] = [(pair.old, pair.new) for pair in matching.tables]
    pairs += [(table, None) for table in matching.removed_tables]
    pairs += [(None, table) for table in matching.added_tables]
    rows: dict[Table | None, list[Row]] = {}
    for found in old.everything:
        after = new.by_path.get(matching.new_paths.get(found.path, ""))
        rows.setdefault(found.table, []).append(
            Row(_column(found.path, found.field), _column(after.path, after.field) if after else [])
        )
    for found in (found for found in new.everything if found.path not in matching.old_paths):
        rows.setdefault(found.table, []).append(Row([], _column(found.path, found.field)))
    for before, after_table in pairs:
        head = Row(_table(before), _table(after_table))
        yield _section((head.old or head.new)[0], [head, *rows.get(before, []), *rows.get(after_table, [])])


def compare(request: HttpRequest, id: str) -> HttpResponse:
    contract = queries.contract(id)
    numbers = sorted(contract.versions.values_list("number", flat=True), key=Number.parse)
    new = queries.version(contract, request.GET.get("to") or contract.version.number)
    published = set(contract.versions.exclude(status="draft").values_list("number", flat=True))
    before = next((n for n in reversed(numbers[: numbers.index(new.number)]) if n in published), numbers[0])
    old = queries.version(
        contract, request.GET.get("from") or (before if new.status != "draft" else contract.version.number)
    )
    comparison = Comparison(old.spec, new.spec)
    if request.GET.get("guide"):
        return attachment(
            migration_guide(comparison, CONSUMERS, None), f"{id} migration", new.number, ".md", "text/markdown"
        )
    result = comparison.heading() | comparison.diff().dump()
    context = {"contract": contract, "old": old.number, "new": new.number, "numbers": numbers[::-1]}
    context |= {"summary": guide.summary(result), "answer": result, "changes": result["findings"][:MAX_ROWS]}
    return render(request, "registry/compare.html", context | {"sides": side_by_side(comparison)})
