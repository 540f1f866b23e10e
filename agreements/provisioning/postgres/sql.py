"""Names and text, quoted for statements that are both run and shown to people."""

from collections.abc import Iterable

from psycopg import sql


def name(*steps: str) -> str:
    return sql.Identifier(*steps).as_string()


def names(columns: Iterable[str]) -> str:
    return ", ".join(map(name, columns))


def text(value: str) -> str:
    return sql.Literal(value).as_string().strip()
