import contextlib

import pandas as pd
import polars as pl

from contracts.platforms.duck.frames import Frames
from tests.data.hosts import Host


class InMemory(Host):
    server = {"type": "duckdb", "database": "none"}

    def __init__(self, convert, lacks=()):
        self.convert, self.lacks, self.frames = convert, frozenset(lacks), {}

    def load(self, name, table):
        self.frames[name] = self.convert(table)

    def opened(self, contract, server, options):
        given = {table: self.frames[table.name] for table in contract.tables if table.name in self.frames}
        return Frames(contract, server, options, given)


def arrow(folder):
    return contextlib.nullcontext(InMemory(lambda table: table))


def polars(folder):
    return contextlib.nullcontext(InMemory(pl.from_arrow))


def pandas(folder):
    def as_people_make_it(table):
        # Beside a null, pandas would round a big integer to a float.
        kinds = {field.name: "Int64" for field in table.schema if field.type == "int64"}
        return pd.DataFrame(
            {name: pd.Series(values, dtype=kinds.get(name)) for name, values in table.to_pydict().items()}
        )

    return contextlib.nullcontext(InMemory(as_people_make_it, ["NaN"]))
