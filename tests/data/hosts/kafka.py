"""librdkafka's mock cluster, and a schema registry that knows the few calls of a reader."""

import base64
import contextlib
import io
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import fastavro
import pyarrow as pa

from tests.data.hosts import Host, as_json


class Broker:
    """It makes a topic of four partitions at its first message, and keeps some 5 MB of each."""

    def __init__(self):
        from confluent_kafka import Producer

        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0, "linger.ms": 0})
        (broker,) = self.producer.list_topics(timeout=30).brokers.values()
        self.port, self.address = broker.port, f"{broker.host}:{broker.port}"

    def send(self, topic, values, partition=0):
        self.producer.list_topics(topic, timeout=30)
        for value in values:
            self.producer.produce(topic, value, partition=partition)
        assert not self.producer.flush(30)

    def close(self):
        self.producer = None


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answers)
        self.url, self.answers, self.ids, self.login = (
            f"http://127.0.0.1:{self.server_port}",
            {},
            itertools.count(1),
            "",
        )

    def add(self, subject, schema, **rest):
        """It gives the start of a message with that schema."""
        id = next(self.ids)
        for path in (f"/schemas/ids/{id}", f"/subjects/{subject}/versions/latest", f"/subjects/{subject}/versions/1"):
            self.answers[path] = {"schema": json.dumps(schema)} | rest
        return b"\0" + id.to_bytes(4)


class _Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        login, answer = self.server.login, self.server.answers.get(unquote(self.path))
        is_refused = login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}"
        self.send_response(401 if is_refused else 200 if answer else 404)
        self.end_headers()
        self.wfile.write(json.dumps(answer if answer and not is_refused else {"error_code": 40403}).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def as_avro(schema, record):
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, record)
    return stream.getvalue()


def _avro_type(kind, name):
    if pa.types.is_struct(kind):
        fields = [{"name": one.name, "type": ["null", _avro_type(one.type, f"{name}_{one.name}")]} for one in kind]
        return {"type": "record", "name": name, "fields": fields}
    if pa.types.is_list(kind):
        return {"type": "array", "items": ["null", _avro_type(kind.value_type, name)]}
    if pa.types.is_decimal(kind):
        return {"type": "bytes", "logicalType": "decimal", "precision": kind.precision, "scale": kind.scale}
    if pa.types.is_timestamp(kind):
        return {"type": "long", "logicalType": "local-" * (not kind.tz) + "timestamp-micros"}
    plain = {pa.string(): "string", pa.int64(): "long", pa.float64(): "double", pa.bool_(): "boolean"}
    return (plain | {pa.date32(): {"type": "int", "logicalType": "date"}})[kind]


class Topics(Host):
    def __init__(self, registry=None):
        self.registry, self.broker, self.topics = registry, Broker(), {}
        # Avro's names are letters, digits and underscores.
        self.lacks = frozenset(["awkward names" if registry else "declared types"])
        self.environment = {"MESHGOV_KAFKA_SCHEMA_REGISTRY_URL": registry.url} if registry else {}

    @property
    def server(self):
        return {"type": "kafka", "host": self.broker.address, "format": "avro" if self.registry else "json"}

    def load(self, name, table):
        if self.registry:
            schema = _avro_type(pa.struct(table.schema), "row")
            frame = self.registry.add(f"{name}-value", schema)
            values = [frame + as_avro(schema, row) for row in table.to_pylist()]
        else:
            values = [as_json(row).encode() for row in table.to_pylist()]
        # The mock cannot delete a topic, so a new one takes over.
        is_known, self.topics[name] = name in self.topics, values
        self.broker = Broker() if is_known else self.broker
        for topic in self.topics if is_known else [name]:
            for partition in range(3):
                self.broker.send(topic, self.topics[topic][partition::3], partition)

    def close(self):
        self.broker.close()


def kafka_json(folder):
    return contextlib.closing(Topics())


@contextlib.contextmanager
def kafka_avro(folder):
    with serving(Registry()) as registry, contextlib.closing(Topics(registry)) as topics:
        yield topics
