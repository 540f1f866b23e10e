import contextlib
import json
import socket
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from contracts.platforms.kafka import source
from tests.data.helpers import broken, checked, column, faults, one, table
from tests.data.hosts import kafka_gate
from tests.data.hosts.kafka import Broker, Registry, as_avro, serving
from tests.data.hosts.kafka_gate import Gate, certificate

N = column("n", "integer", minimum=0)
PASSWORD = "sample-p4ss"


@pytest.fixture
def broker():
    with contextlib.closing(Broker()) as started:
        yield started


@pytest.fixture
def registry():
    with serving(Registry()) as started:
        yield started


def on(broker, *tables, server=None, options=None, **variables):
    environment = {name if name.startswith("DATA") else f"MESHGOV_KAFKA_{name}": v for name, v in variables.items()}
    entry = {"type": "kafka", "host": broker.address} | (server or {})
    return checked(entry, *tables or [table("t", N)], environment=environment, **options or {})


def in_avro(broker, *columns, registry=None, **rest):
    variables = {"SCHEMA_REGISTRY_URL": registry.url} if registry else {}
    return on(broker, table("t", *columns or [N]), server={"format": "avro"}, **variables | rest)


def numbers(*values):
    return [b'{"n": %d}' % value for value in values]


def record(name="row", **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def places(check):
    return {sample.file: sample.value for sample in check.samples}


def reason(run):
    assert run.result == "error"
    return one(run, "presence").reason


def test_bad_messages_are_bad_rows_and_samples_name_partition_and_offset(broker):
    broker.send("t", [b'{\r\n "n": 1\n}\n', None, b'{"n": ', b"[1]", b'{"n": "\xff"}', b"", b'{"n": -1}'], 2)
    broker.send("t", [b'\xef\xbb\xbf{"n": 2}', b'\0\0\0\0\7{"n": -2}', b'{"n": 1}{"n": 1}', b"{}"], 3)
    run = on(broker)
    assert (faults(run), one(run, "rows").total_number) == ({"rows": 5, "n minimum": 2}, 10)
    assert places(one(run, "minimum")) == {"partition 2, offset 6": "-1", "partition 3, offset 1": "-2"}
    assert places(one(run, "rows"))["partition 2, offset 2"] == '{"n": '
    assert run.logs == ["Read 10 messages of t.", "Left out of t: 1 tombstone."]


def test_partitions_of_many_fetches_are_each_read_once_and_whole(broker):
    for partition, size in enumerate((1, 2500, 0, 20_000)):
        broker.send("t", numbers(*range(partition * 10**6, partition * 10**6 + size)), partition)
    run = on(broker, table("t", N | {"unique": True}))
    assert (run.result, one(run, "unique").total_number) == ("passed", 22_501)


def test_keys_that_appear_late_are_found(broker):
    broker.send("t", [*numbers(*range(300)), b'{"n": -1, "N": 1, "ssn": "\\ud800"}'])
    run = on(broker)
    assert {check.field for check in run.checks if check.type == "unknown"} == {"N", "ssn"}
    assert places(one(run, "minimum")) == {"partition 0, offset 300": "-1"}


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16"])
def test_the_servers_topic_and_encoding_are_used(broker, encoding):
    broker.send("shop.orders.v1", ['{"name": "Zoë"}'.encode(encoding)])
    server = {"encoding": encoding, "topic": "shop.{model}.v1"}
    assert on(broker, table("orders", column("name", "string", enum=["Zoë"])), server=server).result == "passed"


def test_it_stops_at_the_first_end_and_leaves_no_trace(broker):
    broker.send("t", numbers(1, 2))
    with serving(Gate(broker)) as gate:
        gate.on_fetch = lambda: broker.send("t", numbers(-1))
        run = on(gate, table("t", N), table("missing", N))
    assert (broken(run), one(run, "minimum").total_number) == ({}, 2)
    assert f"There is no topic missing on {gate.address}." in [check.reason for check in run.checks]
    assert set(broker.producer.list_topics(timeout=30).topics) == {"t"}
    reading = {kafka_gate.VERSIONS, kafka_gate.METADATA, kafka_gate.LIST_OFFSETS, kafka_gate.FETCH}
    assert gate.asked - {kafka_gate.FIND_COORDINATOR} == reading


def test_a_broker_that_stops_sending_is_an_error(broker):
    def hang_up():
        raise ConnectionError

    broker.send("t", numbers(1))
    with serving(Gate(broker)) as gate:
        gate.on_fetch = hang_up
        assert reason(on(gate, TIMEOUT="2")) == "Kafka sent nothing of partition 0 of t for 2 s."


def test_a_big_topic_is_cut_to_its_newest_messages_and_that_is_said(broker, monkeypatch):
    broker.send("t", numbers(-1, -1, *range(5)))
    broker.send("t", numbers(7), 1)
    monkeypatch.setattr(source, "MOST_MESSAGES", 6)
    by_default, asked_for = on(broker), on(broker, DATACONTRACT_KAFKA_MAX_MESSAGES="7")
    assert (by_default.result, one(by_default, "minimum").total_number) == ("warning", 6)
    assert faults(asked_for) == {"n minimum": 1}
    assert any(line.startswith("Only the newest 7 of the 8 offsets of t are read.") for line in asked_for.logs)
    assert faults(on(broker, MAX_MESSAGES="0")) == {"n minimum": 2}


def test_a_part_of_a_topic_tells_neither_its_size_nor_that_a_key_is_missing(broker):
    broker.send("t", numbers(1, 2, 3))
    broker.send("child", numbers(1))
    child = table("child", N | {"relationships": [{"to": "t.n"}]})
    run = on(broker, table("t", N, quality=[{"metric": "rowCount", "mustBe": 3}]), child, MAX_MESSAGES="2")
    assert {c.type: c.result for c in run.checks if c.result != "passed"} == dict.fromkeys(
        ("rowCount", "foreignKey"), "skipped"
    )


def test_schema_only_has_no_verdict_on_an_empty_topic(broker):
    broker.send("t", [None])
    assert one(on(broker, options={"schema_only": True}), "presence").result == "skipped"


def test_each_avro_message_is_read_with_its_own_schema(broker, registry):
    old, new = record(n="int"), record(note=["null", "string"], n=["null", "long", "string"])
    first, second = (registry.add("t-value", schema) for schema in (old, new))
    good = [first + as_avro(old, {"n": -1}), second + as_avro(new, {"note": "a", "n": "x"})]
    broker.send("t", [*good, *good, good[0] + b"\0", good[1][:-1], b"\0\0\0\0\x63\2", b"{}", None])
    run = in_avro(broker, N, column("note", "string", required=True), registry=registry)
    assert faults(run) == {"n minimum": 2, "n type": 2, "note required": 2, "rows": 4}
    assert places(one(run, "rows"))["partition 0, offset 6"] == "The registry has no Avro schema with id 99."


def test_avros_own_types_and_references(broker, registry):
    money = record("shop.Money", amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2})
    registry.add("shop/money", money)
    kinds = {
        "share": ["null", "float"],
        "id": {"type": "string", "logicalType": "uuid"},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "day": {"type": "int", "logicalType": "date"},
        "state": {"type": "enum", "name": "State", "symbols": ["NEW", "OLD"]},
        "raw": "bytes",
    }
    references = [{"name": "shop.Money", "subject": "shop/money", "version": 1}]
    frame = registry.add("t-value", record(**kinds, price="shop.Money"), references=references)
    row = {"share": 0.1, "id": "none", "at": datetime(2027, 1, 2, tzinfo=UTC), "day": date(2027, 1, 2)}
    row |= {"state": "OLD", "raw": b"\xff\0", "price": {"amount": Decimal("19.99")}}
    broker.send("t", [frame + as_avro(record(**kinds, price=money), row)])
    columns = [
        column("share", "number", maximum=0.1),
        column("id", "string", format="uuid"),
        column("at", "timestamp", maximum="2027-01-01T00:00:00Z"),
        column("day", "date", minimum="2027-01-02"),
        column("state", "string", enum=["NEW"]),
        column("raw", "string", maxLength=2),
        column("price", "object", properties=[column("amount", "number", multipleOf=0.01)]),
    ]
    assert faults(in_avro(broker, *columns, registry=registry)) == {"id format": 1, "at maximum": 1, "state enum": 1}
    with serving(Gate(broker)) as gate:
        assert in_avro(gate, *columns, registry=registry, options={"schema_only": True}).result == "passed"
    assert kafka_gate.FETCH not in gate.asked


@pytest.mark.parametrize("is_nullable", [True, False], ids=["as meshgov exports it", "as datacontract-cli does"])
@pytest.mark.parametrize("has_registry", [True, False])
def test_plain_avro_is_read_with_the_contracts_schema(broker, registry, is_nullable, has_registry):
    schema = record(n=["null", "long"], note=["null", "string"]) if is_nullable else record(n="long", note="string")
    rows = [{"n": None if is_nullable else 0, "note": "starts with a zero"}, {"n": -1, "note": "b"}]
    broker.send("t", [*(as_avro(schema, row) for row in rows), b"not Avro"])
    run = in_avro(broker, N, column("note", "string"), registry=has_registry and registry)
    assert faults(run) == {"n minimum": 1, "rows": 1}


def test_plain_avro_may_have_its_schema_in_a_file(broker, tmp_path):
    (tmp_path / "t.avsc").write_text(json.dumps(schema := record(extra="double", n="int")))
    broker.send("t", [as_avro(schema, {"extra": 1.5, "n": -1})])
    server = {"format": "avro", "customProperties": [{"property": "avroSchema", "value": "{object}.avsc"}]}
    assert faults(on(broker, server=server, options={"folder": tmp_path})) == {"n minimum": 1}
    (tmp_path / "t.avsc").write_text('{"type": "nothing"}')
    assert "t.avsc" in reason(on(broker, server=server, options={"folder": tmp_path}))


def test_a_registry_that_is_missing_or_refuses_is_an_error_and_no_bad_row(broker, registry):
    broker.send("t", [registry.add("t-value", schema := record(n="long")) + as_avro(schema, {"n": 1})])
    assert "Set MESHGOV_KAFKA_SCHEMA_REGISTRY_URL" in reason(in_avro(broker))
    registry.login = f"kim:{PASSWORD}"
    theirs = {
        "DATACONTRACT_KAFKA_SCHEMA_REGISTRY_USERNAME": "kim",
        "DATACONTRACT_KAFKA_SCHEMA_REGISTRY_URL": registry.url,
    }
    assert in_avro(broker, **theirs, DATACONTRACT_KAFKA_SCHEMA_REGISTRY_PASSWORD=PASSWORD).result == "passed"
    refused = reason(in_avro(broker, SCHEMA_REGISTRY_URL=registry.url.replace("//", "//kim:wrong-p4ss@")))
    assert ("MESHGOV_KAFKA_SCHEMA_REGISTRY_PASSWORD" in refused, "p4ss" in refused) == (True, False)


def test_a_password_travels_only_over_tls_that_is_trusted(broker, tmp_path):
    broker.send("t", numbers(1))
    pem, login = certificate(tmp_path / "broker.pem"), {"USER": "kim", "PASSWORD": PASSWORD}
    with serving(Gate(broker, pem, f"\0kim\0{PASSWORD}".encode())) as gate:
        assert "MESHGOV_KAFKA_SSL_CA" in reason(on(gate, **login))
        assert not gate.asked
        theirs = {"DATACONTRACT_KAFKA_SASL_USERNAME": "kim", "DATACONTRACT_KAFKA_SASL_PASSWORD": PASSWORD}
        assert on(gate, SSL_CA=pem, **theirs).result == "passed"
        refused = reason(on(gate, SSL_CA=pem, **login | {"PASSWORD": "wrong-p4ss"}))
    assert ("Check MESHGOV_KAFKA_USER and MESHGOV_KAFKA_PASSWORD" in refused, "p4ss" in refused) == (True, False)


def test_a_client_may_sign_in_with_a_certificate(broker, tmp_path):
    broker.send("t", numbers(1))
    pem, own = certificate(tmp_path / "broker.pem"), certificate(tmp_path / "client.pem")
    with serving(Gate(broker, pem, clients=own)) as gate:
        assert on(gate, SSL_CA=pem, SSL_CERT=own, SSL_KEY=own).result == "passed"
        assert on(gate, SSL_CA=pem, TIMEOUT="2").result == "error"


@pytest.mark.parametrize(
    ("server", "variables", "said"),
    [
        ({}, {"USER": "kim"}, "Set MESHGOV_KAFKA_PASSWORD"),
        ({}, {"USER": "kim", "PASSWORD": PASSWORD, "SASL_MECHANISM": "magic"}, "SCRAM-SHA-512"),
        ({}, {"SSL_CA": "nowhere.pem"}, "ssl.ca.location"),
        ({}, {"MAX_MESSAGES": "-1"}, "MESHGOV_KAFKA_MAX_MESSAGES must be a whole number"),
        ({"format": "protobuf"}, {}, "JSON and Avro, not protobuf"),
        ({"encoding": "rot13"}, {}, "There is no encoding rot13"),
        ({"topic": "my orders"}, {}, "my orders cannot be the name of a topic"),
    ],
)
def test_a_wrong_setting_is_named(broker, server, variables, said):
    broker.send("t", numbers(1))
    assert said in reason(on(broker, server=server, **variables))


def test_a_broker_that_is_not_there_is_named(broker, capfd):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{taken.getsockname()[1]}"
        assert reason(on(broker, server={"host": host}, TIMEOUT="1")).startswith(f"Cannot reach Kafka at {host} in 1 s")
    assert capfd.readouterr().err == ""


def test_a_missing_driver_is_named(broker, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    for name in ("cluster", "source"):
        monkeypatch.delitem(sys.modules, f"contracts.platforms.kafka.{name}")
    assert "meshgov[kafka]" in reason(on(broker))
