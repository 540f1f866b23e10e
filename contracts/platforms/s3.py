"""Objects on S3. Parquet is read by ranges. Text is read more than once, so it is copied first."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from contracts.checks.source import Options
from contracts.platforms.duck.data import Data, Parquet
from contracts.platforms.files import finding
from contracts.platforms.files.source import Files
from contracts.platforms.objects.listing import listing
from contracts.platforms.objects.ranges import RangeEngine
from contracts.platforms.objects.store import SIDE_BY_SIDE, Object, Store
from contracts.spec.model import Contract, Server, Table
from meshgov.core.errors import Invalid

# What is fetched of a text file for its columns. It holds a whole block of bzip2.
_START = 2**20
_PACKED: dict[bytes, Callable[[io.BytesIO], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


class Bucket(Files):
    engine: RangeEngine

    def __init__(self, contract: Contract, server: Server, options: Options) -> None:
        super().__init__(contract, server, options)
        self.engine.close()
        self.store = Store(self.settings, self.stopped)
        self.engine = RangeEngine(self.store, options)

    def open(self, table: Table) -> Data:
        location = finding.located(self.location, table)
        found = listing(self.store, location, self.format)
        inside, root = self.picked(table, found.entries, location, is_folder=found.is_folder), found.root
        if finding.is_table(inside[0]):
            url = f"s3://{found.bucket}/{root}{inside[0]}".rstrip("/")
            return self.delta(url, self.store.for_delta(found.bucket))
        self.notes += [finding.in_a_table(found.lake)] * bool(found.lake)
        objects = [found.objects[name] for name in inside]
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            is_parquet = list(pool.map(self._is_parquet, objects))
            if all(is_parquet):
                paths = self.engine.ranges.paths(objects)
                return Parquet(self.engine, {path: one.url for path, one in zip(paths, objects, strict=True)}, table)
            if any(is_parquet):
                detail = f"The files of {table.name} are Parquet and text. Name those of one format."
                raise Invalid("mixed-formats", detail)
            copies = list(pool.map(self._copy, objects))
        return self.read(table, {path: one.url for path, one in zip(copies, objects, strict=True)})

    def _is_parquet(self, one: Object) -> bool:
        format = self.format or finding.format_by_name(one.key)
        return format == finding.PARQUET if format else self.store.read(one, 0, 4) == b"PAR1"

    def _copy(self, one: Object) -> Path:
        target = self.engine.new_file()
        is_cut = self.options.schema_only and one.size > _START
        try:
            with target.open("wb") as stream:
                start = [_unpacked(self.store.read(one, 0, _START))] if is_cut else None
                stream.writelines(start or self.store.blocks(one, 0, one.size))
        except OSError as error:
            detail = f"Cannot copy {one.url} to {target.parent}: {error.strerror}. Set TMPDIR to a place with room."
            raise Invalid("no-room", detail) from None
        return target

    def close(self) -> None:
        super().close()
        self.store.close()


def _unpacked(start: bytes) -> bytes:
    """As much as the start of a packed file gives."""
    text = bytearray()
    if unpack := next((unpack for mark, unpack in _PACKED.items() if start.startswith(mark)), None):
        with suppress(EOFError, OSError, zlib.error, lzma.LZMAError), unpack(io.BytesIO(start)) as stream:
            while len(text) < 4 * _START and (block := stream.read1(2**16)):
                text += block
    return bytes(text) or start
