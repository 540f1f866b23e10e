"""Splits a SQL script into statements, each with its line, and parses those that describe tables."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sqlglot import Dialect, Dialects, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.tokenizer_core import Token, TokenType

from contracts.spec.reading import unreadable
from contracts.spec.sql_rules import POSTGRES, dialect_named, why_unparsed
from meshgov.core.errors import Invalid
from meshgov.core.words import did_you_mean

# What a dump holds besides SQL: psql's commands, the rows after COPY, and SQL Server's separator.
_NOT_SQL = re.compile(r"^\\[a-z].*$|^COPY [^\n]* FROM stdin;$(?s:.*?)(?:^\\\.$|\Z)|^GO[ \t]*$", re.MULTILINE)
# These say nothing of the data, and sqlglot cannot parse them.
_NULLED_COLUMNS = re.compile(r"(\bON\s+DELETE\s+SET\s+(?:NULL|DEFAULT)\s*)(\([^()']*\))", re.IGNORECASE)
_ACTIONS = ("ADD", "DROP", "ALTER", "RENAME", "OWNER", "SET", "ENABLE", "DISABLE", "MODIFY", "VALIDATE")


class Statement(NamedTuple):
    line: int
    text: str
    tokens: list[Token]

    def between(self, first: Token, last: Token) -> str:
        return self.text[first.start - self.tokens[0].start : last.end + 1 - self.tokens[0].start]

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
    ends = [at for at, token in enumerate(tokens) if token.token_type == TokenType.SEMICOLON]
    for start, end in pairwise([-1, *ends, len(tokens)]):
        for own in _apart(tokens[start + 1 : end]):
            yield from _each_action(Statement(own[0].line, text[own[0].start : own[-1].end + 1], own))


def top_level(tokens: list[Token]) -> Iterator[tuple[int, Token]]:
    """Those outside brackets, and the outermost brackets themselves, with their places."""
    depth = 0
    for at, token in enumerate(tokens):
        depth -= token.token_type == TokenType.R_PAREN
        if depth == 0 and token.token_type not in (TokenType.STRING, TokenType.IDENTIFIER):
            yield at, token
        depth += token.token_type == TokenType.L_PAREN


def _apart(tokens: list[Token]) -> list[list[Token]]:
    """A CREATE TABLE starts a statement even without a semicolon before it, as in SQL Server or by a slip."""
    opening = " ".join(token.text.upper() for token in tokens[:6])
    if not tokens or re.match(r"GRANT|REVOKE|(CREATE|ALTER) (\S+ ){0,3}(FUNCTION|PROC|TRIGGER)", opening):
        return [tokens] if tokens else []
    starts = [
        at
        for at, token in top_level(tokens[:-1])
        if at
        and token.token_type in (TokenType.CREATE, TokenType.ALTER)
        and tokens[at + 1].token_type in (TokenType.TABLE, TokenType.VIEW)
    ]
    return [tokens[start:end] for start, end in pairwise([0, *starts, len(tokens)])]


def _each_action(statement: Statement) -> list[Statement]:
    """One ALTER TABLE for each thing that it does, so that each is read or passed over on its own."""
    if not statement.words.startswith("ALTER TABLE "):
        return [statement]
    tokens = statement.tokens
    verbs = [at for at, token in top_level(tokens) if at > 2 and token.text.upper() in _ACTIONS]
    starts = verbs[:1] + [at for at in verbs[1:] if tokens[at - 1].token_type == TokenType.COMMA]
    if len(starts) < 2:
        return [statement]
    head, actions = (
        tokens[: starts[0]],
        [tokens[start : end - 1] for start, end in pairwise([*starts, len(tokens) + 1])],
    )
    prefix = statement.between(head[0], head[-1])
    return [Statement(own[0].line, f"{prefix} {statement.between(own[0], own[-1])}", head + own) for own in actions]


def is_understood(text: str, dialect: str) -> bool:
    try:
        return not isinstance(parsed(text, 1, dialect), exp.Command)
    except Invalid:
        return False


def parsed(text: str, line: int, dialect: str) -> exp.Expr:
    """The lines in the result count from the statement's own first."""
    reader = Dialect.get_or_raise(dialect)
    if dialect == "mysql":
        # sqlglot lacks some of its types, such as POINT.
        reader.SUPPORTS_USER_DEFINED_TYPES = True
    try:
        tree, *_ = reader.parse(_NULLED_COLUMNS.sub(lambda found: found[1] + re.sub(".", " ", found[2]), text))
    except (SqlglotError, RecursionError) as error:
        within = error.errors[0]["line"] if isinstance(error, ParseError) and error.errors else 1
        advice = " If this is not PostgreSQL's SQL, name its --dialect." if dialect == POSTGRES else ""
        raise unreadable(line + within - 1, f"the SQL cannot be parsed: {why_unparsed(error)}.{advice}") from None
    assert tree
    # PostgreSQL folds what is not quoted. Elsewhere, names stay as they were written.
    return normalize_identifiers(tree, dialect=dialect) if dialect == POSTGRES else tree
