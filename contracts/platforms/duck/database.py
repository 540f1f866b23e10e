"""Checks tables in a DuckDB file."""

from contracts.checks.measures import Broken
from contracts.checks.source import Options
from contracts.platforms.duck.data import Data
from contracts.platforms.duck.dialect import DuckDialect
from contracts.platforms.duck.engine import literal
from contracts.platforms.duck.source import DuckSource
from contracts.platforms.files.finding import on_disk
from contracts.platforms.settings import Settings
from contracts.platforms.sql.warehouse import named
from contracts.spec.model import Contract, Server, Table
from meshgov.core import names
from meshgov.core.errors import Unavailable


class _Collated(DuckDialect):
    def exactly(self, text: str) -> str:
        return f'CAST({text} AS VARCHAR) COLLATE "binary"'


class Database(DuckSource):
    guesses_types = False

    def __init__(self, contract: Contract, server: Server, options: Options) -> None:
        settings = Settings(server, options.environment)
        self.path, _ = on_disk(settings.get("path") or settings.need("database"), options.folder)
        self.schema = settings.get("schema", "main")
        super().__init__(contract, server, options)
        self.dialect = _Collated()
        # Under the name that it has when opened alone, which its views may use.
        self.catalog = {"memory": "file", "main": "file", "temp": "file", "system": "file"}.get(
            self.path.stem, self.path.stem
        )
        try:
            self.engine.all(
                f"ATTACH {literal(self.path.absolute())} AS {names.quoted(self.catalog)} (TYPE duckdb, READ_ONLY)"
            )
        except Broken as why:
            self.close()
            raise Unavailable("unreadable-file", f"Cannot read {self.path} as DuckDB: {why}") from None

    def open(self, table: Table) -> Data:
        schema, name = (self.schema, *(names.split(table.physical_name) if table.physical_name else [table.name]))[-2:]
        where = f"table_catalog = {literal(self.catalog)} AND lower(table_schema) = lower({literal(schema)})"
        known = (
            found for (found,) in self.engine.all(f"SELECT table_name FROM information_schema.tables WHERE {where}")
        )
        return Data(self.engine, self.dialect.quoted(self.catalog, schema, named(name, known, str(self.path))))
