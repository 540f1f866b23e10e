"""One DuckDB for a run: on all cores, in bounded memory, with a folder to spill into."""

import itertools
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from contracts.checks.measures import Broken
from contracts.checks.stored import NOTHING, Held, stored_as
from meshgov.core.errors import Invalid, Unavailable

MB = 2**20
LEAST_MEMORY = 128 * MB
_SYNONYMS = (
    ('"?null"?', NOTHING),
    ("timestamp_(s|ms|ns)", "timestamp"),
    ("time_ns", "time"),
    ("bignum", "hugeint"),
    ("timestamptz_ns", "timestamptz"),
)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Engine:
    def __init__(self, memory: int | None, *, watched: bool = False) -> None:
        if memory and memory < LEAST_MEMORY:
            raise Invalid("too-little-memory", f"The limit on memory must be at least {LEAST_MEMORY // MB} MB.")
        self.memory = memory or max(4, _cores()) * 192 * MB
        self.watched, self._folder = watched, Path(tempfile.mkdtemp(prefix="meshgov-"))
        self._numbers = itertools.count()
        self._running: set[duckdb.DuckDBPyConnection] = set()
        # Frames and Arrow data, by the names that queries call them.
        self.lent: dict[str, object] = {}
        settings: dict[str, Any] = {"memory_limit": f"{self.memory}B", "temp_directory": str(self._folder / "spill")}
        # Each thread needs buffers of its own.
        settings |= {"threads": max(1, min(_cores(), self.memory // (128 * MB))), "enable_external_file_cache": False}
        settings |= {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self._database = duckdb.connect(config=settings | {"python_enable_replacements": False})
        self._database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
        self.do_without()

    def do_without(self, *optimizers: str) -> None:
        """Besides one that would work out, for every row, what only odd values need."""
        self._database.execute(f"SET GLOBAL disabled_optimizers = '{','.join(['common_subexpressions', *optimizers])}'")

    def new_name(self) -> str:
        return f"_t{next(self._numbers)}"

    def new_file(self, suffix: str = "") -> Path:
        return self._folder / f"{self.new_name()}{suffix}"

    def lend(self, data: object) -> str:
        self.lent[name := self.new_name()] = data
        return name

    @contextmanager
    def _cursor(self, query: str, seconds: float | None) -> Iterator[duckdb.DuckDBPyConnection]:
        cursor = self._database.cursor()
        timer = threading.Timer(seconds or 0, cursor.interrupt)
        self._running.add(cursor)
        try:
            cursor.execute(f"SET enable_progress_bar = {self.watched}; SET enable_progress_bar_print = false")
            for name in self.lent.keys() & set(re.findall(r"_t[0-9]+", query) if self.lent else ()):
                cursor.register(name, self.lent[name])
            if seconds:
                timer.start()
            yield cursor
        except duckdb.OutOfMemoryException:
            detail = (
                f"{self.memory // MB} MB of memory, or the room in {self._folder.parent}, is too little for this data."
            )
            raise Unavailable("too-little-memory", f"{detail} Raise --memory, or set TMPDIR.") from None
        except duckdb.InterruptException:
            if not seconds:
                raise Unavailable("interrupted", "The run was stopped.") from None
            raise Broken(f"the query took over {seconds:g} s") from None
        except duckdb.Error as error:
            raise Broken(re.sub(r"^[\w ]+ Error: ", "", str(error).splitlines()[0])) from None
        finally:
            timer.cancel()
            self._running.discard(cursor)
            cursor.close()

    def rows(self, query: str, seconds: float | None = None) -> Iterator[tuple[Any, ...]]:
        with self._cursor(query, seconds) as cursor:
            cursor.execute(query)
            while batch := cursor.fetchmany(10_000):
                yield from batch

    def all(self, query: str) -> list[tuple[Any, ...]]:
        return list(self.rows(query))

    def columns(self, source: str) -> list[Held]:
        with self._cursor(source, None) as cursor:
            found = cursor.sql(f"SELECT * FROM {source}")
            return [
                Held(name, stored_as(str(kind), _SYNONYMS))
                for name, kind in zip(found.columns, found.types, strict=True)
            ]

    def progress(self) -> float:
        shares = []
        for cursor in list(self._running):
            try:
                shares.append(max(0, cursor.query_progress()) / 100)
            except duckdb.Error:
                continue
        return sum(shares)

    def interrupt(self) -> None:
        for cursor in list(self._running):
            try:
                cursor.interrupt()
            except duckdb.Error:
                continue

    def close(self) -> None:
        self._database.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def paths(files: list[Path]) -> str:
    """DuckDB takes each path for a glob."""
    return "[" + ", ".join(literal(re.sub(r"[*?\[]", r"[\g<0>]", str(file.absolute()))) for file in files) + "]"
