"""Spells a contract's SQL rule for a platform, with our own names for its tables."""

import re
from typing import TYPE_CHECKING

from sqlglot import exp
from sqlglot.errors import SqlglotError

from contracts.checks.fields import Field, Subject, folded
from contracts.checks.measures import Broken, Query, Unsupported
from contracts.spec import sql_rules
from contracts.spec.findings import UNSAFE_SQL
from contracts.spec.model import Table

if TYPE_CHECKING:
    from contracts.platforms.sql.source import SqlSource

_OWN_COLUMN = ("meshgov_property", "meshgov_field", "meshgov_column")
# Those that sqlglot does not know, and that read nothing but their arguments. Any other may be somebody's own.
_PLAIN = frozenset(
    """age cardinality char_length date_part datepart epoch isfinite jsonb_array_length jsonb_typeof json_array_length
    json_typeof json_valid json_type julianday len make_date make_interval make_timestamp now num_nonnulls num_nulls
    octet_length regexp_match regexp_matches scale strftime timezone to_timestamp today trunc typeof unixepoch
    date datetime list_contains list_sum list_unique array_position btrim every total""".split()  # noqa: SIM905
)


def spelled(query: Query, source: "SqlSource") -> str:
    """It selects at most two rows, which is enough to tell that there are too many."""
    contract = source.contract
    for kind, why in sql_rules.problems(query.rule, query.table, query.column or query.table, contract):
        raise (Broken if kind == UNSAFE_SQL else Unsupported)(why)
    (tree,) = sql_rules.parsed(query.rule, contract, source.server.type)
    if why := source.dialect.why_unsafe(tree):
        raise Broken(f"the query {why}")
    for function in tree.find_all(exp.Func):
        is_qualified = isinstance(function.parent, exp.Dot) and function.arg_key == "expression"
        if is_qualified or (isinstance(function, exp.Anonymous) and not _is_plain(function.name.lower(), source)):
            raise Broken(
                f"the query calls {function.name or function.sql_name()}, which is no function that meshgov knows"
            )
    tables = {id(node): table or query.table for node, table in sql_rules.own_tables(tree, contract)}
    if unread := next((table for table in tables.values() if table not in source.subjects), None):
        raise Unsupported(f"{unread.name} was not read")
    _name_columns(tree, query, [source.subjects[table] for table in tables.values()], source)
    _fill_texts(tree, query)
    _name_queries(tree, [node for node in tree.find_all(exp.Table) if id(node) not in tables])
    _name_subqueries(tree)
    for node in [node for node in tree.find_all(exp.Table) if id(node) in tables]:
        _name_table(node, tables[id(node)], query, source)
    try:
        text = source.dialect.written(tree)
    except SqlglotError as error:
        raise Broken(f"the query cannot be put in {source.dialect.title}'s SQL: {error}") from None
    return text if tree.args.get("limit") or not isinstance(tree, exp.Select) else f"{text} LIMIT 2"


def _is_plain(name: str, source: "SqlSource") -> bool:
    return name in _PLAIN or bool(name and re.fullmatch(source.dialect.plain_functions, name))


def _fill_texts(tree: exp.Expr, query: Query) -> None:
    """In a string, a placeholder stands for the bare name."""
    names = dict.fromkeys(sql_rules.OWN_TABLE, query.table.physical)
    names |= dict.fromkeys(_OWN_COLUMN, query.column.physical) if query.column else {}
    for text in (node for node in tree.find_all(exp.Literal) if node.is_string):
        text.set("this", re.sub("|".join(names), lambda found: names[found[0]], text.this))


def _name_queries(tree: exp.Expr, others: list[exp.Table]) -> None:
    """A WITH query gets a name that no table has, since platforms differ in which names they take for the same."""
    read = [node for node in others if isinstance(node.this, exp.Identifier)]
    ours = {name: f"meshgov_with_{at}" for at, name in enumerate(dict.fromkeys(node.name.lower() for node in read))}
    for node in read:
        name = ours[node.name.lower()]
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
        node.set("this", exp.to_identifier(name))
    for defined in tree.find_all(exp.CTE):
        if name := ours.get(defined.alias.lower(), ""):
            defined.args["alias"].set("this", exp.to_identifier(name))


def _name_subqueries(tree: exp.Expr) -> None:
    """PostgreSQL before 16 and MySQL insist on a name for each query in FROM."""
    for at, inner in enumerate(list(tree.find_all(exp.Subquery))):
        is_source = isinstance(inner.parent, exp.From | exp.Join) and inner.arg_key == "this"
        if is_source and not inner.alias and isinstance(inner.this, exp.Select | exp.SetOperation):
            inner.set("alias", exp.TableAlias(this=exp.to_identifier(f"meshgov_from_{at}")))


def _name_table(node: exp.Table, table: Table, query: Query, source: "SqlSource") -> None:
    alias = node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(_alias(node.name, query)))
    for key in ("db", "catalog"):
        node.set(key, None)
    node.set("this", exp.var(source.for_rules(table)))
    node.set("alias", alias)


def _alias(name: str, query: Query) -> str:
    """`{object}.id` and `orders.id` mean the same."""
    own = (*sql_rules.OWN_TABLE, query.table.name.lower(), query.table.physical.lower())
    return "meshgov_object" if name.lower() in own else name.lower()


def _name_columns(tree: exp.Expr, query: Query, subjects: list[Subject], source: "SqlSource") -> None:
    """By the names that the data has, whatever their letter case there."""
    aliases = {folded(node.alias) for node in tree.find_all(exp.Alias, exp.Table, exp.Subquery, exp.CTE)}
    own = source.subjects[query.table].fields.get(query.column) if query.column else None
    for node in list(tree.find_all(exp.Column)):
        if node.table and folded(node.table) not in aliases:
            node.set("table", exp.to_identifier(_alias(node.table, query)))
            if _is_placed(node, source):
                node.set("db", None)
                node.set("catalog", None)
        if node.name in _OWN_COLUMN and own:
            node.set("this", exp.var(_path(own, source)))
        elif folded(node.name) not in aliases:
            found = (subject.columns.get(folded(node.name)) for subject in subjects)
            if len(spellings := {source.column_in_rules(field) for field in found if field}) == 1:
                node.set("this", exp.var(spellings.pop()))


def _is_placed(column: exp.Column, source: "SqlSource") -> bool:
    """Whether it is `schema.table.column`, and not a nested field."""
    above = {source.server.locate(table)[0].lower() for table in source.contract.tables}
    return bool(column.db) and column.db.lower() in {*above, "meshgov_schema"}


def _path(field: Field, source: "SqlSource") -> str:
    if field.parent:
        raise Unsupported("{property} cannot stand for a nested field. Write its path out")
    return source.column_in_rules(field)
