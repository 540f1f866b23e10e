"""dbt's tests and constraints as rules. One that meshgov does not know stays a rule for dbt to run."""

import re
from typing import Any

from contracts.spec import findings
from contracts.spec.findings import Report
from contracts.spec.placed import Placed
from contracts.spec.repairs.columns import OPTIONS
from contracts.spec.spans import exact
from contracts.spec.spelling import near_miss, respelled
from meshgov.core import names
from meshgov.core.values import Json, as_dict, as_list, as_text, stated

_BUILT_IN = frozenset({"unique", "not_null", "accepted_values", "relationships"})
_ARGUMENTS = {"accepted_values": frozenset({"values"}), "relationships": frozenset({"to", "field"})}
_CONSTRAINTS = frozenset({"not_null", "unique", "primary_key", "foreign_key", "check", "custom"})
_SAME_AS = {
    "expect_column_values_to_not_be_null": "not_null",
    "expect_column_values_to_be_unique": "unique",
    "expect_column_values_to_be_in_set": "accepted_values",
    "expect_column_values_to_be_between": "accepted_range",
    "expect_compound_columns_to_be_unique": "unique_combination_of_columns",
}
# With one of these, a test no longer says `never`.
_CONDITIONS = ("where", "row_condition", "error_if", "fail_calc", "group_by")
_NOT_ARGUMENTS = (
    "config",
    "arguments",
    "name",
    "description",
    "severity",
    "tags",
    "store_failures",
    "quote",
    "enabled",
)


def add_test(test: Any, node: Placed, table: Placed, line: int, report: Report) -> None:
    name, given = _named(test)
    settings = given | as_dict(given.get("config"))
    arguments = {k: v for k, v in (given | as_dict(given.get("arguments"))).items() if k not in _NOT_ARGUMENTS}
    if settings.get("enabled") is False:
        return report.add(findings.NOT_CARRIED, line, f"The test {name} is disabled, so it promises nothing.")
    if name not in _BUILT_IN and (meant := near_miss(name, _BUILT_IN)):
        report.add(findings.MISSPELT, line, f"There is no test {name}. Did you mean {meant}?")
        name = meant
    columns = table.get("properties", ()) if node is table else ()
    node = next((column for column in columns if column.get("name") == arguments.get("column_name")), node)
    if node is not table:
        arguments.pop("column_name", None)
    if name in _ARGUMENTS:
        arguments = respelled(Placed(arguments, at=line), _ARGUMENTS[name], report)
    conditions = {key: settings[key] for key in _CONDITIONS if key in settings}
    short = _SAME_AS.get(name.rpartition(".")[2], name.rpartition(".")[2])
    warns = as_text(settings.get("severity")).lower() == "warn"
    rule = None if conditions else _library_rule(short, arguments, is_column=node is not table)
    if not (conditions or warns) and node is not table and _constrain(short, arguments, node, line):
        return None
    rule = rule or {"type": "custom", "engine": "dbt", "implementation": {name: arguments | conditions}}
    return node.add("quality", Placed(rule | stated({"severity": warns and "warning"}), at=line))


def _named(test: Any) -> tuple[str, Json]:
    if not isinstance(test, dict) or not test:
        return as_text(test), {}
    if "test_name" in test:
        return as_text(test["test_name"]), {key: value for key, value in test.items() if key != "test_name"}
    (name, given), *others = test.items()
    return name, as_dict(given) | dict(others)


def _library_rule(name: str, arguments: Json, *, is_column: bool) -> Json | None:
    values = arguments.get("values") or arguments.get("value_set")
    combination = arguments.get("combination_of_columns") or arguments.get("column_list")
    if is_column and name in ("unique", "not_null"):
        return {"metric": "duplicateValues" if name == "unique" else "nullValues", "mustBe": 0}
    if is_column and name == "accepted_values" and isinstance(values, list):
        return {"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}
    if not is_column and name == "unique_combination_of_columns" and isinstance(combination, list):
        return {"metric": "duplicateValues", "arguments": {"properties": combination}, "mustBe": 0}
    return None


def _constrain(name: str, arguments: Json, column: Placed, line: int) -> bool:
    values = arguments.get("values") or arguments.get("value_set")
    bounds = {
        end: arguments[key] for end, key in (("inimum", "min_value"), ("aximum", "max_value")) if key in arguments
    }
    is_number = column.get("logicalType", "number") in ("integer", "number") and OPTIONS not in column
    if name in ("unique", "not_null"):
        column["unique" if name == "unique" else "required"] = True
    elif name == "accepted_values" and isinstance(values, list) and "enum" not in column:
        column["enum"], column.lines["enum"] = [{"value": value} for value in values], line
    elif name == "relationships" and (target := _relation(arguments.get("to"))) and "field" in arguments:
        column.add("relationships", Placed({"to": names.join(target, _unquoted(arguments["field"]))}, at=line))
    elif name == "accepted_range" and is_number and bounds and None not in map(exact, bounds.values()):
        strict = arguments.get("inclusive") is False or arguments.get("strictly") is True
        column[OPTIONS] = Placed({("exclusiveM" if strict else "m") + end: at for end, at in bounds.items()}, at=line)
        column.setdefault("logicalType", "number")
    else:
        return False
    return True


def _relation(call: object) -> str:
    """orders, for `ref('orders')` or `source('shop', 'orders')`."""
    text = as_text(call)
    version = re.search(r"\bv(?:ersion)?\s*=\s*['\"]?(\w+)", text)
    quoted = re.findall(r"""['"]([^'"]+)['"]""", text[: version.start()] if version else text)
    return (quoted[-1] if quoted else text.strip().rpartition(".")[2]) + (f"_v{version[1]}" if version else "")


def _unquoted(name: object) -> str:
    """dbt writes these names into SQL as they are, so people quote them."""
    text = as_text(name)
    return text[1:-1].replace('""', '"') if re.fullmatch(r'".+"|`.+`', text) else text


def add_constraint(constraint: Json, node: Placed, table: Placed, line: int, report: Report) -> None:
    kind, columns = as_text(constraint.get("type")), list(map(_unquoted, as_list(constraint.get("columns"))))
    target, targets = _relation(constraint.get("to")), list(map(_unquoted, as_list(constraint.get("to_columns"))))
    if kind not in _CONSTRAINTS and (meant := near_miss(kind, _CONSTRAINTS)):
        report.add(findings.MISSPELT, line, f"There is no constraint {kind}. Did you mean {meant}?")
        kind = meant
    if node is not table and kind in ("not_null", "unique", "primary_key"):
        node[{"not_null": "required", "unique": "unique", "primary_key": "primaryKey"}[kind]] = True
    elif kind == "primary_key" and columns:
        node["primaryKey"], node.lines["primaryKey"] = columns, line
    elif kind == "unique" and columns:
        node.add(
            "quality", Placed({"metric": "duplicateValues", "arguments": {"properties": columns}, "mustBe": 0}, at=line)
        )
    elif kind == "foreign_key" and target and targets:
        origin = {"from": [names.join(as_text(table.get("name")), name) for name in columns]} if node is table else {}
        node.add("relationships", Placed(origin | {"to": [names.join(target, name) for name in targets]}, at=line))
    elif kind == "check" and (condition := as_text(constraint.get("expression"))):
        query = f"SELECT count(*) FROM {{object}} WHERE NOT ({condition})"
        node.add("quality", Placed({"type": "sql", "query": query, "mustBe": 0}, at=line))
    else:
        node.add(
            "quality",
            Placed({"type": "custom", "engine": "dbt", "implementation": {"constraint": constraint}}, at=line),
        )
