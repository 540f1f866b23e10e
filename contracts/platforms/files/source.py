"""Files on this machine."""

from pathlib import Path

from contracts.checks.source import Options
from contracts.platforms.duck.csv_files import CsvFiles
from contracts.platforms.duck.data import Data, Parquet
from contracts.platforms.duck.json_files import JsonFiles
from contracts.platforms.duck.source import DuckSource
from contracts.platforms.files import finding
from contracts.platforms.files.text import Text
from contracts.platforms.settings import Settings
from contracts.spec.model import Contract, Server, Table
from meshgov.core.errors import Invalid
from meshgov.core.words import listed


class Files(DuckSource):
    parses = True

    def __init__(self, contract: Contract, server: Server, options: Options) -> None:
        self.settings = Settings(server, options.environment)
        self.location = self.settings.get("location") or self.settings.need("path")
        self.format = finding.format_named(self.settings.get("format"))
        super().__init__(contract, server, options)

    def open(self, table: Table) -> Data:
        place, found = finding.on_disk(finding.located(self.location, table), self.options.folder)
        if self.format == finding.DELTA or (found[0] / "_delta_log").is_dir():
            return self.delta(table, found)
        if found == [place] and not place.is_dir():
            inside, root = [place.name], place.parent
        elif found == [place]:
            inside, root = self._within(place), place
        else:
            root = next(parent for parent in found[0].parents if all(one.is_relative_to(parent) for one in found))
            named = [
                path for one in found for path in ([one / n for n in self._within(one)] if one.is_dir() else [one])
            ]
            inside = [
                path.relative_to(root).as_posix() for path in dict.fromkeys(named) if not path.name.startswith("_")
            ]
        if not inside:
            raise Invalid("no-data", f"There is no {self.format or 'data'} file in {place}.")
        if not finding.names_table(self.location) and (place.is_dir() or self.contract.tables[1:]):
            inside = finding.chosen(table, self.contract.tables, inside, str(place), self.notes)
        return self.read(table, {root / name: str(root / name) for name in inside})

    def _within(self, folder: Path) -> list[str]:
        names = (path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if path.is_file())
        return [name for name in names if finding.is_data(name, self.format)]

    def delta(self, table: Table, found: list[Path]) -> Data:
        raise Invalid("unknown-format", "Delta Lake tables cannot be read yet.")

    def read(self, table: Table, files: dict[Path, str]) -> Data:
        """Each file comes with the name by which people know it."""
        if special := next((name for path, name in files.items() if not path.is_file()), None):
            raise Invalid(
                "unreadable-file", f"{special} is no ordinary file. Data is read more than once, so save it first."
            )
        formats = sorted(
            {self.format or finding.format_by_name(name) or _by_content(path) for path, name in files.items()}
        )
        if formats[1:]:
            raise Invalid(
                "mixed-formats", f"The files of {table.name} are {listed(formats)}. Name those of one format."
            )
        if formats == [finding.PARQUET]:
            return Parquet(self.engine, files, table)
        encoding, start_only = self.settings.get("encoding"), self.options.schema_only
        filled = {path: name for path, name in files.items() if path.stat().st_size} or files
        texts = [Text(path, name, encoding, start_only=start_only) for path, name in filled.items()]
        if formats == [finding.JSON]:
            return JsonFiles(self.engine, texts, table)
        return CsvFiles(self.engine, texts, table, self.settings.get("delimiter", strip=False))


def _by_content(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            start = stream.read(4)
    except OSError as error:
        raise Invalid("unreadable-file", f"Cannot read {path}: {error.strerror}.") from None
    if start == b"PAR1":
        return finding.PARQUET
    with Text(path, start_only=True).opened() as text:
        return finding.JSON if text.read(4096).lstrip().startswith(("{", "[")) else finding.CSV
