import contextlib
import csv as csv_module

import duckdb as duckdb_module
import pyarrow.parquet

from tests.data.hosts import Host, as_json, flattened


class Folder(Host):
    def __init__(self, folder, suffix, write, lacks=()):
        self.path, self.write, self.lacks = str(folder / f"{{object}}.{suffix}"), write, frozenset(lacks)
        self.server = {"type": "local", "path": self.path, "format": suffix.removesuffix("l")}

    def load(self, name, table):
        self.write(table, self.path.replace("{object}", name))


def write_csv(table, path):
    with open(path, "w", newline="", encoding="utf-8") as stream:  # noqa: PTH123
        csv_module.writer(stream).writerows([table.column_names, *flattened(table, moments=True)])


def writes(text_of):
    def write(table, path):
        with open(path, "w", encoding="utf-8") as stream:  # noqa: PTH123
            stream.write(text_of([as_json(row) for row in table.to_pylist()]))

    return write


write_lines = writes(lambda rows: "".join(f"{row}\n" for row in rows))


def csv(folder):
    return contextlib.nullcontext(Folder(folder, "csv", write_csv, ["NaN", "declared types"]))


def jsonl(folder):
    return contextlib.nullcontext(Folder(folder, "jsonl", write_lines, ["declared types"]))


def json(folder):
    return contextlib.nullcontext(
        Folder(folder, "json", writes(lambda rows: f"[{','.join(rows)}]"), ["declared types"])
    )


def parquet(folder):
    return contextlib.nullcontext(Folder(folder, "parquet", pyarrow.parquet.write_table))


class DuckDb(Host):
    def __init__(self, folder):
        self.server = {"type": "duckdb", "database": str(folder / "shop.duckdb")}

    def load(self, name, table):
        with duckdb_module.connect(self.server["database"]) as database:
            database.register("given", table)
            database.execute(f'CREATE OR REPLACE TABLE "{name}" AS FROM given')


def duckdb(folder):
    return contextlib.nullcontext(DuckDb(folder))
