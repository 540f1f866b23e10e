"""SQL DDL. The statements are applied in order, so a dump or a run of migrations gives the tables that it leaves."""

import re
from collections import Counter

from sqlglot import exp

from contracts.formats import annotations
from contracts.formats.source import Source
from contracts.formats.sql.salvage import salvaged
from contracts.formats.sql.statements import Statement, checked_dialect, is_understood, parsed, statements
from contracts.formats.sql.table import KEYS, Draft, Types
from contracts.spec import findings
from contracts.spec.model import MAX_COLUMNS
from contracts.spec.placed import Placed
from contracts.spec.spelling import near_miss
from meshgov.core import names
from meshgov.core.errors import Invalid
from meshgov.core.words import counted

MAX_TOKENS = 200_000
_READ = re.compile(
    r"CREATE (OR REPLACE )?((GLOBAL|LOCAL|TEMP\w*|UNLOGGED|EXTERNAL|TRANSIENT|FOREIGN|MATERIALIZED|SECURE|DYNAMIC) )*"
    r"(TABLE|VIEW) |CREATE UNIQUE |ALTER TABLE |DROP (TABLE|VIEW) |COMMENT ON (TABLE|VIEW|COLUMN) "
)
# They change who owns a table, or how it is stored, and nothing that a reader sees.
_HARMLESS = re.compile(
    r"ALTER TABLE .* (OWNER TO|ROW LEVEL SECURITY|REPLICA IDENTITY|CLUSTER ON|(AT|DE)TACH PARTITION|SET STATISTICS"
    r"|SET STORAGE|ADD GENERATED|(EN|DIS)ABLE TRIGGER|VALIDATE CONSTRAINT)\b"
)
_CREATE, _TABLE = frozenset({"CREATE"}), frozenset({"TABLE"})
_NAME = r'((?:"(?:[^"]|"")+"|[\w$]+|\.)+)'
_USER_TYPE = re.compile(rf"CREATE\s+(DOMAIN|TYPE)\s+{_NAME}\s*(?:AS\b)?\s*(.*)", re.IGNORECASE | re.DOTALL)
_NEW_VALUE = re.compile(rf"ALTER\s+TYPE\s+{_NAME}\s+ADD\s+VALUE\s+(?:IF\s+NOT\s+EXISTS\s+)?'((?:[^']|'')*)'", re.I)


def read(source: Source, value: object) -> Placed:
    source.report.dangling = findings.ELSEWHERE
    script = _Script(source, checked_dialect(source.dialect))
    skipped: dict[str, list[int]] = {}
    every = list(statements(source.text, script.dialect))
    # Parsing is slow, so what is far too large is told by its commas first.
    commas = sum(token.text == "," for one in every if one.words.startswith("CREATE TABLE") for token in one.tokens)
    script.types.count(commas if commas > 3 * MAX_COLUMNS else 0)
    for statement in every:
        if not script.apply(statement):
            verb, noun, *_ = [*statement.words.split(), "", ""]
            skipped.setdefault(f"{verb} {noun}" if verb in ("CREATE", "ALTER") else verb, []).append(statement.line)
            if (verb, noun) != ("CREATE", "TABLE") and near_miss(verb, _CREATE) and near_miss(noun, _TABLE):
                why = f"There is no {verb} {noun}. Did you mean CREATE TABLE?"
                source.report.add(findings.MISSPELT, statement.line, why, loses_columns=True)
    for words, lines in skipped.items():
        if words not in ("SET", "BEGIN", "COMMIT", "CREATE SCHEMA", "CREATE INDEX", "USE"):
            why = f"{words[:60]} describes no table, and is not read ({counted(len(lines), 'statement')})."
            source.report.add(findings.NOT_CARRIED, lines[0], why)
    return Placed({"schema": script.finished()}, at=1)


class _Script:
    def __init__(self, source: Source, dialect: str) -> None:
        self.report, self.dialect, self.types = source.report, dialect, Types(dialect)
        self.tables: list[Draft] = []
        self._by_name: dict[str, list[Draft]] = {}

    def apply(self, statement: Statement) -> bool:
        words, line = statement.words, statement.line
        if found := _USER_TYPE.match(statement.text):
            return self.types.declare(found[1].upper(), found[2], found[3], line, self.report)
        if found := _NEW_VALUE.match(statement.text):
            return self.types.add_value(found[1], found[2].replace("''", "'"), line)
        if not _READ.match(words) or _HARMLESS.match(words) or re.match("CREATE .*TABLE [^(]* PARTITION OF ", words):
            return False
        tree = self._parsed(statement)
        if isinstance(tree, exp.Create) and tree.kind in ("TABLE", "VIEW"):
            self.create(tree, line)
        elif not self.change(tree, line):
            why = f"meshgov cannot follow {' '.join(statement.text.split())[:100]}. Is the --dialect right?"
            self.report.add(findings.UNREADABLE, line, why, loses_columns=True)
        return True

    def _parsed(self, statement: Statement) -> exp.Expr:
        if len(statement.tokens) > MAX_TOKENS:
            raise Invalid("too-large", f"Line {statement.line}: a statement may have at most {MAX_TOKENS:,} tokens.")
        try:
            tree = parsed(statement.text, statement.line, self.dialect)
            if not (isinstance(tree, exp.Command) or tree.find(exp.ExcludeColumnConstraint)):
                return tree
        except Invalid:
            pass
        text, options = salvaged(statement, self.dialect)
        if not is_understood(text, self.dialect):
            return parsed(statement.text, statement.line, self.dialect)
        if options:
            self.report.add(
                findings.NOT_CARRIED, statement.line, f"The table's options are not read: {' '.join(options.split())}"
            )
        return parsed(text, statement.line, self.dialect)

    def find(self, name: exp.Expr) -> Draft | None:
        schema = name.text("db")
        alike = self._by_name.get(name.name.lower(), [])
        fitting = [table for table in alike if not (schema and table.schema) or table.schema.lower() == schema.lower()]
        return min(fitting, key=lambda table: (table.name != name.name, table.schema != schema), default=None)

    def create(self, tree: exp.Create, line: int) -> None:
        name = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
        if (earlier := self.find(name)) and (earlier.schema, earlier.name) == (name.db, name.name):
            if tree.args.get("exists"):
                return
            if tree.args.get("replace"):
                self._drop(earlier)
        table = Draft(name.db, name.name, line, self.types, self.report)
        table.node["physicalType"] = (tree.kind or "").lower()
        for parent in (
            p for prop in tree.find_all(exp.LikeProperty, exp.InheritsProperty) for p in prop.find_all(exp.Table)
        ):
            if known := self.find(parent):
                table.inherit(known, _inherited_kinds(parent))
            else:
                self.report.add(
                    findings.UNRESOLVED,
                    line,
                    f"{name.name} takes its columns from {parent.name}, which is not in this file.",
                    loses_columns=True,
                )
        definitions = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
        partitions = [d for p in tree.find_all(exp.PartitionedByProperty) for d in p.find_all(exp.ColumnDef) if d.kind]
        if not definitions and isinstance(tree.expression, exp.Query):
            definitions = [exp.to_identifier(column) for column in tree.expression.named_selects if column != "*"]
            if tree.expression.is_star:
                self.report.add(
                    findings.UNRESOLVED,
                    line,
                    f"{name.name} selects *, so its columns are unknown. Name them.",
                    loses_columns=True,
                )
        table.define([*definitions, *partitions], line)
        for option in getattr(tree.args.get("properties"), "expressions", ()):
            if isinstance(option, exp.SchemaCommentProperty) or option.name.lower() == "description":
                annotations.describe(table.node, (option.args.get("value") or option).name)
            elif not isinstance(option, exp.LikeProperty | exp.InheritsProperty):
                table.node.keep("sql", option.sql(self.dialect, comments=False))
        self._add(table)

    def _add(self, table: Draft) -> None:
        self.tables.append(table)
        self._by_name.setdefault(table.name.lower(), []).append(table)

    def _drop(self, table: Draft) -> None:
        self.tables.remove(table)
        self._by_name[table.name.lower()].remove(table)

    def change(self, tree: exp.Expr, line: int) -> bool:
        if isinstance(tree, exp.Drop):
            for table in filter(None, map(self.find, list(tree.find_all(exp.Table)))):
                self._drop(table)
            return True
        is_on_column = isinstance(tree, exp.Comment) and isinstance(tree.this, exp.Column)
        name = (
            exp.table_(tree.this.args["table"], tree.this.args.get("db"))
            if is_on_column and tree.this.table
            else tree.find(exp.Table)
        )
        if name is None:
            return False
        if (found := self.find(name)) is None:
            self.report.add(
                findings.NOT_CARRIED, line, f"{name.name} is not created in this file, so this is not read."
            )
        elif isinstance(tree, exp.Comment):
            if holder := found.column(tree.this.name, line) if is_on_column else found.node:
                annotations.describe(holder, tree.expression.name)
        elif isinstance(tree, exp.Create) and isinstance(tree.this, exp.Index):
            found.add_unique_index(tree.this, line)
        elif isinstance(tree, exp.Alter):
            return all(self._alter(found, action, line) for action in tree.actions)
        else:
            return False
        return True

    def _alter(self, table: Draft, action: exp.Expr, line: int) -> bool:
        if not isinstance(action, exp.AlterRename):
            return table.alter(action, line)
        self._drop(table)
        table.node.keep("renamedFrom", table.name)
        table.name = action.this.name
        self._add(table)
        return True

    def finished(self) -> list[Placed]:
        uses = Counter(table.name for table in self.tables)
        for table in self.tables:
            is_shared = uses[table.name] > 1 and table.schema
            head = {"name": f"{table.schema}_{table.name}" if is_shared else table.name}
            head |= {"physicalName": names.join(table.schema, table.name)} if table.schema else {}
            table.node = Placed(head | table.node, at=table.node)
            table.apply_constraints()
        for table in self.tables:
            table.apply_foreign_keys(self.find)
        return [table.node for table in self.tables]


def _inherited_kinds(parent: exp.Table) -> tuple[type[exp.Expr], ...]:
    """The constraints that come along with a table's columns."""
    like = parent.find_ancestor(exp.LikeProperty)
    said = (
        " ".join(option.sql().upper() for option in like.expressions if "INCLUDING" in option.sql().upper())
        if like
        else "CONSTRAINTS"
    )
    checks = (exp.CheckColumnConstraint,) if re.search("ALL|CONSTRAINTS", said) else ()
    return (*checks, *KEYS, exp.UniqueColumnConstraint) if re.search("ALL|INDEXES", said) else checks
