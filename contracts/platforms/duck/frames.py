"""Checks pandas, Polars and Arrow data where it lies in memory."""

import json
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from contracts.checks.measures import Sample
from contracts.checks.source import Options
from contracts.checks.stored import A_DOCUMENT, Held
from contracts.platforms.duck.data import Data
from contracts.platforms.duck.engine import Engine
from contracts.platforms.duck.source import DuckSource
from contracts.platforms.frames import library_of
from contracts.spec.model import Contract, Server, Table
from meshgov.core.errors import Invalid, missing_extra

try:
    import pyarrow as pa
    import pyarrow.compute as pc
except ImportError:
    raise missing_extra("Checking a frame", "frames") from None

# The columns, and the positions of those that are JSON texts.
Columns = tuple[list[tuple[str, Any]], set[int]]


class Frames(DuckSource):
    def __init__(self, contract: Contract, server: Server, options: Options, frames: Mapping[Table, object]) -> None:
        self.frames = {table: _columns(frame) for table, frame in frames.items()}
        super().__init__(contract, server, options)
        # Arrow would run the filters, and it has rules of its own for NaN.
        self.engine.do_without("filter_pushdown", "join_filter_pushdown")

    def open(self, table: Table) -> Data:
        if table not in self.frames:
            raise Invalid("no-table", f"No frame was given for {table.name}.")
        return _Frame(self.engine, *self.frames[table])


class _Frame(Data):
    """Its columns go by their positions, since DuckDB would rename `id` beside `ID`."""

    place = "_row"

    def __init__(self, engine: Engine, columns: list[tuple[str, Any]], documents: set[int]) -> None:
        rows = pa.repeat(pa.scalar(1, pa.int64()), len(columns[0][1]) if columns else 0)
        arrays = {f"c{at}": _readable(array) for at, (_, array) in enumerate(columns)}
        super().__init__(engine, engine.lend(pa.table(arrays | {self.place: pc.cumulative_sum(rows)})))
        read = [
            self.names.get(name, name) if at not in documents else f"json({name})" for at, name in enumerate(arrays)
        ]
        stored = [A_DOCUMENT if at in documents else one.stored for at, one in enumerate(self.held)]
        self.held = [Held(name, kind) for (name, _), kind in zip(columns, stored, strict=False)]
        self.names = {name: sql for (name, _), sql in zip(columns, read, strict=True)}

    def placed(self, places: list[int]) -> list[Sample]:
        return [Sample(row=place) for place in places]


def _readable(array: Any) -> Any:
    if pa.types.is_float16(array.type):
        return array.cast(pa.float32())
    return array.cast(pa.float64()) if pa.types.is_decimal256(array.type) else array


def _columns(frame: Any) -> Columns:
    library = library_of(frame)
    if library == "pandas":
        return _of_pandas(frame)
    if library == "polars":
        frame = _of_polars(frame.lazy().collect())
    try:
        table = frame.to_table() if hasattr(frame, "scanner") else pa.table(frame)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise Invalid("not-a-frame", f"Cannot read the {type(frame).__name__} as a table: {error}") from None
    return list(zip(table.column_names, table.columns, strict=True)), set()


def _of_polars(frame: Any) -> Any:
    """Arrow has no integers of 128 bits, and would get only the addresses of Python objects."""
    import polars as pl

    if objects := [name for name, kind in frame.schema.items() if kind == pl.Object]:
        raise Invalid("not-a-frame", f"The column {objects[0]} holds Python objects. Cast it to a type of Polars.")
    return frame.cast({pl.Int128: pl.Decimal(38, 0)}).to_arrow()


def _of_pandas(frame: Any) -> Columns:
    """NaN is null, as it is to pandas. An index counts if it has a name."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    named = [*((name, frame.index.get_level_values(name).to_series()) for name in levels), *frame.items()]
    columns, documents = [], set()
    for at, (name, series) in enumerate(named):
        if (array := _of_one_type(series)) is None:
            texts = (None if is_null else _as_json(v) for v, is_null in zip(series, series.isna(), strict=True))
            array = pa.array(texts, pa.large_string())
            documents.add(at)
        steps = name if isinstance(name, tuple) else (name,)
        columns.append((".".join(filter(None, map(str, steps))), array))
    return columns, documents


def _of_one_type(series: Any) -> Any:
    """None for Python objects of several types, which Arrow would refuse or, as with 2.5 and True, make alike."""
    if series.dtype == object:
        kinds = set(map(type, series.dropna()))
        if (len(kinds) > 1 and kinds != {int, float}) or any(issubclass(kind, dict | list | tuple) for kind in kinds):
            return None
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return None


def _as_json(value: object) -> str:
    import pandas as pd

    def plain(value: Any) -> object:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [*map(plain, value)]
        if hasattr(value, "tolist"):
            return plain(value.tolist())
        if pd.isna(value) is True:
            return None
        if isinstance(value, date | time):
            return value.isoformat()
        return float(value) if isinstance(value, Decimal) else value

    return json.dumps(plain(value), default=str, skipkeys=True, ensure_ascii=False).encode(errors="replace").decode()
