import jwt
import pyarrow as pa
import pytest

from meshgov.core.errors import Invalid
from meshgov.demo.postgres import free_port
from tests.data import clusters
from tests.data.clusters import answers, refusal, rule
from tests.data.helpers import checked, column, faults, on, one, table
from tests.support.servers import PASSWORD, eventually

pytestmark = clusters.on_host("trino")
ORDERS = table("orders", column("n", "integer", minimum=0))


class TestShared(clusters.Shared):
    driver = extra = "trino"


def test_its_own_types(host):
    uuid, zoned = "UUID '123e4567-e89b-12d3-a456-426614174000'", "TIMESTAMP '2027-01-01 {}'"
    times = zoned.format("09:00:00 Asia/Tokyo"), zoned.format("00:00:00 UTC")
    sizes = {"key": column("", "string"), "value": column("", "integer", minimum=0)}
    types = {
        "code": ("CAST('ab' AS char(3))", "CAST('abc' AS char(3))", column("", "string", enum=["ab"], minLength=2)),
        "id": (uuid, uuid, column("", "string", format="uuid", unique=True)),
        "ip": ("IPADDRESS '10.0.0.1'", "IPADDRESS '11.0.0.1'", column("", "string", pattern=r"^10\.")),
        "bytes": ("X'ff'", "X'ff'", column("", "string", unique=True)),
        "single": ("REAL '0.1'", "REAL '0.2'", column("", "number", maximum=0.1)),
        "price": ("0.1", "0.10000000000000000001", column("", "number", maximum=0.1)),
        "clock": ("TIME '10:00:00'", "TIME '10:00:00.5'", column("", "time", maximum="10:00:00")),
        "seen": (*times, column("", "timestamp", unique=True)),
        "fine": (
            zoned.format("00:00:00"),
            zoned.format("00:00:00.000000001"),
            column("", "timestamp", maximum="2027-01-01T00:00:00"),
        ),
        "body": (
            """JSON '{"n": 1}'""",
            """JSON '{"n": null}'""",
            column("", "object", properties=[column("n", "integer", required=True)]),
        ),
        "sizes": ("MAP(ARRAY['s'], ARRAY[1])", "MAP(ARRAY['s'], ARRAY[-1])", column("", "map", map=sizes)),
        "keyed": (
            "MAP(ARRAY['s'], ARRAY[1])",
            "MAP(ARRAY['m'], ARRAY[1])",
            column("", "object", properties=[column("s", required=True)]),
        ),
        "box": (
            *(
                f"""CAST(ROW(ARRAY[{uuid}], {time}) AS row("a b" array(uuid), at timestamp with time zone))"""
                for time in times
            ),
            column("", "object", unique=True),
        ),
    }
    rows = ", ".join(f"({', '.join(parts[at] for parts in types.values())})" for at in (0, 1))
    host.run(f"CREATE TABLE kinds AS SELECT * FROM (VALUES {rows}) AS given ({', '.join(types)})")
    run = on(host, table("kinds", *(parts[2] | {"name": name} for name, parts in types.items())))
    assert sorted((key.split()[0].split(".")[0], n) for key, n in faults(run).items()) == [
        (name, 1) for name in sorted(types)
    ]
    assert all(check.samples for check in run.checks if check.result == "failed" and check.type != "required")


def test_views_and_other_schemas_and_catalogs(host):
    host.load("orders", pa.table({"n": [1, -1]}))
    host.run("CREATE SCHEMA marts", "CREATE VIEW marts.top AS SELECT n FROM orders")
    nodes = table("nodes", column("coordinator", "boolean", enum=[False]), physicalName="system.runtime.nodes")
    assert faults(on(host, ORDERS | {"physicalName": "marts.TOP"}, nodes)) == {"n minimum": 1, "coordinator enum": 1}


def test_schema_only_reads_no_row(host):
    host.load("orders", pa.table({"n": [1]}))
    host.run("CREATE VIEW trap AS SELECT IF(n = 1, fail('was read'), n) AS n FROM orders")
    assert on(host, ORDERS | {"name": "trap"}, schema_only=True).result == "passed"
    assert "was read" in one(on(host, ORDERS | {"name": "trap"}), "minimum").reason


def test_a_late_rule_stops_on_the_server(host):
    host.load("numbers", pa.table({"n": range(500)}))
    run = on(host, table("numbers", column("n"), quality=[rule(clusters.ENDLESS)]), rule_seconds=0.3)
    assert one(run, "sql").reason == "the query took over 0.3 s"
    states = "SELECT DISTINCT state FROM system.runtime.queries WHERE source = 'meshgov' AND query LIKE '%d.n%'"
    eventually(lambda: host.run(states) == [["FAILED"]])


def test_rules_may_use_its_functions_and_define_none(host):
    host.load("orders", pa.table({"n": [1]}))
    fine = "SELECT count_if(any_match(ARRAY[n], x -> x < 0)) FROM memory.shop.orders"
    own = "WITH FUNCTION abs(x bigint) RETURNS bigint RETURN 0 SELECT abs(n) FROM orders"
    assert answers(on(host, ORDERS | {"quality": [rule(fine)]})) == {fine: "passed"}
    with pytest.raises(Invalid, match="abs"):
        on(host, ORDERS | {"quality": [rule(own)]})


@pytest.mark.parametrize("way", ["password", "token", "certificate", "name"])
def test_each_way_to_sign_in(host, way):
    host.load("orders", pa.table({"n": [-1]}))
    token = jwt.encode({"sub": "robot"}, (host.folder / "server.pem").read_text(), "RS256")
    variables, user = {
        "password": ({"USERNAME": "checker", "PASSWORD": PASSWORD}, "checker"),
        "token": ({"AUTHENTICATION": "jwt", "JWT_TOKEN": f"{token}\n", "USERNAME": "unused"}, "robot"),
        "certificate": ({"SSLCERT": str(host.folder / "server.pem")}, "CN=checker"),
        "name": ({"USERNAME": "kim", "PORT": str(host.plain_port)}, "kim"),
    }[way]
    environment = host.tls | {f"DATACONTRACT_TRINO_{name}": value for name, value in variables.items()}
    spec = ORDERS | {"quality": [rule("SELECT current_user FROM orders", mustBe=user)]}
    assert faults(checked(host.server, spec, environment=environment)) == {"n minimum": 1}


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"PASSWORD": "not-the-p4ss"}, "MESHGOV_TRINO_PASSWORD"),
        ({"PASSWORD": "not-the-p4ss-東京"}, "MESHGOV_TRINO_PASSWORD"),
        ({"PASSWORD": "", "SECURE": "true"}, "MESHGOV_TRINO_PASSWORD"),
        ({"PASSWORD": ""}, "MESHGOV_TRINO_PASSWORD"),
        ({"USER": ""}, "Set MESHGOV_TRINO_USER"),
        ({"JWT_TOKEN": "not-the-p4ss"}, "MESHGOV_TRINO_JWT_TOKEN"),
        ({"JWT_TOKEN": "not-the-p4ss\nx"}, "is no token"),
        ({"AUTHENTICATION": "jwt"}, "Set MESHGOV_TRINO_JWT_TOKEN"),
        ({"AUTHENTICATION": "magic"}, "must be basic"),
        ({"SSLROOTCERT": ""}, "certificate verify failed"),
    ],
)
def test_a_failed_sign_in_says_what_to_set(host, variables, words):
    reason = refusal(host.server, host.environment | {f"MESHGOV_TRINO_{k}": v for k, v in variables.items()})
    assert words in reason
    assert "p4ss" not in reason


def test_a_password_is_never_sent_without_tls(host):
    assert "only over TLS" in refusal(
        host.server | {"port": host.plain_port, "host": "http://127.0.0.1"}, host.environment
    )


def test_what_is_missing_is_named(host):
    assert "Check the host and the port" in refusal(host.server | {"port": free_port()}, host.environment)
    for key in ("catalog", "schema"):
        run = checked(host.server | {key: "nowhere"}, ORDERS, environment=host.environment)
        assert f"{key} 'nowhere'" in one(run, "presence").reason.lower()
