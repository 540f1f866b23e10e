import random

import pyarrow as pa
import pytest

from contracts.platforms.warehouses.clickhouse import endpoint
from meshgov.demo.postgres import free_port
from tests.data import clusters, reference
from tests.data.clusters import answers, refusal, rule
from tests.data.helpers import broken, checked, column, faults, on, one, table
from tests.support.servers import PASSWORD, eventually

pytestmark = clusters.on_host("clickhouse")


class TestShared(clusters.Shared):
    driver, extra = "clickhouse_connect", "clickhouse"


def made(host, name, columns, rows, engine="MergeTree ORDER BY ()"):
    filled = [f"INSERT INTO {name} SELECT {row}" for row in rows]
    host.run(f"CREATE OR REPLACE TABLE {name} ({columns}) ENGINE {engine}", *filled, optimize_on_insert=0)


def account(host, user, **more):
    return (
        host.environment | {"MESHGOV_CLICKHOUSE_USER": user} | {f"MESHGOV_CLICKHOUSE_{k}": v for k, v in more.items()}
    )


@pytest.mark.parametrize("user", ["checker", "reader"])
def test_its_own_types(host, user):
    uuid = "'123e4567-e89b-12d3-a456-426614174000'"
    types = {
        "state": ("Enum8('new' = 1, 'a, (b' = 2)", "'new'", "'a, (b'", column("", "string", enum=["new", "gone"])),
        "city": ("LowCardinality(Nullable(String))", "'x'", "NULL", column("", "string", required=True)),
        "code": ("FixedString(3)", "'ab'", "'abc'", column("", "string", maxLength=2)),
        "id": ("UUID", uuid, uuid, column("", "string", format="uuid", unique=True)),
        "ip": ("IPv4", "'10.0.0.1'", "'11.0.0.1'", column("", "string", pattern=r"^10\.")),
        "huge": ("UInt256", "1", "toUInt256('1' || repeat('0', 70))", column("", "integer", maximum=10**69)),
        "tiny": ("UInt8", "1", "255", column("", "integer", enum=[1, 511, -1])),
        "flag": ("UInt8", "1", "0", column("", "boolean", enum=[True])),
        "single": ("Float32", "0.1", "0.2", column("", "number", maximum=0.1)),
        "price": ("Decimal(38, 20)", "'0.1'", "'0.10000000000000000001'", column("", "number", maximum=0.1)),
        "total": ("SimpleAggregateFunction(sum, UInt64)", "1", "9", column("", "integer", maximum=5)),
        "day": ("Date", "'2027-01-01'", "'1970-01-01'", column("", "date", minimum="2000-01-01")),
        "clock": ("Time64(3)", "'10:00:00'", "'10:00:00.5'", column("", "time", maximum="10:00:00")),
        "seen": ("DateTime", "1798761600", "1798761601", column("", "timestamp", maximum="2027-01-01T00:00:00Z")),
        "either": ("Dynamic", "1", "'1'", column("", "integer")),
    }
    columns = ", ".join(f"{name} {kind}" for name, (kind, *_) in types.items())
    made(host, "kinds", columns, [", ".join(parts[at] for parts in types.values()) for at in (1, 2)])
    spec = table("kinds", *(parts[3] | {"name": name} for name, parts in types.items()))
    run = on(host, spec, environment=account(host, user))
    assert sorted((key.split()[0], count) for key, count in faults(run).items()) == [
        (name, 1) for name in sorted(types)
    ]
    assert [sample.value for sample in one(run, "maximum", "seen").samples] == ["2027-01-01 00:00:01"]


def test_nested_maps_and_json(host):
    columns = "lines Nested(sku String, n Int8), sizes Map(String, Int8), body JSON, box Tuple(`a b` JSON)"
    good = (
        """['a'], [1], map('s', 1), '{"id": 9007199254740993, "at": "2027-01-01T02:00:00+02:00"}', tuple('{"n": 1}')"""
    )
    bad = """['b', ''], [0, 0], map('xl', -1), '{"id": "1", "at": "2027-01-01T00:00:01Z"}', tuple('{}')"""
    made(host, "nests", columns, [good, bad])
    line = column("", "object", properties=[column("sku", "string", minLength=1), column("n", "integer", minimum=1)])
    body = [column("id", "integer"), column("at", "timestamp", enum=["2027-01-01T00:00:00Z"])]
    inner = column("a b", "object", properties=[column("n", "integer", required=True)])
    spec = table(
        "nests",
        column("lines", "array", items=line, maxItems=1),
        column("sizes", "object", properties=[column("s", "integer", required=True)]),
        column("body", "object", properties=body),
        column("box", "object", properties=[inner]),
    )
    run = on(host, spec)
    once = (
        "lines maxItems",
        "lines.sku minLength",
        "sizes.s required",
        "body.id type",
        "body.at enum",
        "box.a b.n required",
    )
    assert faults(run) == dict.fromkeys(once, 1) | {"lines.n minimum": 2}
    assert not [check for check in run.checks if check.result == "warning"]
    doubted = on(host, spec, environment=account(host, "reader"))
    assert "session_timezone" in one(doubted, "reading", "body").reason


def test_what_cannot_be_null_is_not_taken_for_present(host):
    columns = "lists Map(String, Array(Int8)), box Nullable(Tuple(n Int8, list Array(Int8)))"
    made(host, "boxes", columns, ["map(), NULL"])
    wanted = column("list", "array", required=True, minItems=1)
    spec = [
        column("lists", "object", properties=[wanted]),
        column("box", "object", properties=[column("n", "integer", minimum=1), wanted]),
    ]
    run = on(host, table("boxes", *spec))
    assert broken(run) == {}
    assert {check.field for check in run.checks if check.result == "skipped"} == {"lists.list", "box.list"}


def test_an_empty_table_has_no_newest_time(host):
    made(host, "loads", "at DateTime", [])
    fresh = {"slaProperties": [{"property": "freshness", "value": 100, "unit": "y", "element": "at"}]}
    assert one(on(host, table("loads", column("at", "timestamp")), terms=fresh), "freshness").result == "failed"


def test_views_and_other_databases(host):
    host.load("orders", pa.table({"n": [1, -1]}))
    host.run(
        "CREATE DATABASE IF NOT EXISTS marts",
        "CREATE OR REPLACE VIEW marts.`Top\\\\` AS SELECT n AS `n\\\\` FROM shop.orders",
    )
    assert faults(on(host, table("top", column("n\\", "integer", minimum=0), physicalName="marts.top\\"))) == {
        "n\\ minimum": 1
    }


def test_schema_only_reads_no_row(host):
    host.run("CREATE OR REPLACE VIEW trap AS SELECT throwIf(number = 0, 'was read') AS n FROM numbers(1)")
    spec = table("trap", column("n", "integer", minimum=1))
    assert on(host, spec, schema_only=True).result == "passed"
    assert "was read" in one(on(host, spec), "minimum").reason


def test_a_query_may_be_longer_than_the_usual_limit(host):
    host.load("codes", pa.table({"code": ["0" * 100, "other"]}))
    listed = {"metric": "invalidValues", "arguments": {"validValues": [f"{n:0100}" for n in range(3000)]}, "mustBe": 0}
    assert faults(on(host, table("codes", column("code", "string", quality=[listed])))) == {"code invalidValues": 1}


def test_final_reads_merged_rows(host):
    made(host, "versions", "id Int8", ["arrayJoin([1, 1])"], "ReplacingMergeTree ORDER BY id")
    spec = table("versions", column("id", "integer", primaryKey=True))
    assert faults(on(host, spec)) == {"id primaryKey": 1}
    assert faults(on(host, spec, environment=account(host, "checker", FINAL="true"))) == {}


@pytest.mark.parametrize("seed", range(100, 106))
def test_an_account_that_may_change_no_setting_gets_the_same_counts(host, seed):
    tables, data = reference.random_case(random.Random(seed), host.lacks)
    for name, rows in data.items():
        host.load(name, rows)
    assert faults(on(host, *tables, environment=account(host, "reader"))) == reference.expected(tables, data)


def test_a_late_rule_is_killed_where_no_limit_may_be_set(host):
    host.load("numbers", pa.table({"n": range(500)}))
    spec = table("numbers", column("n"), quality=[rule(clusters.ENDLESS)])
    assert (
        one(on(host, spec, environment=account(host, "reader"), rule_seconds=0.3), "sql").reason
        == "the query took over 0.3 s"
    )
    eventually(lambda: host.run("SELECT count() FROM system.processes") == "1\n")


def test_a_late_rule_is_given_up_where_it_may_not_be_killed(host):
    host.load("numbers", pa.table({"n": range(500)}))
    spec = table("numbers", column("n"), quality=[rule(clusters.ENDLESS)])
    run = on(host, spec, environment=account(host, "powerless"), rule_seconds=0.3)
    host.run("KILL QUERY WHERE query LIKE 'SELECT%d.%' SYNC")
    assert one(run, "sql").reason == "the query took over 0.3 s"


def test_a_profile_that_guesses_is_overruled_or_refused(host):
    made(host, "many", "n UInt64", ["number FROM numbers(300000)"])
    spec = table("many", column("n", "integer", unique=True))
    assert faults(on(host, spec, environment=account(host, "guesser"))) == {}
    assert "may not set read_overflow_mode" in refusal(host.server, account(host, "locked_guesser"))


def test_rules_may_use_its_functions_and_reach_no_other_table(host):
    host.load("orders", pa.table({"n": [1, 2]}))
    host.load("salaries", pa.table({"n": [1]}))
    refused = {
        "SELECT count() FROM orders WHERE n IN salaries": "after IN",
        "SELECT count() FROM orders WHERE n GLOBAL NOT IN ((shop.salaries))": "after IN",
        "SELECT count() FROM orders SETTINGS max_execution_time = 0": "SETTINGS",
        "SELECT count() FROM orders FORMAT JSON": "FORMAT",
        "SELECT n APPLY(hostName) FROM orders": "APPLY",
        "SELECT length(arrayMap(getSetting, ['max_threads'])) FROM orders": "by its name",
        "SELECT dictGet('d', 'a', 1) FROM orders": "dictGet",
    }
    fine = ["SELECT countIf(empty(toString(n)) OR n IN (7) OR has(arrayMap(x -> x, [8]), n)) FROM {object}"]
    fine += ["SELECT count() FROM orders WHERE n NOT IN (SELECT n FROM orders)"]
    found = answers(on(host, table("orders", column("n"), quality=[*map(rule, [*refused, *fine])])))
    assert {query: found[query] for query in fine} == dict.fromkeys(fine, "passed")
    assert {query: found[query] for query, words in refused.items() if words not in found[query]} == {}


def test_the_session_cannot_write(host):
    def opened(*arguments):
        source = host.opened(*arguments)
        with pytest.raises(Exception, match="readonly"):
            source.execute("CREATE TABLE written ENGINE Memory AS SELECT 1")
        return source

    host.load("orders", pa.table({"n": [1]}))
    assert on(host, table("orders", column("n", "integer")), opened=opened).result == "passed"


def test_tls_and_the_variables_of_datacontract_cli(host):
    host.load("orders", pa.table({"n": [1]}))
    given = {"USERNAME": "checker", "PASSWORD": PASSWORD, "SECURE": "true", "PORT": str(host.tls_port)}
    given = {f"DATACONTRACT_CLICKHOUSE_{name}": value for name, value in given.items()}
    assert "certificate verify failed" in refusal(host.server, given)
    given["MESHGOV_CLICKHOUSE_SSLROOTCERT"] = host.certificate
    assert checked(host.server, table("orders", column("n", "integer")), environment=given).result == "passed"


def test_what_is_wrong_with_a_server_is_named(host):
    wrong = refusal(host.server, account(host, "checker", PASSWORD="not-the-p4ss"))
    assert "MESHGOV_CLICKHOUSE_PASSWORD" in wrong
    assert "not-the-p4ss" not in wrong
    assert "MESHGOV_CLICKHOUSE_PASSWORD" in refusal(host.server, {})
    assert "nowhere does not exist" in refusal(host.server | {"database": "nowhere"}, host.environment)
    assert "HTTP port" in refusal(host.server | {"port": free_port()}, host.environment)
    for name, value, words in (
        ("SECURE", "maybe", "true or false"),
        ("SSLROOTCERT", "no.pem", "no file"),
        ("PORT", "x", "no number"),
    ):
        assert words in refusal(host.server, account(host, "checker", **{name: value}))


def test_native_ports_become_http_ports(host):
    assert endpoint("a", 9000, None) == ("a", 8123, False)
    assert endpoint("a", 9440, None) == endpoint("https://a/", None, None) == ("a", 8443, True)
    assert endpoint("a.clickhouse.cloud", None, None)[1:] == (8443, True)
