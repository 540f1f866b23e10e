"""Which engine checks which kind of frame."""

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any

from contracts.checks.source import Options, Source
from contracts.spec.model import Contract, Server, Table
from meshgov.core.errors import Invalid

Opener = Callable[[Contract, Server, Options, Mapping[Table, Any]], Source]


def library_of(frame: object) -> str:
    """Also of a subclass, and without importing any. `arrow` stands for all that speak its protocol."""
    packages = [kind.__module__.partition(".")[0] for kind in type(frame).__mro__]
    is_table = hasattr(type(frame), "columns")
    if is_table and (known := [name for name in ("pyspark", "pandas", "polars") if name in packages]):
        return known[0]
    if hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "scanner"):
        return "arrow"
    detail = f"meshgov checks pandas, Polars, Arrow and Spark frames, and this is of type {type(frame).__name__}."
    raise Invalid("not-a-frame", detail)


def source_of(frames: Iterable[object]) -> tuple[Server, Opener]:
    on_spark = {library_of(frame) == "pyspark" for frame in frames}
    if len(on_spark) > 1:
        raise Invalid("mixed-frames", "Spark frames cannot be checked together with other frames.")
    module, name, kind = ("warehouses.spark", "SparkFrames", "spark") if True in on_spark else _IN_MEMORY
    return Server({"server": "", "type": kind}), getattr(import_module(f"contracts.platforms.{module}"), name)


_IN_MEMORY = ("duck.frames", "Frames", "local")
