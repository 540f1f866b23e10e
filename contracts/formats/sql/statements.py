"""Splits a SQL script into statements, each with its line, and parses those that describe tables."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import Dialect, Dialects, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.tokenizer_core import Token, TokenType

from contracts.spec.reading import unreadable
from contracts.spec.sql_rules import dialect_named, why_unparsed
from meshgov.core.errors import Invalid
from meshgov.core.words import did_you_mean

POSTGRES = "postgres"
# What a dump holds besides SQL: psql's commands, the rows after COPY, and SQL Server's separator.
_NOT_SQL = re.compile(r"^\\[a-z].*$|^COPY [^\n]* FROM stdin;$(?s:.*?)(?:^\\\.$|\Z)|^GO[ \t]*$", re.MULTILINE)


class Statement(NamedTuple):
    line: int
    text: str
    tokens: list[Token]

    @property
    def words(self) -> str:
        """Its code in capitals, with one space between tokens, and without comments."""
        return " ".join(token.text.upper() for token in self.tokens[:60])


def checked_dialect(name: str) -> str:
    if found := dialect_named({"": POSTGRES, "ansi": POSTGRES}.get(name.lower(), name)):
        return found
    hint = did_you_mean(name, (dialect.value for dialect in Dialects)) or " Try postgres, mysql or snowflake."
    raise Invalid("unknown-dialect", f"There is no SQL dialect {name}.{hint}")


def statements(text: str, dialect: str) -> Iterator[Statement]:
    text = _NOT_SQL.sub(lambda found: ";" + "\n" * found[0].count("\n"), text)
    tokenizer = Dialect.get_or_raise(dialect).tokenizer()
    try:
        tokens = tokenizer.tokenize(text)
    except SqlglotError as error:
        raise unreadable(tokenizer.tokens[-1].line if tokenizer.tokens else 1, f"{why_unparsed(error)}.") from None
    start = 0
    for end in [*(at for at, token in enumerate(tokens) if token.token_type == TokenType.SEMICOLON), len(tokens)]:
        if own := tokens[start:end]:
            yield Statement(own[0].line, text[own[0].start : own[-1].end + 1], own)
        start = end + 1


def parsed(text: str, line: int, dialect: str) -> exp.Expr:
    """The lines in the result count from the statement's own first."""
    try:
        (tree,) = Dialect.get_or_raise(dialect).parse(text)
    except (SqlglotError, RecursionError) as error:
        within = error.errors[0]["line"] if isinstance(error, ParseError) and error.errors else 1
        advice = " If this is not PostgreSQL's SQL, name its --dialect." if dialect == POSTGRES else ""
        raise unreadable(line + within - 1, f"the SQL cannot be parsed: {why_unparsed(error)}.{advice}") from None
    assert tree
    # PostgreSQL folds what is not quoted. Elsewhere, names stay as they were written.
    return normalize_identifiers(tree, dialect=dialect) if dialect == POSTGRES else tree
