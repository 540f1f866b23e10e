"""JSON files for DuckDB. Every value is read as JSON, so that `"7"` is never taken for 7."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from contracts.checks.measures import Broken
from contracts.checks.stored import A_DOCUMENT, Held
from contracts.platforms.duck.engine import Engine, literal, paths
from contracts.platforms.duck.texts import Texts
from contracts.platforms.files import documents
from contracts.platforms.files.text import Text
from contracts.spec.model import MAX_COLUMNS, Table
from meshgov.core.errors import Invalid
from meshgov.core.names import quoted

_SAMPLE = 200
_ODD = re.compile(r'[\n\r\t]|\\u[dD]|" +:').search


class JsonFiles(Texts):
    """It first trusts the keys of the first records, and DuckDB stops at any other. Then all keys are gathered."""

    def __init__(self, engine: Engine, files: Sequence[Text], table: Table, *, may_be_wrapped: bool = False) -> None:
        super().__init__(engine, files)
        self.table, self.forms = table, [documents.form_of(file) for file in files]
        self.notes = [note for file in files for note in file.notes]
        self._under: str | None = None
        self._first = [record.value for record in itertools.islice(self._records(0), _SAMPLE)]
        if may_be_wrapped and self._first:
            self._under = documents.wrapper(self._first[0], [column.physical for column in table.properties])
        if self._under is not None:
            self.notes.append(f"The records of {files[0].name} are those under the key {self._under}.")
            self._first = [record.value for record in itertools.islice(self._records(0), _SAMPLE)]
        self._keys = list(dict.fromkeys(key for value in self._first for key in value or ()))
        self._plain: list[Path] = []
        self._trusts_start = len(files) == 1
        if files[0].start_only:
            self._hold({key: key for key in self._keys})
            self.notes += [f"The keys are those of the first {_SAMPLE} records."] * (len(self._first) == _SAMPLE)
            return
        self.is_careful = None in self._first or not all(self._first) or not self._keys or len(set(self.forms)) > 1
        self.is_careful |= self._under is not None
        try:
            self.prepare()
        except Broken as failure:
            if not self.recover(failure):
                raise

    def _records(self, file: int) -> Iterator[documents.Record]:
        return documents.records(self.files[file], self.forms[file], self._under)

    def examples(self, name: str) -> tuple[list[str], bool]:
        found = (value.get(name) for value in self._first if value)
        return [text for text in found if isinstance(text, str)], len(self._first) < _SAMPLE and len(self.files) == 1

    def recover(self, failure: Broken) -> bool:
        if self._trusts_start and not self.is_careful and "unknown key" in str(failure):
            self._trusts_start = False
            try:
                self.prepare()
                return True
            except Broken:
                pass
        return super().recover(failure)

    def prepare(self) -> None:
        if self.is_careful:
            self.bad_count, self.bad, stored_as = 0, [], _Keys()
            files = [self._cleaned(number, stored_as) for number in range(len(self.files))]
            is_empty = not any(file.stat().st_size for file in files)
            # With no record, nothing says that a column is missing.
            stored_as.admit(column.physical for column in self.table.properties if is_empty)
            self._select(files, stored_as.names, f"format = '{documents.LINES}', {_as_json(stored_as.names.values())}")
            return
        self._plain = self._plain or [self._as_it_is(number) for number in range(len(self.files))]
        form = f"format = '{self.forms[0]}'"
        if self._trusts_start:
            options = f"{form}, maximum_depth = 1, sample_size = {_SAMPLE}, map_inference_threshold = -1"
            options += ", field_appearance_threshold = 0, geojson = false"
            keys = [one.name for one in self.engine.columns(_reader(self._plain, options))]
        else:
            objects = f"read_json_objects({paths(self._plain)}, {form}, compression = 'none')"
            query = f"SELECT DISTINCT unnest(k) FROM (SELECT DISTINCT json_keys(json) AS k FROM {objects}) ORDER BY 1"
            keys = list(dict.fromkeys([*self._keys, *(key for (key,) in self.engine.rows(query))]))
            options = f"{form}, {_as_json(keys)}"
        if not _Keys().admit(keys) or not set(self._keys) <= set(keys):
            raise Broken("DuckDB cannot tell the keys apart")
        self._select(self._plain, {key: key for key in keys}, options)

    def _as_it_is(self, file: int) -> Path:
        path, lines = self.files[file].plain(self.engine.new_file())
        if self.forms[file] == documents.LINES:
            self.extents[file] = (0, lines)
        return path

    def _hold(self, names: dict[str, str]) -> None:
        self.held = [Held(key, A_DOCUMENT) for key in names]
        self.names = {key: f"c{number}" for number, key in enumerate(names)}

    def _select(self, files: list[Path], names: dict[str, str], options: str) -> None:
        self._hold(names)
        columns = "".join(f", _j.{quoted(name)} AS c{number}" for number, name in enumerate(names.values()))
        # DuckDB reads a bare `null` as a record. It also looks for unknown keys only if each known one is used.
        is_void = f"coalesce({', '.join(f'_j.{quoted(name)}' for name in names.values())}) IS NULL"
        blank = "false" if self.is_careful else f"CASE WHEN {is_void} THEN error('no values') ELSE false END"
        marks = f"({'file_index' if files[1:] else 0})::INTEGER AS _file, {blank} AS _blank"
        self.source = f"(SELECT {marks}{columns} FROM {_reader(files, options)} AS _j)"

    def lines(self, file: int) -> Iterator[int]:
        return (line for line, value, _ in self._records(file) if value is not None)

    def _cleaned(self, file: int, keys: "_Keys") -> Path:
        target = self.engine.new_file()
        with self.rewriting(file, target) as (stream, keep):
            for line, value, text in self._records(file):
                if value is None:
                    self.set_aside(file, line, text)
                    continue
                if not keys.admit(value):
                    text = _ENCODE({keys.names[key]: item for key, item in value.items()})
                elif not _is_plain(text, value):
                    text = _ENCODE(value)
                stream.write(f"{text}\n")
                keep(line)
        return target


_ENCODE = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _is_plain(text: str, value: dict[str, object]) -> bool:
    """Whether DuckDB reads it as Python did: on one line, with no half of a character, and no key twice."""
    return text.count('":') == len(value) and not _ODD(text)


class _Keys:
    """To DuckDB, `id` and `ID` are one name, and the empty one is none. Such a key is written under another."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self._taken, self._plain = {"", "file_index"}, set[str]()

    def admit(self, keys: Iterable[str]) -> bool:
        """Whether all keep their names."""
        if self._plain.issuperset(keys := list(keys)):
            return True
        for key in (key for key in keys if key not in self.names):
            is_plain = key.lower() not in self._taken and key.isprintable()
            self.names[key] = key if is_plain else f"meshgov key {len(self.names)}"
            self._taken.add(key.lower())
            self._plain |= {key} if is_plain else set()
        if len(self.names) > MAX_COLUMNS:
            raise Invalid("too-large", f"The records have over {MAX_COLUMNS:,} different keys.")
        return self._plain.issuperset(keys)


def _as_json(names: Iterable[str]) -> str:
    return "columns = {" + ", ".join(f"{literal(name)}: 'JSON'" for name in list(names) or ["none"]) + "}"


def _reader(files: list[Path], options: str) -> str:
    return f"read_json({paths(files)}, records = true, hive_partitioning = false, compression = 'none', {options})"
