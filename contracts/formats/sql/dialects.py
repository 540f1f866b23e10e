"""Translates exported DDL from PostgreSQL, leaving out what the other platform would refuse."""

from sqlglot import exp
from sqlglot.errors import SqlglotError

from contracts.formats.sql.statements import checked_dialect, parsed
from contracts.spec.physical import OTHER, physical
from contracts.spec.sql_rules import POSTGRES, why_unparsed
from meshgov.core.errors import Invalid

_ENFORCING = ("duckdb", "mysql", "sqlite", "oracle", "tsql")
_WITH_KEYS = (*_ENFORCING, "snowflake", "redshift")
_INLINE_COMMENTS = ("mysql", "snowflake", "bigquery", "databricks", "spark", "hive", "trino", "clickhouse", "athena")
# What JSON, an array or a UUID is stored in, where the platform lacks the type.
_AS_TEXT = {"sqlite": "text", "tsql": "varchar(max)", "oracle": "clob", "hive": "text", "spark": "text"}
_WITHOUT_ARRAYS = ("mysql", "sqlite", "tsql", "oracle", "redshift")


def translated(statements: list[str], name: str, notes: list[str]) -> list[str]:
    if (dialect := checked_dialect(name)) == POSTGRES:
        return statements
    trees = [parsed(statement, 1, POSTGRES) for statement in statements]
    tables = {tree.this.this.sql(): tree for tree in trees if isinstance(tree, exp.Create) and tree.kind == "TABLE"}
    kept = [tree for tree in trees if _fit(tree, tables, dialect, notes)]
    try:
        return [tree.sql(dialect, pretty=True, identify=dialect not in ("snowflake", "oracle")) for tree in kept]
    except SqlglotError as error:
        raise Invalid(
            "unsupported-format", f"The DDL cannot be written for {dialect}: {why_unparsed(error)}."
        ) from None


def _fit(tree: exp.Expr, tables: dict[str, exp.Create], dialect: str, notes: list[str]) -> bool:
    """Changes a statement to suit the dialect, and says whether it is still needed."""
    if isinstance(tree, exp.Comment):
        if dialect in _INLINE_COMMENTS:
            _inline(tree, tables)
        elif dialect in ("sqlite", "tsql"):
            notes.append(f"Left out for {dialect}: comments.")
        return dialect not in (*_INLINE_COMMENTS, "sqlite", "tsql")
    if isinstance(tree, exp.Alter) and (dialect not in _WITH_KEYS or dialect in ("sqlite", "duckdb")):
        notes.append(f"Left out for {dialect}: foreign keys.")
        return False
    if not (isinstance(tree, exp.Create) and tree.kind == "TABLE"):
        return True
    for check in list(tree.find_all(exp.CheckColumnConstraint)):
        if dialect not in _ENFORCING or check.find(exp.RegexpLike, exp.ArraySize, exp.Anonymous):
            notes.append(
                f"Left out for {dialect}: {'checks with a pattern or size' if dialect in _ENFORCING else 'checks'}."
            )
            (check.parent or check).pop()
    keys = list(tree.find_all(exp.PrimaryKey, exp.UniqueColumnConstraint))
    keyed = {name.name for key in keys for name in key.find_all(exp.Identifier)}
    for key in keys if dialect not in _WITH_KEYS else ():
        notes.append(f"Left out for {dialect}: keys.")
        key.pop()
    for column in tree.find_all(exp.ColumnDef):
        if column.kind and column.kind.is_type("decimal") and physical(column.kind.sql()).size not in range(39):
            notes.append(f"For {dialect}, a number of more than 38 digits, or of no stated size, is a double.")
        _fit_type(column, dialect, is_key=column.name in keyed)
    return True


def _fit_type(column: exp.ColumnDef, dialect: str, *, is_key: bool) -> None:
    kind, spelling = column.kind, ""
    assert kind
    if kind.is_type("jsonb") or (kind.is_type("array") and dialect in _WITHOUT_ARRAYS):
        spelling = _AS_TEXT.get(dialect) or {"snowflake": "variant", "databricks": "variant", "redshift": "super"}.get(
            dialect, "json"
        )
    elif kind.is_type("decimal") and not kind.expressions:
        # Elsewhere, a bare decimal has no places.
        spelling = "double"
    elif kind.is_type("decimal") and int(kind.expressions[0].name) > 38:
        spelling = "double"
    elif physical(kind.sql(POSTGRES)).family == OTHER and not kind.is_type("interval"):
        spelling = "text"
    elif kind.is_type("uuid") and dialect not in ("duckdb", "trino", "clickhouse", "tsql"):
        spelling = "varchar(36)"
    elif kind.is_type("text") and (dialect == "oracle" or (is_key and dialect in ("mysql", "tsql"))):
        spelling = "varchar(255)" if is_key else "varchar(4000)"
    if spelling:
        column.set("kind", exp.DataType.build(spelling))


def _inline(comment: exp.Comment, tables: dict[str, exp.Create]) -> None:
    text, target = exp.Literal.string(comment.expression.name), comment.this
    if not isinstance(target, exp.Column):
        tables[target.sql()].set("properties", exp.Properties(expressions=[exp.SchemaCommentProperty(this=text)]))
        return
    table = tables[".".join(part.sql() for part in target.parts[:-1])]
    column = next(column for column in table.this.expressions if column.name == target.name)
    column.append("constraints", exp.ColumnConstraint(kind=exp.CommentColumnConstraint(this=text)))
