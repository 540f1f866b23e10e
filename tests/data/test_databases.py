"""What is particular to PostgreSQL, MySQL, SQLite and DuckDB."""

import contextlib
import sys

import duckdb
import pyarrow as pa
import pytest

from contracts.formats.loading import Loaded
from contracts.platforms.sql.warehouse import Warehouse
from meshgov.core.errors import Invalid
from meshgov.demo.postgres import free_port
from tests.data.helpers import broken, checked, column, faults, on, one, table


def only(*names):
    hosts = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
    return pytest.mark.parametrize("host", hosts, indirect=True)


@pytest.fixture
def queries(monkeypatch):
    """Each query on the table `big`, with how many rows it brought."""
    seen, execute = [], Warehouse.execute

    def spy(self, query, seconds=None):
        rows = execute(self, query, seconds)
        seen.extend([len(rows)] * ('"big"' in query.replace("`", '"')))
        return rows

    monkeypatch.setattr(Warehouse, "execute", spy)
    return seen


@only("postgres", "mysql")
def test_one_scan_does_all_and_only_failed_checks_fetch_rows(host, queries):
    host.load("big", pa.table({"id": range(1000), "code": ["a"] * 1000}))
    code = column("code", "string", required=True, pattern="^a$", enum=["a"], maxLength=1)
    assert on(host, table("big", column("id", "integer", primaryKey=True, minimum=0), code)).result == "passed"
    on(host, table("big", column("id", "integer", minimum=500), code), schema_only=True)
    assert queries == [1]
    assert faults(on(host, table("big", column("id", "integer", minimum=500), code))) == {"id minimum": 500}
    assert queries == [1, 1, 5]


@only("postgres")
def test_postgresqls_own_types(host):
    host.run("""
        CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE TYPE place AS (city text, zip int);
        CREATE DOMAIN amount AS numeric(9, 2); CREATE DOMAIN price AS amount; CREATE SCHEMA "Odd.one";
        CREATE TABLE "Odd.one".native (id uuid, mood mood, moods mood[], price price, cost money, place place,
            places place[], sizes int[], extra json, code char(3), host inet, wait interval, photo bytea);
        INSERT INTO "Odd.one".native VALUES (gen_random_uuid(), 'sad', '{glad,sad}', -1, 2.5, ('Köln', NULL),
            ARRAY[('Bonn', 1)::place], '{1,1,NULL}', '{"k": "7"}', 'a', '10.0.0.1', '1 day', 'x');
        CREATE VIEW "Odd.one".seen AS TABLE "Odd.one".native;
        GRANT USAGE ON SCHEMA "Odd.one" TO checker; GRANT SELECT ON "Odd.one".seen TO checker""")
    place = [column("city", "string", maxLength=4), column("zip", "integer", required=True)]
    columns = [
        column("id", "string", format="uuid", unique=True),
        column("mood", "string", enum=["glad", "other"]),
        column("moods", "array", items=column("", "string", enum=["glad"])),
        column("price", "number", minimum=0, multipleOf=0.01),
        column("cost", "number", maximum=2),
        column("place", "object", properties=place),
        column("places", "array", items=column("", "object", properties=place)),
        column("sizes", "array", uniqueItems=True, maxItems=2, items=column("", "integer", required=True)),
        column("extra", "object", properties=[column("k", "integer")], unique=True),
        column("code", "string", enum=["a"], maxLength=1),
        column("host", "string", pattern="^10"),
        column("wait", "string", required=True),
        column("photo", "string", unique=True),
    ]
    found = faults(on(host, table("native", *columns, physicalName='"Odd.one".seen')))
    assert found == dict.fromkeys(
        (
            *("mood enum", "moods enum", "price minimum", "cost maximum", "place.zip required"),
            *("sizes uniqueItems", "sizes maxItems", "sizes required", "extra.k type"),
        ),
        1,
    )


@only("postgres")
def test_a_column_that_may_not_be_read_hides_no_other(host):
    host.run("""CREATE TABLE staff (age int, salary int); INSERT INTO staff VALUES (-1, -1);
        REVOKE ALL ON staff FROM checker; GRANT SELECT (age) ON staff TO checker""")
    run = on(host, table("staff", column("age", "integer", minimum=0), column("salary", "integer", minimum=0)))
    assert (broken(run), one(run, "minimum", "salary").result) == ({"age minimum": 1}, "error")
    assert "permission denied" in one(run, "minimum", "salary").reason


@only("postgres", "mysql", "sqlite", "duckdb", "csv")
@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM {object}",
        "SELECT count(*) FROM {object}; DROP TABLE {object}",
        "WITH gone AS (DELETE FROM {object} RETURNING 1) SELECT count(*) FROM gone",
        "SELECT count(*) FROM private",
        "SELECT count(*) FROM read_csv('private.csv')",
        "SELECT count(*) FROM {object} WHERE length(pg_read_file('private.csv')) > 0",
    ],
)
def test_a_rule_reads_the_contracts_tables_and_does_nothing_else(host, query, monkeypatch):
    for name in ("own", "private"):
        host.load(name, pa.table({"n": [1]}))
    rules = [{"type": "sql", "query": query, "mustBeGreaterOrEqualTo": 0}, {"metric": "rowCount", "mustBe": 1}]
    spec = table("own", column("n", "integer"), quality=rules)
    with pytest.raises(Invalid, match="SQL rule"):
        on(host, spec)
    # The engine does not rely on that refusal.
    monkeypatch.setattr(Loaded, "usable", Loaded.whole)
    assert [(one(run, "sql").result, one(run, "rowCount").result) for run in (on(host, spec), on(host, spec))] == [
        ("error", "passed")
    ] * 2


@only("postgres", "mysql")
def test_a_missing_or_wrong_password_is_named_and_never_shown(host):
    user, password = host.environment
    for given in ({user: "checker"}, {user: "checker", password: "sample-wrong"}):
        (check,) = on(host, table("t", column("n")), environment=given).checks
        assert (check.result, password in check.reason, "sample-wrong" in check.reason) == ("error", True, False)


@only("postgres")
def test_credentials_are_found_under_each_of_their_names(host):
    host.load("t", pa.table({"n": [1]}))
    user, password = host.environment.values()
    for names in (
        ("MESHGOV_SERVER_HERE_USER", "MESHGOV_SERVER_HERE_PASSWORD"),
        ("DATACONTRACT_POSTGRES_USERNAME", "DATACONTRACT_POSTGRES_PASSWORD"),
    ):
        environment = dict(zip(names, (user, password), strict=True))
        run = checked(host.server | {"host": "${DB_HOST:-127.0.0.1}"}, table("t", column("n")), environment=environment)
        assert run.result == "passed"
    assert "Set DB_HOST" in checked(host.server | {"host": "${DB_HOST}"}, table("t", column("n"))).checks[0].reason


@pytest.mark.parametrize("type", ["postgres", "mysql"])
def test_a_server_that_is_down_is_one_error(type):
    server = {"type": type, "host": "127.0.0.1", "port": free_port(), "database": "shop", "schema": "public"}
    run = checked(server, table("a", column("n")), table("b", column("n")), environment={"MESHGOV_MYSQL_USER": "u"})
    assert [(check.result, str(server["port"]) in check.reason) for check in run.checks] == [("error", True)]


def test_a_missing_driver_is_named(monkeypatch):
    import contracts.platforms

    monkeypatch.setitem(sys.modules, "pymysql", None)
    monkeypatch.delattr(contracts.platforms, "mysql", raising=False)
    for module in ("contracts.platforms.mysql", "contracts.platforms.warehouses.mysql"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    run = checked({"type": "mysql", "host": "127.0.0.1", "port": free_port(), "database": "d"}, table("t", column("n")))
    assert "pip install 'meshgov[mysql]'" in run.checks[0].reason


@only("mysql")
def test_mysqls_own_types(host):
    host.running.run("""USE shop; CREATE TABLE native (paid tinyint(1), flag bit(1), size enum('S', 'M'), y year,
        n bigint unsigned, name varchar(9) CHARACTER SET latin1, f float);
        INSERT INTO native VALUES (1, 1, 'S', 2027, 18446744073709551615, 'Köln', 0.1),
            (0, 0, 'M', 1999, 0, 'KOLN', 0)""")
    columns = [
        column("paid", "boolean", enum=[True]),
        column("flag", "boolean"),
        column("size", "string", enum=["s", "M"]),
    ]
    columns += [column("y", "integer", minimum=2000), column("n", "integer", maximum=2**64 - 2)]
    columns += [column("name", "string", unique=True, maxLength=4, pattern="ö"), column("f", "number", maximum=0.1)]
    assert faults(on(host, table("native", *columns))) == dict.fromkeys(
        ("paid enum", "size enum", "y minimum", "n maximum", "name pattern"), 1
    )


@only("sqlite")
def test_in_sqlite_each_value_has_a_type_of_its_own(host):
    with contextlib.closing(host.connect()) as database:
        database.executescript("CREATE TABLE loose (n integer); INSERT INTO loose VALUES (1), ('one'), (1.5), (-1)")
    assert faults(on(host, table("loose", column("n", "integer", minimum=0)))) == {"n type": 2, "n minimum": 1}


@only("sqlite")
def test_in_sqlite_a_bare_name_after_in_reads_no_table(host):
    for name in ("own", "private"):
        host.load(name, pa.table({"n": [1]}))
    rule = {"type": "sql", "query": "SELECT count(*) FROM own WHERE n IN private", "mustBe": 1}
    assert "name after IN" in one(on(host, table("own", column("n"), quality=[rule])), "sql").reason


@only("sqlite", "postgres")
def test_a_physical_type_warns_of_values_that_it_cannot_hold(host):
    host.load("wide", pa.table({"n": [2**40]}))
    run = on(host, table("wide", column("n", "integer", physicalType="integer")))
    assert run.result == {"sqlite": "passed", "postgres": "warning"}[host.server["type"]]


@pytest.mark.parametrize("type", ["sqlite", "duckdb"])
def test_a_database_file_is_never_made_or_mistaken(type, tmp_path):
    server, spec = {"type": type, "database": str(path := tmp_path / "shop.db")}, table("t", column("n"))
    assert (str(path) in checked(server, spec).checks[0].reason, path.exists()) == (True, False)
    path.write_text("n\n1\n" * 9000)
    assert [(check.result, str(path) in check.reason) for check in checked(server, spec).checks] == [("error", True)]


def test_duckdbs_views_and_schemas(tmp_path):
    with duckdb.connect(path := str(tmp_path / "shop.duckdb")) as database:
        database.execute("CREATE SCHEMA s; CREATE TABLE raw AS SELECT -1 n; CREATE VIEW s.T AS FROM shop.main.raw")
    run = checked({"type": "duckdb", "database": path, "schema": "s"}, table("t", column("n", "integer", minimum=0)))
    assert faults(run) == {"n minimum": 1}


def test_letter_case_counts_under_duckdbs_collations(tmp_path):
    with duckdb.connect(path := str(tmp_path / "shop.duckdb")) as database:
        database.execute("CREATE TABLE t (c text COLLATE NOCASE); INSERT INTO t VALUES ('a'), ('A')")
    run = checked({"type": "duckdb", "database": path}, table("t", column("c", "string", enum=["a"], unique=True)))
    assert faults(run) == {"c enum": 1}


@only("postgres", "csv")
def test_in_a_string_a_placeholder_is_the_bare_name(host):
    host.load("t", pa.table({"code": ["t.code", "x"]}))
    query = "SELECT count(*) FROM {object} WHERE {property} = '{object}.{property}'"
    rule = {"type": "sql", "query": query, "mustBe": 1}
    assert on(host, table("t", column("code", "string", quality=[rule]))).result == "passed"


def test_a_rule_on_functions_in_place_of_a_table_is_refused():
    rule = {"type": "sql", "query": "SELECT count(*) FROM ROWS FROM (somebodys(1)) x", "mustBe": 0}
    with pytest.raises(Invalid, match="no table of this contract"):
        checked(None, table("t", column("n"), quality=[rule]))


def test_a_platform_that_cannot_be_checked_is_an_error():
    run = checked({"type": "sftp", "location": "sftp://127.0.0.1/x"}, table("t", column("n")))
    assert (run.result, "type sftp" in run.checks[0].reason) == ("error", True)


def answer(host, query, name="own"):
    """The verdict on a rule that should answer with 1."""
    return one(on(host, table(name, column("n"), quality=[{"type": "sql", "query": query, "mustBe": 1}])), "sql")


@only("postgres", "mysql", "sqlite", "duckdb")
def test_rules_as_people_write_them(host):
    host.load("own", pa.table({"n": [1], "code": ["a1"]}))
    queries = [
        "SELECT max(m) FROM (SELECT n AS m FROM own)",
        "WITH a AS (SELECT n FROM own), b (m) AS (SELECT a.n FROM a) SELECT count(*) FROM b JOIN a x ON x.n = b.m",
        "WITH RECURSIVE r (i) AS (SELECT 3 UNION ALL SELECT i - 1 FROM r WHERE i > 1) SELECT min(r.i) FROM r",
        "WITH own AS (SELECT n FROM {object}) SELECT max(own.n) FROM own",
        "SELECT count(*) FROM (own a JOIN own b ON a.n = b.n)",
    ]
    queries += {
        "postgres": [
            "SELECT max(public.own.n) FROM public.own WHERE clock_timestamp() >= now()",
            "SELECT count(e.key) FROM own, jsonb_each(jsonb_build_object('a', n)) e",
        ],
        "mysql": [
            "SELECT max(shop.own.n) FROM shop.own WHERE code REGEXP '^a[0-9]$' AND code NOT RLIKE 'b'",
            "SELECT json_length(json_array(weekday(now()))) FROM own",
        ],
        "sqlite": ["SELECT count(*) FROM own, json_each(printf('[%d]', n)) WHERE code REGEXP '^a[0-9]$'"],
    }.get(host.server["type"], [])
    assert [(query, found.reason) for query in queries if (found := answer(host, query)).result != "passed"] == []


@only("postgres", "mysql", "sqlite", "duckdb")
def test_a_with_query_in_another_letter_case_stands_for_no_table(host):
    host.load("own", pa.table({"n": [1]}))
    host.load("private", pa.table({"n": [42]}))
    name = "`PRIVATE`" if host.server["type"] == "mysql" else '"PRIVATE"'
    assert answer(host, f"WITH {name} AS (SELECT 1 AS n) SELECT max(n) FROM private").result == "passed"


@only("postgres")
def test_a_name_after_a_dot_calls_no_function(host):
    host.load("own", pa.table({"n": [1]}))
    host.run("CREATE FUNCTION peek(anyelement) RETURNS int LANGUAGE sql AS 'SELECT 1'")
    for query in ("SELECT o.PEEK FROM own o", "SELECT count(('SELECT to_tsvector(''a'')'::text).ts_stat) FROM own"):
        assert "after a dot" in answer(host, query).reason
    assert answer(host, "SELECT max(x.count) FROM (SELECT count(*), now()::date AS date FROM own) x").result == "passed"


@only("postgres")
def test_rows_that_a_policy_hides_are_no_silent_pass(host):
    host.run("""CREATE TABLE tenants (n int); INSERT INTO tenants VALUES (1), (-1);
        ALTER TABLE tenants ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON tenants USING (n > 0);
        CREATE VIEW mine WITH (security_invoker) AS TABLE tenants; CREATE VIEW everyones AS TABLE tenants""")
    runs = [on(host, table(name, column("n", "integer", minimum=0))) for name in ("tenants", "mine", "everyones")]
    assert [run.result for run in runs] == ["warning", "warning", "failed"]
    assert "row-level security" in one(runs[1], "reading").reason


@only("postgres")
def test_citext_is_exact_in_checks_and_itself_in_rules(host):
    host.run("""CREATE EXTENSION citext; CREATE TABLE mails (n citext, tags citext[]);
        INSERT INTO mails VALUES ('A', '{a,A}'), ('b', '{a,a}'), ('B', NULL)""")
    spec = table(
        "mails", column("n", "string", unique=True, enum=["A", "b"]), column("tags", "array", uniqueItems=True)
    )
    assert faults(on(host, spec)) == {"n enum": 1, "tags uniqueItems": 1}
    assert answer(host, "SELECT count(*) FROM mails WHERE n = 'a'", "mails").result == "passed"


@only("postgres")
def test_an_array_of_arrays_keeps_its_dimensions(host):
    host.run("CREATE TABLE grids (g int[][]); INSERT INTO grids VALUES ('{{1,1},{3,4}}'), ('{{1,2,3}}'), ('{7}')")
    row = column("", "array", maxItems=2, items=column("", "integer", maximum=3))
    run = on(host, table("grids", column("g", "array", maxItems=2, uniqueItems=True, items=row)))
    assert faults(run) == {"g maxItems": 1, "g maximum": 1, "g type": 1}


@only("postgres")
def test_a_numeric_that_is_not_finite_is_no_integer(host):
    host.run("CREATE TABLE vast (n numeric); INSERT INTO vast VALUES ('NaN'), ('Infinity'), (1e400), (1)")
    assert faults(on(host, table("vast", column("n", "integer")))) == {"n type": 2}


@only("postgres")
def test_under_a_limit_on_connections_the_tables_take_turns(host):
    host.run(f"""CREATE ROLE modest LOGIN PASSWORD '{host.environment["MESHGOV_POSTGRES_PASSWORD"]}'
        CONNECTION LIMIT 1 IN ROLE checker""")
    host.run(";".join(f"CREATE VIEW slow{at} AS SELECT 1 AS n FROM pg_sleep(0.1)" for at in range(4)))
    tables = [table(f"slow{at}", column("n", "integer", minimum=0)) for at in range(4)]
    assert on(host, *tables, environment=host.environment | {"MESHGOV_POSTGRES_USER": "modest"}).result == "passed"


@only("postgres")
def test_a_lost_connection_costs_only_its_own_table(host):
    host.load("own", pa.table({"n": [1]}))
    host.run("CREATE VIEW fatal AS SELECT pg_terminate_backend(pg_backend_pid())::int AS n")
    run = on(host, *(table(name, column("n", "integer", minimum=0)) for name in ("fatal", "own")), jobs=1)
    assert [(check.model, "lost" in check.reason) for check in run.checks if check.result != "passed"] == [
        ("fatal", True)
    ]


@only("mysql")
def test_zero_dates_and_a_truth_value_of_2_are_no_silent_pass(host, queries):
    host.running.run("""USE shop; SET sql_mode = ''; DROP TABLE IF EXISTS big;
        CREATE TABLE big (day date, at datetime, good datetime, paid tinyint(1));
        INSERT INTO big VALUES ('0000-00-00', '2027-01-00', now(), 2), ('2027-00-01', NULL, NULL, 1)""")
    kinds = {"day": "date", "at": "timestamp", "good": "timestamp", "paid": "boolean"}
    run = on(host, table("big", *(column(*pair) for pair in kinds.items())))
    warned = {check.field: check.reason.rpartition(", in ")[2] for check in run.checks if check.result != "passed"}
    assert (warned, queries) == ({"day": "2 of its rows", "at": "1 of its rows", "paid": "1 of its rows"}, [1])


@only("postgres", "mysql")
def test_advice_on_a_wrong_database_fits_a_contract(host):
    (check,) = checked(
        host.server | {"database": "other"}, table("t", column("n")), environment=host.environment
    ).checks
    assert check.reason.endswith(("Check the names of the server here.", "GRANT SELECT ON `other`.* TO `checker`;"))
