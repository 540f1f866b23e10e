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
        return pd.DataFrame(table.to_pylist(), columns=table.column_names)

    return contextlib.nullcontext(InMemory(as_people_make_it, ["NaN"]))
