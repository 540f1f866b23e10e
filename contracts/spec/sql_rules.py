"""A contract's SQL earns no trust: it must be one SELECT, on the contract's own tables."""

import logging
import re
from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from contracts.spec import findings
from contracts.spec.model import NOWHERE, Contract, Element, Table
from contracts.spec.quality import PLACEHOLDER, Rule
from meshgov.core import names
from meshgov.core.values import as_text

MAX_QUERY = 20_000
_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "postgresql": "postgres", "mariadb": "mysql"}
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Create, exp.Drop, exp.Command, exp.Into, exp.Lock)
# Functions that reach files, other servers, other tables or the session.
_REACHING = re.compile(
    r"pg_(?!typeof$|input_is_valid$|column_size$)|lo_|dblink|read_|system\$|xp_|openrowset|load_|.*_scan$|.*_to_xml|.*sleep|set_config|current_setting|"
    r"(next|set)_?val|getenv|glob$|query(_table)?$|benchmark$|identifier$|external_query|sniff_csv"
)

_MAKES_ROWS = re.compile(
    r"(generate_series|unnest|explode|jsonb?_(each|array_elements|object_keys)(_text)?|\w+_to_table)\(", re.I
)
POSTGRES = "postgres"
OWN_TABLE = ("meshgov_object", "meshgov_model", "meshgov_table")

# It logs each statement that it only half understands. We say so ourselves, with the line.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)


def dialect_named(name: str) -> str | None:
    name = _DIALECTS.get(name.strip().lower(), name.strip().lower())
    return name if name and name in {dialect.value for dialect in sqlglot.Dialects} else None


def why_unparsed(error: Exception) -> str:
    if isinstance(error, ParseError) and error.errors:
        first = error.errors[0]
        description = re.sub(r" for <class.*|,? (but )?got <Token.*", "", str(first["description"]), flags=re.DOTALL)
        return f"{description.rstrip('.')}, at {first['highlight']}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else "a quote or comment is not closed"


def problems(rule: Rule, table: Table, holder: Element, contract: Contract) -> Iterator[tuple[findings.Rule, str]]:
    if len(rule.query) > MAX_QUERY:
        yield findings.UNSAFE_SQL, f"A SQL rule may have at most {MAX_QUERY:,} characters."
        return
    try:
        statements = parsed(rule, contract)
    except (SqlglotError, RecursionError) as error:
        yield findings.UNSAFE_SQL, f"The SQL rule cannot be parsed: {why_unparsed(error)}."
        return
    if len(statements) != 1 or not isinstance(query := statements[0], exp.Query) or query.find(*_WRITES):
        yield findings.UNSAFE_SQL, "A SQL rule must be one SELECT, which changes nothing."
        return
    if unknown := re.search(r"\{\w+\}", re.sub("'[^']*'", "", PLACEHOLDER.sub("", rule.query))):
        yield findings.MISSPELT, f"There is no placeholder {unknown[0]}. Write {{object}} or {{property}}."
    if holder is table and re.search(r"\{(property|field|column)\}", rule.query):
        yield findings.DANGLING, "The SQL rule names its column, but belongs to a table."
    for name in _foreign_tables(query, contract):
        yield findings.UNSAFE_SQL, f"The SQL rule reads {name}, which is no table of this contract."
    for function in query.find_all(exp.Func):
        name = (function.name if isinstance(function, exp.Anonymous) else function.sql_name()).lower()
        if _REACHING.match(name):
            yield findings.UNSAFE_SQL, f"The SQL rule calls {name}, which reaches beyond the contract's tables."


def parsed(rule: Rule, contract: Contract, platform: str = "") -> list[exp.Expr]:
    text = PLACEHOLDER.sub(lambda name: f"meshgov_{name[1]}", rule.query)
    given = (
        as_text(rule.custom("dialect")),
        platform,
        *(server.type for server in contract.servers),
        "postgres",
        "duckdb",
        "spark",
    )
    failures = []
    for dialect in dict.fromkeys(filter(None, map(dialect_named, given))):
        try:
            return [found for found in sqlglot.parse(text, dialect) if found and not isinstance(found, exp.Semicolon)]
        except SqlglotError as error:
            failures.append(error)
    raise failures[0]


def _sources(query: exp.Expr, contract: Contract) -> Iterator[tuple[exp.Table, Table | None, bool]]:
    """Each table that the query reads, the contract's table of that name, and whether it may be read."""
    own: dict[tuple[str, ...], Table | None] = {}
    for table in contract.tables:
        for server in (NOWHERE, *contract.servers):
            schema, name = (step.lower() for step in server.locate(table))
            above = [as_text(server.settings.get(key)).lower() for key in ("project", "catalog", "database", "dataset")]
            steps = (*filter(None, (*above, schema)), name)
            own |= {steps[start:]: table for start in range(len(steps))}
    own |= {(table.name.lower(),): table for table in contract.tables}
    own |= {tuple(step.lower() for step in names.split(table.physical)): table for table in contract.tables}
    own |= {(name,): None for name in OWN_TABLE}
    try:
        # By scope, since a name is a WITH query only where that one is visible.
        defined = {
            id(t)
            for scope in traverse_scope(query)
            for t in scope.tables
            if not t.db and t.name.lower() in map(str.lower, scope.cte_sources)
        }
    except SqlglotError:
        defined = set()
    for source in query.find_all(exp.Table):
        steps = tuple(part.name.lower() for part in source.parts if part.name != "meshgov_schema")
        makes_rows = isinstance(source.this, exp.Func) and _MAKES_ROWS.match(source.this.sql(POSTGRES))
        if id(source) not in defined and not makes_rows:
            yield source, own.get(steps), steps in own and not isinstance(source.this, exp.Func)


def own_tables(query: exp.Expr, contract: Contract) -> list[tuple[exp.Table, Table | None]]:
    """None stands for the table that has the rule."""
    return [(source, table) for source, table, is_own in _sources(query, contract) if is_own]


def _foreign_tables(query: exp.Query, contract: Contract) -> Iterator[str]:
    for source, _, is_own in _sources(query, contract):
        if not is_own:
            yield ".".join(part.name for part in source.parts) if source.name else (source.this or source).sql()
