"""A table with every kind of check, on columns and inside a document, for the platforms that are only emulated."""

import re

import sqlglot
from sqlglot import exp

from tests.data.helpers import column, table

# Each is 10:30 in UTC, but for the first.
TIMES = ["2027-01-31", "2027-01-31T10:30", "2027-01-31 10:30:00Z", "2027-01-31T12:30+02", "2027-01-31T05:00:00-0530"]
TIMES += ["2027-01-31T16:15:00.000000000+05:45", "2027-01-31T10:30z"]
DOCUMENTS = [
    {"n": 2**53 + 1, "x": 0.5, "ok": True, "s": "ab", "day": "2027-01-31", "tags": ["a", "a", None], "a'b.c": 1},
    {"n": 1.5, "x": "1", "ok": "true", "s": 7, "day": "2027-02-30", "tags": {}, "stock": {"a": 1, "b.c": -1, "d": "x"}},
    {"n": 4.0, "x": 0.7, "s": None, "clock": "10:30", "tags": [], "stock": {"a": 2}, "a'b.c": 9},
    *({"s": "a", "at": time} for time in [*TIMES, "2027-01-31T25:00"]),
    [1],
    None,
]
COLUMNS = {"id": "text", "amount": "decimal", "rate": "float", "day": "date", "at": "instant", "note": "text"}
ROWS = [
    ["a", "1.50", 0.5, "2027-01-30", "2027-01-31 10:00:00+00:00", '{"k": 1}'],
    ["A", "0.07", 0.3, "2027-01-31", "2027-01-31 00:00:00+00:00", "{"],
]
ROWS += [[f"r{at}", None, None, None, None, None] for at in range(len(DOCUMENTS) - len(ROWS))]
_STOCK = {"key": column("", "string", pattern="^[a-z]$"), "value": column("", "integer", minimum=0)}
_INSIDE = [
    column("n", "integer", maximum=2**53, multipleOf=2),
    column("x", "number", multipleOf=0.5),
    column("ok", "boolean", enum=[True]),
    column("s", "string", required=True, unique=True, maxLength=1),
    column("day", "date", minimum="2027-02-01"),
    column("clock", "time", maximum="10:00:00"),
    column("at", "timestamp", minimum="2027-01-31T10:30:00Z", maximum="2027-01-31T10:30:00Z", timezone=True),
    column("tags", "array", items=column("", "string", required=True), uniqueItems=True, minItems=1),
    column("stock", "map", map=_STOCK),
    column("a'b.c", "integer", maximum=5),
]
TABLE = table(
    "everything",
    column("id", "string", primaryKey=True, pattern="^[a-z]", enum=["a", "A", *(row[0] for row in ROWS[3:])]),
    column("amount", "number", multipleOf=0.1, maximum=1e300, relationships=[{"to": "everything.rate"}]),
    column("rate", "number", exclusiveMinimum=0.3, multipleOf=0.5),
    column("day", "date", unique=True, maximum="2027-01-30", relationships=[{"to": "everything.at"}]),
    column("at", "timestamp", minimum="2027-01-31T01:00:00Z"),
    column("note", "object", properties=[column("k", "integer", minimum=2)]),
    column("body", "object", properties=_INSIDE, maxProperties=6),
    quality=[
        {"metric": "rowCount", "mustBe": len(ROWS)},
        {"metric": "duplicateValues", "arguments": {"properties": ["id", "body"]}, "mustBe": 0},
        {"type": "sql", "query": "SELECT count(*) FROM {object} WHERE amount > 1", "mustBe": 1},
    ],
)
TERMS = {"slaProperties": [{"property": "freshness", "value": 3, "unit": "h", "element": "everything.at"}]}
FAULTS = dict.fromkeys(["id pattern", "id enum", "amount multipleOf", "rate exclusiveMinimum", "rate multipleOf"], 1)
FAULTS |= dict.fromkeys(["day maximum", "day foreignKey", "at minimum", "note type", "note.k minimum", "body type"], 1)
FAULTS |= {"amount foreignKey": 2, "body maxProperties": 3, "body.at timezone": 2, "body.stock type": 1}
FAULTS |= {f"body.{name} type": 1 for name in ("n", "x", "ok", "s", "day", "at", "tags")}
FAULTS |= {f"body.{check}": 1 for check in ("n maximum", "n multipleOf", "x multipleOf", "s required", "s maxLength")}
FAULTS |= {f"body.{check}": 1 for check in ("day minimum", "clock maximum", "at minimum", "a'b.c maximum")}
FAULTS |= {f"body.tags {check}": 1 for check in ("required", "uniqueItems", "minItems")}
FAULTS |= {"body.s unique": 7, "body.stock pattern": 1, "body.stock minimum": 1}
_NO_FUNCTIONS = {"AND", "OR", "NOT", "IN", "FROM", "JOIN", "WHERE", "WHEN", "THEN", "SELECT", "ON"}


def functions_in(queries, dialect):
    """The names of those that the queries call. Each query must parse as one SELECT."""
    found = set()
    for query in queries:
        (tree,) = sqlglot.parse(query, dialect)
        assert isinstance(tree, exp.Select), query
        found |= set(re.findall(r"([\w.]+) ?\(", re.sub(r"'(?:\\.|[^'\\])*'", "''", query).upper()))
    return found - _NO_FUNCTIONS
