"""A place to put tables on each platform, behind the few things that the shared tests ask of one.

Each is a context manager that takes a folder, starts what it needs on loopback, and gives a `Host`.
"""

import json
from datetime import date, datetime
from decimal import Decimal

from contracts.platforms import catalogue

# The module of each, and whether it is so heavy that only `make test-platforms` starts it.
HOSTS = {
    "csv": ("files", False),
    "jsonl": ("files", False),
    "json": ("files", False),
    "parquet": ("files", False),
    "duckdb": ("files", False),
    "arrow": ("frames", False),
    "polars": ("frames", False),
    "pandas": ("frames", False),
    "sqlite": ("databases", False),
    "postgres": ("databases", False),
    "mysql": ("databases", False),
    "delta": ("lakes", False),
    "s3": ("lakes", True),
    "mongodb": ("mongodb", True),
    "kafka_json": ("kafka", False),
    "kafka_avro": ("kafka", False),
    "clickhouse": ("clickhouse", True),
    "trino": ("trino", True),
    "spark": ("spark", True),
    "snowflake": ("snowflake", True),
    "bigquery": ("bigquery", True),
}


class Host:
    # The contract's entry for it, without its name.
    server: dict
    environment = {}
    # What the platform itself cannot hold or do, of: "NaN", "nesting", "null containers", "awkward names",
    # "declared types" (the data has none), "SQL" (rules in SQL), "time limit", "times without zone".
    lacks = frozenset()
    opened = staticmethod(catalogue.opened)

    def load(self, name, table):
        """Makes the table anew, from Arrow's."""
        raise NotImplementedError


def as_json(value):
    def plain(value):
        return float(value) if isinstance(value, Decimal) else value.isoformat()

    return json.dumps(value, default=plain, ensure_ascii=False)


def flattened(table, moments=False):
    """Its rows, with nested values as JSON."""

    def flat(value):
        if isinstance(value, dict | list):
            return as_json(value)
        return value.isoformat() if moments and isinstance(value, date | datetime) else value

    return [[flat(value) for value in row.values()] for row in table.to_pylist()]
