import contextlib
import sqlite3
from decimal import Decimal

from pyarrow import types

from meshgov.core.names import quoted
from tests.data.hosts import Host, flattened
from tests.support import servers
from tests.support.platforms import MySqlServer


def spelled(kind, **own):
    """An Arrow type in SQL."""
    if types.is_decimal(kind):
        return f"decimal({kind.precision}, {kind.scale})"
    name = "nested" if types.is_nested(kind) else str(kind).partition("[")[0]
    name = "instant" if name == "timestamp" and kind.tz else name
    usual = {"int64": "bigint", "double": "double precision", "bool": "boolean", "date32": "date", "string": "text"}
    return (usual | own).get(name, name)


class Sql(Host):
    mark = "%s"

    def name(self, name):
        return quoted(name)

    def rows(self, table):
        return flattened(table)

    def load(self, name, table):
        columns = ", ".join(f"{self.name(field.name)} {spelled(field.type, **self.types)}" for field in table.schema)
        with contextlib.closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"DROP TABLE IF EXISTS {self.name(name)}")
            cursor.execute(f"CREATE TABLE {self.name(name)} ({columns})")
            marks = ", ".join([self.mark] * table.num_columns)
            cursor.executemany(f"INSERT INTO {self.name(name)} VALUES ({marks})", self.rows(table))
            connection.commit()


class Sqlite(Sql):
    mark, types, lacks = "?", {"nested": "text", "string": "text COLLATE NOCASE"}, {"NaN", "declared types"}

    def __init__(self, folder):
        self.server = {"type": "sqlite", "database": str(folder / "shop.sqlite")}

    def connect(self):
        return sqlite3.connect(self.server["database"])

    def rows(self, table):
        return [[float(v) if isinstance(v, Decimal) else v for v in row] for row in flattened(table, moments=True)]


def sqlite(folder):
    return contextlib.nullcontext(Sqlite(folder))


class Postgres(Sql):
    types = {"nested": "jsonb", "instant": "timestamptz"}
    environment = {"MESHGOV_POSTGRES_USER": "checker", "MESHGOV_POSTGRES_PASSWORD": servers.PASSWORD}

    def __init__(self, cluster):
        self.connect = cluster.connect
        self.server = {"type": "postgres", "host": "127.0.0.1", "port": cluster.port, "database": "postgres"}
        self.server["schema"] = "public"
        self.run(
            f"CREATE ROLE checker LOGIN PASSWORD '{servers.PASSWORD}'; ALTER ROLE checker SET TimeZone = 'Asia/Tokyo';"
            "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO checker"
        )

    def run(self, statements):
        with self.connect() as connection:
            connection.execute(statements)


@contextlib.contextmanager
def postgres(folder):
    with servers.postgres() as cluster:
        yield Postgres(cluster)


class MySql(Sql):
    types, lacks = {"nested": "json", "instant": "timestamp(6) NULL", "timestamp": "datetime(6)"}, {"NaN"}
    environment = {"MESHGOV_MYSQL_USER": "checker", "MESHGOV_MYSQL_PASSWORD": servers.PASSWORD}

    def __init__(self, server):
        self.running = server
        self.server = {"type": "mysql", "host": "127.0.0.1", "port": server.port, "database": "shop"}
        server.run(
            "CREATE DATABASE shop CHARACTER SET utf8mb4; SET GLOBAL time_zone = '+09:00';"
            "DROP USER IF EXISTS ''@localhost;"
            f"CREATE USER checker IDENTIFIED BY '{servers.PASSWORD}'; GRANT SELECT ON shop.* TO checker"
        )

    def name(self, name):
        return f"`{name}`"

    def connect(self):
        connection = self.running.connect()
        connection.select_db("shop")
        connection.query("SET time_zone = '+00:00'")
        return connection


@contextlib.contextmanager
def mysql(folder):
    with contextlib.closing(MySqlServer()) as server:
        yield MySql(server)
