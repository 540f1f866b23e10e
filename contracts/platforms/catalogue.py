"""Which module checks the data of which type of server. Each is imported when needed, with its driver."""

from importlib import import_module

from contracts.checks.source import Options, Source
from contracts.spec.model import Contract, Server
from meshgov.core.errors import Invalid
from meshgov.core.words import listed

SOURCES = {
    "local": "files.source:Files",
    "s3": "s3:Bucket",
    "postgres": "warehouses.postgres:Postgres",
    "mysql": "warehouses.mysql:MySql",
    "sqlite": "warehouses.sqlite:Sqlite",
    "duckdb": "duck.database:Database",
    "clickhouse": "warehouses.clickhouse:ClickHouse",
    "mongodb": "mongodb.source:MongoDb",
    "trino": "warehouses.trino:Trino",
    "spark": "warehouses.spark:Spark",
    "snowflake": "warehouses.snowflake:Snowflake",
    "bigquery": "warehouses.bigquery:BigQuery",
    "kafka": "kafka.source:Kafka",
}


def opened(contract: Contract, server: Server, options: Options) -> Source:
    if server.platform not in SOURCES:
        detail = f"meshgov cannot check a server of type {server.type}. It checks {listed(SOURCES, most=20)}."
        raise Invalid("unsupported-platform", detail)
    module, name = SOURCES[server.platform].split(":")
    source: Source = getattr(import_module(f"contracts.platforms.{module}"), name)(contract, server, options)
    return source


def for_files(location: str) -> Server:
    """Stands in for the contract's servers. The files' names, or else their first bytes, tell the format."""
    return Server({"server": location, "type": "s3" if location.startswith("s3://") else "local", "location": location})
