"""A topic's messages, copied to a file of JSON Lines and checked as one."""

import struct
from collections.abc import Iterable
from dataclasses import replace

from contracts.checks.measures import SAMPLES, Measured, Sample
from contracts.platforms.duck.engine import Engine
from contracts.platforms.duck.json_files import JsonFiles
from contracts.platforms.files.text import Text, written
from contracts.platforms.kafka.cluster import Message
from contracts.platforms.kafka.decoding import Decoder, Undecodable
from contracts.spec.model import Table
from meshgov.core.words import counted

# The partition and the offset of each line.
_PLACE = struct.Struct("<iq")


class Topic(JsonFiles):
    def __init__(
        self, engine: Engine, table: Table, name: str, messages: Iterable[Message], decode: Decoder, *, start_only: bool
    ) -> None:
        path, self._index = engine.new_file(), engine.new_file()
        self._undecoded, self._first_undecoded = 0, list[Sample]()
        rows = tombstones = 0
        with written(path) as lines, self._index.open("wb") as index:
            for partition, offset, value in messages:
                if value is None:
                    tombstones += 1
                    continue
                try:
                    lines.write(f"{decode(value)}\n")
                except Undecodable as why:
                    self._undecoded += 1
                    self._first_undecoded += [_at(partition, offset, str(why))] * (self._undecoded <= SAMPLES)
                    continue
                index.write(_PLACE.pack(partition, offset))
                rows += 1
        # With no record, only a full reading knows that nothing says a column is missing.
        super().__init__(engine, [Text(path, name, start_only=start_only and rows > 0)], table)
        self.notes.append(f"Read {counted(rows + self._undecoded, 'message')} of {name}.")
        self.notes += [f"Left out of {name}: {counted(tombstones, 'tombstone')}."] * bool(tombstones)
        self.rows = rows

    def _in_topic(self, sample: Sample) -> Sample:
        with self._index.open("rb") as index:
            index.seek(((sample.line or 1) - 1) * _PLACE.size)
            partition, offset = _PLACE.unpack(index.read(_PLACE.size))
        return _at(partition, offset, sample.value)

    def placed(self, places: list[int]) -> list[Sample]:
        return [*map(self._in_topic, super().placed(places))]

    def unparsed(self) -> Measured:
        found = super().unparsed()
        return replace(
            found,
            count=found.count + self._undecoded,
            total=found.total + self._undecoded,
            samples=lambda: [*self._first_undecoded, *map(self._in_topic, found.samples())][:SAMPLES],
        )


def _at(partition: int, offset: int, value: str | None) -> Sample:
    return Sample(value, file=f"partition {partition}, offset {offset}")
