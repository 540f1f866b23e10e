"""Lets DuckDB read the parts of objects that it needs."""

import functools
import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any, cast

import duckdb

from contracts.checks.measures import Broken
from contracts.checks.source import Options
from contracts.platforms.duck.engine import Engine
from contracts.platforms.objects.store import Object, Store
from meshgov.core.errors import MeshError, missing_extra

try:
    from fsspec import AbstractFileSystem  # type: ignore[import-untyped]
except ImportError:
    raise missing_extra("S3", "s3") from None

# Each query asks for each footer again, and a small file is not worth several requests.
_TAIL = 2**16


class _Mounted(PurePosixPath):
    """What stands for a path in a query."""

    def absolute(self) -> str:
        return f"{Ranges.protocol}://{self}"


class Ranges(AbstractFileSystem):  # type: ignore[misc]
    protocol, cachable = "meshgov", False

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store, self.objects = store, list[Object]()
        self.failures: dict[str, MeshError] = {}
        self._adding = threading.Lock()
        self.tail = functools.lru_cache(1024)(lambda one: store.read(one, max(0, one.size - _TAIL), one.size))

    def paths(self, objects: list[Object]) -> list[Path]:
        """By number, since a key may hold anything. Its folders stay, for the values of partitions."""
        with self._adding:
            first, self.objects = len(self.objects), self.objects + objects
        folders = (PurePosixPath(one.key.lstrip("/")).parent for one in objects)
        return [cast(Path, _Mounted(folder, str(number))) for number, folder in enumerate(folders, first)]

    def named(self, path: str) -> Object:
        return self.objects[int(path.rpartition("/")[2])]

    def glob(self, path: str, **_: Any) -> list[str]:
        return [self._strip_protocol(path).replace("[*]", "*").replace("[?]", "?").replace("[[]", "[")]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self.named(path).size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> "_File":
        return _File(self, self.named(path))


class _File(io.RawIOBase):
    def __init__(self, ranges: Ranges, one: Object) -> None:
        self.ranges, self.one, self.at = ranges, one, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self.at = (0, self.at, self.one.size)[whence] + offset
        return self.at

    def read(self, size: int = -1) -> bytes:
        start, tail = self.at, max(0, self.one.size - _TAIL)
        self.at = end = self.one.size if size < 0 else min(start + size, self.one.size)
        try:
            if start >= tail:
                return self.ranges.tail(self.one)[start - tail : end - tail]
            return self.ranges.store.read(self.one, start, end)
        except MeshError as error:
            self.ranges.failures[error.detail] = error
            raise OSError(error.detail) from None


class RangeEngine(Engine):
    """Its errors speak of objects by their own names."""

    def __init__(self, store: Store, options: Options) -> None:
        super().__init__(options.memory, watched=options.watched)
        self.ranges = Ranges(store)
        self._database.register_filesystem(self.ranges)

    @contextmanager
    def _cursor(self, query: str, seconds: float | None) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with super()._cursor(query, seconds) as cursor:
                yield cursor
        except Broken as why:
            # DuckDB gives back an error of Python's as the text of its traceback.
            for detail, error in list(self.ranges.failures.items()):
                if detail in str(why.__context__):
                    raise error from None
            path = rf"""{Ranges.protocol}://.*?(?<=/)[0-9]+(?=['"])"""
            raise Broken(re.sub(path, lambda found: self.ranges.named(found[0]).url, str(why))) from None
