"""Spark in local mode, as a classic session that also serves Spark Connect."""

import contextlib
import os
import uuid
from unittest import mock

import pyarrow.parquet

from meshgov.demo.postgres import free_port
from tests.data.hosts import Host
from tests.support.servers import PASSWORD

LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1"}


def entry(**settings):
    return {"type": "custom", "customProperties": [{"property": "serverType", "value": "spark"}]} | settings


class Spark(Host):
    environment = {"MESHGOV_SPARK_TOKEN": PASSWORD}

    def __init__(self, folder, session, port):
        self.folder, self.session = folder, session
        # Only to this name does the client send a token without TLS.
        self.server = entry(location=f"sc://localhost:{port}", schema="shop")

    def run(self, *statements):
        return [self.session.sql(statement).collect() for statement in statements][-1]

    def load(self, name, table):
        pyarrow.parquet.write_table(table, path := self.folder / f"{uuid.uuid4()}.parquet")
        self.run(f"DROP TABLE IF EXISTS shop.`{name}`", f"CREATE TABLE shop.`{name}` USING parquet LOCATION '{path}'")


@contextlib.contextmanager
def spark(folder):
    from pyspark.sql import SparkSession

    port = free_port()
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.connect.authenticate.token": PASSWORD,
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.log.level": "OFF",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with mock.patch.dict(os.environ, LOOPBACK):
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    with session:
        session.sql("CREATE DATABASE shop")
        yield Spark(folder, session, port)
