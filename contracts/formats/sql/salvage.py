"""Rewrites valid DDL that the parser does not know into the nearest that it does. Every line keeps its number."""

import re
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from contracts.formats.sql.spelling import literal
from contracts.formats.sql.statements import Statement, is_understood, top_level
from contracts.spec.sql_rules import POSTGRES
from meshgov.core.names import quoted

# Marks such a type, which the parser would otherwise try again, and cut short.
AS_WRITTEN = "as written: "
_TABLE_CONSTRAINT = re.compile(r"(CONSTRAINT|PRIMARY KEY|FOREIGN KEY|UNIQUE|CHECK|LIKE)\b|EXCLUDE\s*(USING|\()", re.I)
_AFTER_TYPE = {"NOT", "NULL", "DEFAULT", "PRIMARY KEY", "UNIQUE", "CHECK", "REFERENCES", "CONSTRAINT", "GENERATED"}
_AFTER_TYPE |= {"COLLATE", "COMMENT", "COMPRESSION", "STORAGE", "OPTIONS"}
# They say how a value is stored, or to which tables a check extends.
_NO_PROMISE = re.compile(
    r"\b(COMPRESSION \w+|STORAGE (PLAIN|EXTERNAL|EXTENDED|MAIN)|NO INHERIT|OPTIONS \([^()]*\))", re.I
)


def salvaged(statement: Statement, dialect: str) -> tuple[str, str]:
    """The statement, and the table's options if they had to be left off."""
    if statement.words.startswith("COMMENT ON"):
        last = statement.tokens[-1]
        before = statement.between(statement.tokens[0], statement.tokens[-2])
        return f"{before} {literal('' if last.token_type == TokenType.NULL else last.text)}", ""
    brackets = [at for at, token in top_level(statement.tokens) if token.text in ("(", ")")][:2]
    if not statement.words.startswith("CREATE") or len(brackets) < 2:
        return statement.text, ""
    tokens, (opening, closing) = statement.tokens, brackets
    body = tokens[opening + 1 : closing]
    commas = [-1, *(at for at, token in top_level(body) if token.token_type == TokenType.COMMA), len(body)]
    text = re.sub(r"(?i)\bFOREIGN(?=\s+TABLE)", "", statement.between(tokens[0], tokens[opening]))
    for start, end in pairwise(commas):
        if element := body[start + 1 : end]:
            text += "\n" * (element[0].line - statement.line - text.count("\n"))
            text += _element(statement, element, dialect) + ","
    text = text.removesuffix(",") + ")"
    options = statement.between(tokens[closing + 1], tokens[-1]) if closing + 1 < len(tokens) else ""
    # An option that brings columns cannot be left off.
    is_kept = is_understood(f"{text} {options}", dialect) or re.search(
        r"(?i)INHERITS|PARTITIONED|\bAS\b|\bCREATE\b", options
    )
    return (f"{text} {options}", "") if is_kept else (text, options)


def _element(statement: Statement, tokens: list[Token], dialect: str) -> str:
    """A column or constraint. In PostgreSQL, a type that is not understood goes on as a name in quotes."""
    written = statement.between(tokens[0], tokens[-1])
    if dialect != POSTGRES or (
        is_understood(f"CREATE TABLE t ({written}\n)", dialect) and tokens[0].text.upper() != "EXCLUDE"
    ):
        return written
    if _TABLE_CONSTRAINT.match(written) or len(tokens) < 2 or not re.match(r'["\w]', written):
        return _NO_PROMISE.sub("", written)
    name = tokens[0].text if tokens[0].token_type == TokenType.IDENTIFIER else tokens[0].text.lower()
    end = next((at for at, token in top_level(tokens) if at > 1 and token.text.upper() in _AFTER_TYPE), len(tokens))
    kind = statement.between(tokens[1], tokens[end - 1])
    rest = _NO_PROMISE.sub("", statement.between(tokens[end], tokens[-1])) if end < len(tokens) else ""
    # Anything more than a few words and a size is a forgotten comma, or another dialect.
    is_a_type = re.fullmatch(
        r"(?i)(bit|interval|national|numeric|decimal|\w+(?=\W*$|\())[\w ]*(\([\w, -]+\))?(\[\])*", kind
    )
    kind = quoted(AS_WRITTEN + kind) if is_a_type and not is_understood(f"CREATE TABLE t (c {kind})", dialect) else kind
    return f"{quoted(name)} {kind} {rest}"
