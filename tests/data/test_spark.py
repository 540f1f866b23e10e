import random
import shutil

import pyarrow as pa
import pytest

from meshgov.demo.postgres import free_port
from tests.data import clusters, reference
from tests.data.clusters import answers, command, refusal, rule
from tests.data.helpers import checked, column, faults, on, one, table
from tests.data.hosts.spark import LOOPBACK, entry
from tests.support.servers import PASSWORD, eventually

pytestmark = clusters.on_host("spark")
ORDERS = table("orders", column("n", "integer", minimum=0))
ODD = {"session.timeZone": "America/New_York", "ansi.enabled": "false", "timestampType": "TIMESTAMP_NTZ"}
ODD |= {"parser.escapedStringLiterals": "true", "caseSensitive": "true"}


class TestShared(clusters.Shared):
    driver, extra = "pyspark", "spark"


@pytest.fixture(params=["classic", "connect"])
def session(host, request):
    """A user's own, with settings that are far from ours."""
    from pyspark.sql.connect.session import SparkSession

    is_classic = request.param == "classic"
    made = host.session.newSession() if is_classic else SparkSession(f"{host.server['location']}/;token={PASSWORD}")
    for key, value in ODD.items():
        made.conf.set(f"spark.sql.{key}", value)
    yield made
    if not is_classic:
        made.client.close()


def state(session):
    settings = dict(session.sql("SET").collect())
    return settings, sorted(row.viewName for row in session.sql("SHOW VIEWS").collect())


def on_frames(frames, *tables, **options):
    from contracts.platforms.warehouses.spark import SparkFrames

    def opened(contract, server, options):
        return SparkFrames(contract, server, options, {t: frames[t.name] for t in contract.tables if t.name in frames})

    return checked(entry(), *tables, opened=opened, **options)


def test_its_own_types(host):
    sizes = {"key": column("", "string"), "value": column("", "integer", minimum=0)}
    required = [column("a:b, c", "integer", required=True)]
    types = {
        "code": ("CHAR(3)", "'ab'", "'abc'", column("", "string", enum=["ab"], maxLength=3)),
        "city": (
            "STRING COLLATE UTF8_LCASE",
            "'a'",
            "'A'",
            column("", "string", enum=["a"], unique=True, pattern="^[aA]"),
        ),
        "bytes": ("BINARY", "X'ff'", "X'ff'", column("", "string", unique=True)),
        "single": ("FLOAT", "0.1", "0.2", column("", "number", maximum=0.1)),
        "price": ("DECIMAL(38, 20)", "0.1", "0.10000000000000000001", column("", "number", maximum=0.1)),
        "body": (
            "VARIANT",
            """parse_json('{"a:b, c": 1}')""",
            "parse_json('{}')",
            column("", "object", properties=required),
        ),
        "box": ("STRUCT<`a:b, c`: INT>", "struct(1)", "struct(NULL)", column("", "object", properties=required)),
        "keyed": ("MAP<STRING, INT>", "map('a:b, c', 1)", "map('x', 1)", column("", "object", properties=required)),
        "sizes": ("MAP<STRING, INT>", "map('s', 1)", "map('s', -1)", column("", "map", map=sizes)),
        "maps": (
            "ARRAY<MAP<INT, INT>>",
            "array(map(1, 1))",
            "array(map(1, 1), map(1, 1))",
            column("", "array", uniqueItems=True),
        ),
    }
    host.run(
        f"CREATE TABLE shop.kinds ({', '.join(f'{name} {parts[0]}' for name, parts in types.items())}) USING parquet",
        *(f"INSERT INTO shop.kinds SELECT {', '.join(parts[at] for parts in types.values())}" for at in (1, 2)),
    )
    run = on(host, table("kinds", *(parts[3] | {"name": name} for name, parts in types.items())))
    assert sorted((key.split()[0].split(".")[0], n) for key, n in faults(run).items()) == [
        (name, 1) for name in sorted(types)
    ]


def test_views_and_other_schemas(host):
    host.load("orders", pa.table({"n": [1, -1]}))
    host.run("CREATE DATABASE marts", "CREATE VIEW marts.top AS SELECT n FROM shop.orders")
    run = checked(
        host.server | {"catalog": "spark_catalog"}, ORDERS | {"physicalName": "marts.TOP"}, environment=host.environment
    )
    assert faults(run) == {"n minimum": 1}


def test_schema_only_reads_no_row(host):
    host.run("CREATE VIEW shop.trap AS SELECT IF(id = 0, raise_error('was read'), id) AS n FROM range(1)")
    assert on(host, ORDERS | {"name": "trap"}, schema_only=True).result == "passed"
    assert "was read" in one(on(host, ORDERS | {"name": "trap"}), "minimum").reason


def test_rules_run_no_program_and_read_no_variable(host):
    host.load("orders", pa.table({"n": [1]}))
    refused = {
        "SELECT TRANSFORM(n) USING 'cat' AS m FROM orders": "runs a program",
        "SELECT secret('a', 'b') FROM orders": "reads a secret",
        "SELECT reflect('java.lang.Math', 'abs', n) FROM orders": "reflect",
    }
    kept = rule("SELECT length('${system:java.version}') + pmod(n, 1) FROM orders", mustBe=22)
    found = answers(on(host, ORDERS | {"quality": [kept, *map(rule, refused)]}))
    assert found[kept["query"]] == "passed"
    assert {query: found[query] for query, words in refused.items() if words not in found[query]} == {}


def test_what_is_wrong_with_a_server_is_named(host):
    wrong = refusal(host.server, {"MESHGOV_SPARK_TOKEN": "not-the-p4ss"})
    assert "MESHGOV_SPARK_TOKEN" in wrong
    assert "MESHGOV_SPARK_TOKEN" in refusal(host.server, {})
    gone = refusal(entry(location="${AT}"), {"AT": f"sc://127.0.0.1:{free_port()}/;token=not-the-p4ss"})
    assert "Check the host and the port" in gone
    malformed = refusal(entry(location="${AT}"), {"AT": f"sc://127.0.0.1:{free_port()}/path;token=not-the-p4ss"})
    assert "must look like" in malformed
    assert "p4ss" not in wrong + gone + malformed
    assert "is running here" in refusal(entry(location="local[1]"), {})
    run = checked(host.server | {"schema": "nowhere"}, ORDERS, environment=host.environment)
    assert "nowhere" in one(run, "presence").reason


def test_the_active_session_is_used_with_its_temporary_views_and_left_running(host):
    host.session.sql("SELECT -1 AS n").createOrReplaceTempView("orders")
    before = state(host.session)
    assert faults(checked(entry(), ORDERS | {"quality": [rule("SELECT sum(n) + 1 FROM orders")]})) == {"n minimum": 1}
    assert state(host.session) == before
    host.session.catalog.dropTempView("orders")


def test_a_master_url_starts_a_session(host, tmp_path):
    host.load("orders", pa.table({"n": [-17]}))
    (path,) = host.session.table("shop.orders").inputFiles()
    spec = ORDERS | {"physicalName": f'parquet."{path}"', "quality": [rule("SELECT max(nowhere) FROM {object}")]}
    java = LOOPBACK | {"PATH": f"{shutil.which('java').removesuffix('/java')}:/usr/bin:/bin"}
    done = command(tmp_path, entry(location="local[1]"), spec, environment=java)
    assert (done.returncode, "-17" in done.stdout, "nowhere" in done.stderr) == (1, True, False)
    done = command(tmp_path, entry(location="local[1]"), ORDERS, environment=java | {"JAVA_HOME": str(tmp_path)})
    assert (done.returncode, "Java is installed" in " ".join(done.stdout.split())) == (2, True)
    done = command(tmp_path, entry(), ORDERS, environment={})
    assert (done.returncode, "needs its location" in " ".join(done.stdout.split())) == (2, True)


@pytest.mark.parametrize("seed", range(100, 103))
def test_frames_get_the_counts_of_the_reference_whatever_the_settings(host, session, seed):
    tables, data = reference.random_case(random.Random(seed))
    for name, rows in data.items():
        host.load(name, rows)
    frames, before = {name: session.table(f"shop.{name}") for name in data}, state(session)
    assert faults(on_frames(frames, *tables, samples=False)) == reference.expected(tables, data)
    assert state(session) == before


def test_times_in_frames_do_not_depend_on_the_sessions_zone(session):
    # The frame's own text is in New York's time, and stays so: that is 05:00 in UTC.
    frame = session.sql(
        "SELECT timestamp_seconds(1798761600 + id * 3600) AS seen, timestamp_seconds(1798761600) AS day,"
        "CAST(concat('2027-01-01 00:00:0', id * 0) AS TIMESTAMP_LTZ) AS own,"
        "'2027-01-01 00:00:00' AS text FROM range(3)"
    )
    frame.createTempView("mine")
    before, midnight = state(session), "2027-01-01T00:00:00Z"
    columns = [
        column("seen", "timestamp", maximum="2027-01-01T01:00:00Z"),
        column("day", "date", enum=["2027-01-01"]),
        column("own", "timestamp", enum=["2027-01-01T05:00:00Z"]),
        column("text", "timestamp", physicalType="text", enum=[midnight]),
    ]
    fresh = {"slaProperties": [{"property": "freshness", "value": 3, "unit": "h", "element": "seen"}]}
    run = on_frames({"times": frame}, table("times", *columns), terms=fresh)
    assert [sample.value for sample in one(run, "maximum").samples] == ["2027-01-01 02:00:00"]
    assert (set(faults(run)), one(run, "freshness").value) == (
        {"seen maximum", "seen freshness"},
        (30 * 24 + 10) * 3600,
    )
    rules = [rule("SELECT sum(hour(seen)) FROM {object}", mustBe=3), rule("SELECT max(CAST(text AS int)) FROM times")]
    run = on_frames({"times": frame}, table("times", *columns, quality=rules), where="seen >= '2027-01-01 01:00:00'")
    assert [check.result for check in run.checks if check.type in ("sql", "enum")] == ["error", *["passed"] * 4]
    assert one(run, "maximum").total_number == 2
    assert state(session) == before


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_floats_beyond_a_bigint_are_judged(session, ansi):
    session.conf.set("spark.sql.ansi.enabled", ansi)
    frame = session.sql("SELECT n, n AS m FROM explode(array(1e19, 2, -0.5, double('NaN'), double('inf'))) AS t (n)")
    spec = table("floats", column("n", "integer"), column("m", "number", multipleOf=2))
    assert faults(on_frames({"floats": frame}, spec)) == {"n type": 3, "m multipleOf": 3}


def test_a_cached_frame_stays_cached(session):
    frame = session.sql("SELECT id - 1 AS n FROM range(3)").cache()
    assert faults(on_frames({"orders": frame}, ORDERS)) == {"n minimum": 1}
    assert frame.storageLevel.useMemory
    frame.unpersist()


def test_a_table_with_no_frame_or_with_a_stream_is_skipped(session):
    frames = {"orders": session.sql("SELECT NULL AS n"), "stream": session.readStream.format("rate").load()}
    run = on_frames(frames, ORDERS, table("absent", column("n")), table("stream", column("value")))
    assert {(c.model, c.result) for c in run.checks} == {
        ("orders", "passed"),
        ("absent", "skipped"),
        ("stream", "skipped"),
    }


def test_a_late_rule_on_a_frame_is_cancelled(host, session):
    spec = table("numbers", column("n"), quality=[rule(clusters.ENDLESS)])
    run = on_frames({"numbers": session.sql("SELECT id AS n FROM range(500)")}, spec, rule_seconds=1)
    assert one(run, "sql").reason == "the query took over 1 s"
    # A job counts as cancelled before its tasks have stopped.
    executors = host.session.sparkContext._jsc.sc().statusTracker().getExecutorInfos
    eventually(lambda: not sum(executor.numRunningTasks() for executor in executors()), 180)


def test_frames_of_two_sessions_are_refused(host, session):
    frames = {"orders": session.range(1), "more": host.session.range(1)}
    assert "different Spark sessions" in one(on_frames(frames, ORDERS, table("more", column("id"))), "presence").reason
