"""A CHECK as constraints on columns where it says no more than those can, else as a SQL rule."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from contracts.spec.placed import Placed
from contracts.spec.repairs.columns import OPTIONS
from contracts.spec.repairs.mending import number
from meshgov.core.values import Json

_BOUNDS = {exp.GTE: "minimum", exp.GT: "exclusiveMinimum", exp.LTE: "maximum", exp.LT: "exclusiveMaximum"}
_MIRRORED = {exp.GTE: exp.LTE, exp.GT: exp.LT, exp.LTE: exp.GTE, exp.LT: exp.GT}
_LENGTHS = {exp.GTE: {"minLength": 0}, exp.GT: {"minLength": 1}, exp.LTE: {"maxLength": 0}, exp.LT: {"maxLength": -1}}
_LENGTHS |= {exp.EQ: {"minLength": 0, "maxLength": 0}}


def add_check(
    condition: exp.Expr, table: Placed, find: Callable[[str], Placed | None], line: int, dialect: str
) -> None:
    condition = condition.unnest()
    for part in condition.flatten() if isinstance(condition, exp.And) else [condition]:
        if isinstance(part, exp.And):
            add_check(part, table, find, line, dialect)
            continue
        named = {column.name for column in part.find_all(exp.Column)}
        column = find(named.pop()) if len(named) == 1 else None
        if column is None or not _constrain(column, part, line):
            query = f"SELECT count(*) FROM {{object}} WHERE NOT ({part.sql(dialect, comments=False)})"
            (column or table).add("quality", Placed({"type": "sql", "query": query, "mustBe": 0}, at=line))


def _bare(node: Any) -> Any:
    """Without the brackets and casts that PostgreSQL adds when it prints a condition."""
    while isinstance(node, exp.Paren | exp.Cast):
        node = node.this
    return node


def _is_column(node: Any) -> bool:
    casts = [cast.to for cast in node.find_all(exp.Cast)] if isinstance(node, exp.Expr) else []
    return isinstance(_bare(node), exp.Column) and all(
        kind.is_type("text", "decimal", "double") and not kind.expressions for kind in casts
    )


def _literal(node: Any) -> Any:
    node = _bare(node)
    if isinstance(node, exp.Neg) and isinstance(inner := _literal(node.this), int | float):
        return -inner
    if isinstance(node, exp.Boolean):
        return node.this
    return None if not isinstance(node, exp.Literal) else node.this if node.is_string else number(node.this)


def _constrain(column: Placed, part: exp.Expr, line: int) -> bool:
    test = part.this.unnest() if isinstance(part, exp.Not) else part
    if isinstance(test, exp.Is) and _is_column(test.this) and isinstance(test.expression, exp.Null):
        if (test is not part) == bool(test.args.get("negate")):
            return False
        column["required"] = True
        return True
    if (values := _allowed(part)) and None not in values and "enum" not in column:
        column["enum"] = [{"value": value} for value in values]
        return True
    options = _options(part, column.get("logicalType", ""))
    if not options or None in options.values() or options.keys() & column.get(OPTIONS, {}).keys():
        return False
    column.inner(OPTIONS).update(options)
    column[OPTIONS].lines |= dict.fromkeys(options, line)
    return True


def _allowed(part: exp.Expr) -> list[Any]:
    if isinstance(part, exp.In) and _is_column(part.this):
        return [_literal(value) for value in part.expressions]
    if isinstance(part, exp.EQ) and _is_column(part.this):
        array = _bare(part.expression.this) if isinstance(part.expression, exp.Any) else None
        return [_literal(value) for value in (array.expressions if isinstance(array, exp.Array) else [part.expression])]
    return []


def _options(part: exp.Expr, logical: str) -> Json:
    if isinstance(part, exp.Between):
        ends = [
            kind(this=part.this.copy(), expression=part.args[end].copy())
            for kind, end in ((exp.GTE, "low"), (exp.LTE, "high"))
        ]
        low, high = (_options(end, logical) for end in ends)
        return low | high if low and high and not part.args.get("symmetric") else {}
    if not isinstance(part, exp.Binary):
        return {}
    kind, subject, value = type(part), part.this, _literal(part.expression)
    if value is None and kind in _MIRRORED:
        kind, subject, value = _MIRRORED[kind], part.expression, _literal(part.this)
    inner = _bare(subject)
    if _is_column(subject) and kind in _BOUNDS and logical in ("integer", "number", "date", "timestamp", "time"):
        return {_BOUNDS[kind]: number(value) if logical in ("integer", "number") else value}
    if logical == "string" and kind is exp.RegexpLike and _is_column(subject) and isinstance(value, str):
        # POSIX classes and PostgreSQL's own escapes mean something else in ECMA-262.
        return {} if any(odd in value for odd in ("[:", "(?i", *(f"\\{c}" for c in "mMyYAZb"))) else {"pattern": value}
    if logical == "string" and isinstance(inner, exp.Length) and _is_column(inner.this) and isinstance(value, int):
        return {key: max(value + shift, 0) for key, shift in _LENGTHS.get(kind, {}).items()}
    if (
        kind is exp.EQ
        and value == 0
        and isinstance(inner, exp.Mod)
        and _is_column(inner.this)
        and logical in ("integer", "number")
    ):
        return {"multipleOf": number(_literal(inner.expression)) or None}
    return {}
