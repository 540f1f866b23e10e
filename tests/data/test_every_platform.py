"""The same data gets the same verdicts on each platform."""

import os
import random
from datetime import date, timedelta

import pyarrow as pa
import pytest

from tests.data import reference
from tests.data.helpers import NOW, broken, column, faults, needs, on, one, table

ORDERS = {
    "id": ["A1", "A2", "A2", "a2", None],
    "amount": [9.5, -4.5, 100.5, None, 20.0],
    "quantity": [1, 2, 3, 4, 5],
    "day": [date(2027, 1, day) for day in (27, 28, 29, 30, 31)],
}


def orders(host, *columns, **rest):
    host.load("orders", pa.table(ORDERS))
    plain = {
        name: column(name, kind) for name, kind in zip(ORDERS, ("string", "number", "integer", "date"), strict=True)
    }
    return table("orders", *(plain | {spec["name"]: spec for spec in columns}).values(), **rest)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", "8"))))
def test_the_counts_are_those_of_a_row_by_row_reference(host, seed):
    tables, data = reference.random_case(random.Random(seed), host.lacks)
    for name, rows in data.items():
        host.load(name, rows)
    assert faults(on(host, *tables)) == reference.expected(tables, data)


def test_clean_data_passes(host):
    run = on(host, orders(host, column("quantity", "integer", required=True, unique=True, minimum=1)))
    assert [(c.place, c.reason) for c in run.checks if c.result != "passed"] == []
    assert (run.result, one(run, "minimum").total_number) == ("passed", 5)


def test_failures_come_with_their_values(host):
    spec = orders(host, column("id", "string", primaryKey=True, pattern="^A"), column("amount", "number", minimum=0))
    run = on(host, spec)
    assert faults(run) == {"id required": 1, "id primaryKey": 1, "id pattern": 1, "amount minimum": 1}
    shown = {type: [sample.value for sample in one(run, type).samples] for type in ("primaryKey", "pattern", "minimum")}
    assert (shown["primaryKey"], shown["pattern"], [*map(float, shown["minimum"])]) == (["A2"], ["a2"], [-4.5])


def test_a_value_of_the_wrong_type_counts_once(host):
    run = on(host, orders(host, column("id", "integer", minimum=0), column("amount", "integer")))
    assert broken(run) == {"id type": 4, "amount type": 3}


def test_columns_are_matched_whatever_their_case_and_missing_ones_are_named(host):
    host.load("orders", pa.table({"id": ["a"], "ssn": ["x"]}))
    run = on(
        host, table("orders", column("ID", "string"), column("due", "date", required=True), column("note", "string"))
    )
    assert {(c.field.lower(), c.result) for c in run.checks if c.result != "passed"} == {
        ("due", "failed"),
        ("note", "warning"),
        ("ssn", "warning"),
    }


def test_names_and_values_stay_text(host):
    needs(host, "awkward names")
    host.load("order", pa.table({"select": ["x'); --", "\\'", "ok"], 'size "EU"': [1, None, 3], "größe.cm": [1, 2, 3]}))
    columns = [column("select", "string", enum=["x'); --", "\\'"]), column('size "EU"', "integer", required=True)]
    run = on(host, table("order", *columns, column("größe.cm", "integer", maximum=2)))
    assert faults(run) == {"select enum": 1, 'size "EU" required': 1, "größe.cm maximum": 1}


def test_nan_is_within_no_bound(host):
    needs(host, "NaN")
    host.load("readings", pa.table({"low": [1.0, float("nan")], "high": [1.0, float("nan")]}))
    run = on(host, table("readings", column("low", "number", minimum=0), column("high", "number", maximum=5)))
    assert faults(run) == {"low minimum": 1, "high maximum": 1}


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        ("email", "a+b@example.com", "nobody"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567"),
        ("ipv6", "2001:db8::ff00:42:8329", "2001:db8::1::2"),
        ("date", "2028-02-29", "2027-02-29"),
    ],
)
def test_formats(host, format, good, bad):
    host.load("texts", pa.table({"text": [good, bad]}))
    run = on(host, table("texts", column("text", "string", format=format)))
    assert [sample.value for sample in one(run, "format").samples] == [bad]


def test_metrics_take_every_operator_and_percentages(host):
    def rule(metric, arguments=None, **limit):
        return {"metric": metric, **limit} | ({"arguments": arguments} if arguments else {})

    rules = {
        "passed": [
            rule("nullValues", mustBe=1),
            rule("nullValues", mustBeLessOrEqualTo=20, unit="percent"),
            rule("duplicateValues", mustBeBetween=[0, 2]),
            rule("missingValues", {"missingValues": [None, "a2"]}, mustBeGreaterOrEqualTo=2),
            rule("invalidValues", {"validValues": ["A1", "a2"], "pattern": "^A"}, mustBe=3),
        ],
        "failed": [
            rule("nullValues", mustBeLessThan=20, unit="percent"),
            rule("duplicateValues", mustBeBetween=[1, 3]),
            rule("invalidValues", {"validValues": ["A1"]}, mustNotBe=3),
            rule("missingValues", mustNotBeBetween=[0, 2]),
        ],
        "warning": [rule("nullValues", mustBeGreaterThan=1, severity="warning")],
    }
    named = [one | {"name": f"{result} {at}"} for result, some in rules.items() for at, one in enumerate(some)]
    whole = [rule("rowCount", mustBe=5), rule("duplicateValues", {"properties": ["id", "day"]}, mustBe=0)]
    run = on(host, orders(host, column("id", "string", quality=named), quality=whole))
    assert {c.name for c in run.checks if c.name.startswith(c.result)} == {one["name"] for one in named}
    assert len([check for check in run.checks if check.result != "passed"]) == 5


def test_an_empty_table_is_still_checked(host):
    host.load("nothing", pa.table({"id": pa.array([], pa.string())}))
    percent = [{"metric": "nullValues", "mustBe": 0, "unit": "percent"}]
    rows = [{"metric": "rowCount", "mustBeGreaterThan": 0}]
    run = on(host, table("nothing", column("id", "string", primaryKey=True, quality=percent), quality=rows))
    assert faults(run) == {"rowCount": 0}


def test_foreign_keys_are_compared_as_tuples(host):
    host.load("parents", pa.table({"a": ["1", "11"], "b": [11, 1]}))
    host.load("children", pa.table({"a": ["1", "1", "11", None], "b": [11, 1, 11, 7]}))
    pair = [column("a", "string"), column("b", "integer")]
    key = [{"from": ["children.a", "children.b"], "to": ["parents.a", "parents.b"]}]
    run = on(host, table("children", *pair, relationships=key), table("parents", *pair))
    assert faults(run) == {"a,b foreignKey": 2}
    assert sorted(sample.value for sample in one(run, "foreignKey").samples) == ["1, 1", "11, 11"]


@pytest.mark.parametrize(("zone", "result"), [("UTC", "passed"), ("Asia/Tokyo", "failed")])
def test_freshness_reads_a_time_with_no_zone_in_the_default_one(host, zone, result):
    times = [NOW - timedelta(hours=hours) for hours in (30, 2)]
    host.load("loads", pa.table({"local": [time.replace(tzinfo=None) for time in times], "zoned": times}))
    columns = [column(name, "timestamp", defaultTimezone=zone) for name in ("local", "zoned")]
    levels = [{"property": "freshness", "value": 6, "unit": "h", "element": name} for name in ("local", "zoned")]
    run = on(host, table("loads", *columns), terms={"slaProperties": levels})
    assert one(run, "freshness", "zoned").value == 7200
    assert one(run, "freshness", "local").result == (result if "times without zone" not in host.lacks else "passed")


def test_sql_rules_read_the_contracts_own_tables(host):
    host.load("limits", pa.table({"most": [4]}))
    queries = {
        "SELECT count(*) FROM {object} WHERE amount < 0": "failed",
        "SELECT count(*) FROM orders o WHERE o.quantity > 9": "passed",
        "SELECT count(*) FROM {object} CROSS JOIN limits WHERE {object}.quantity > limits.most": "failed",
        "SELECT count(*) FROM {object} WHERE nowhere > 1": "error",
        "SELECT quantity FROM {object}": "error",
        "SELECT count(*) FROM {object} WHERE somebodys_function(quantity) > 1": "error",
    }
    rules = [{"type": "sql", "name": query, "query": query, "mustBe": 0} for query in queries]
    own = [{"type": "sql", "name": "own", "query": "SELECT sum({property}) FROM {object}", "mustBe": 15}]
    spec = orders(host, column("quantity", "integer", quality=own), quality=rules)
    run = on(host, spec, table("limits", column("most", "integer")))
    wanted = queries | {"own": "passed"}
    results = {check.name: check.result for check in run.checks if check.type == "sql"}
    assert results == (dict.fromkeys(wanted, "skipped") if "SQL" in host.lacks else wanted)


def test_a_sql_rule_has_a_time_limit(host):
    needs(host, "SQL", "time limit")
    host.load("numbers", pa.table({"n": range(500)}))
    query = "SELECT count(*) FROM numbers a, numbers b, numbers c, numbers d WHERE a.n + b.n + c.n + d.n = a.n * d.n"
    spec = table("numbers", column("n", "integer", maximum=498), quality=[{"type": "sql", "query": query, "mustBe": 0}])
    run = on(host, spec, rule_seconds=0.5)
    assert (one(run, "sql").reason, broken(run)) == ("the query took over 0.5 s", {"n maximum": 1})


def test_where_limits_a_run_to_new_rows_which_may_point_at_old_ones(host):
    host.load("days", pa.table({"first_day": [date(2027, 1, 30)]}))
    rules = [{"type": "sql", "query": "SELECT count(*) FROM {object}", "mustBe": 2}] * ("SQL" not in host.lacks)
    day = column("day", "date", relationships=[{"to": "days.first_day"}])
    spec = orders(
        host, column("id", "string", primaryKey=True), column("amount", "number", minimum=0), day, quality=rules
    )
    run = on(host, spec, table("days", column("first_day", "date")), where="day >= DATE '2027-01-30' AND quantity > 1")
    assert faults(run) == {"id required": 1, "day foreignKey": 1}
    assert any("All rows of days" in line for line in run.logs)


def test_schema_only_judges_no_value(host):
    spec = orders(
        host, column("amount", "number", minimum=0), column("due", "date", required=True), column("id", "integer")
    )
    run = on(host, spec, schema_only=True)
    assert set(broken(run)) == {"due presence"} | (set() if "declared types" in host.lacks else {"id type"})


def test_a_missing_table_is_named_and_hides_no_other(host):
    run = on(host, orders(host, column("amount", "number", minimum=0)), table("refunds", column("id", "string")))
    (error,) = (check for check in run.checks if check.result == "error")
    assert (error.model, broken(run)) == ("refunds", {"amount minimum": 1})
    assert "refunds" in error.reason
