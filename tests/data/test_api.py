"""`meshgov.data`, used as its manual page shows."""

import json
import pickle
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pydantic
import pytest

from meshgov import data
from tests.data.helpers import NOW, column, document, table

ORDERS = table(
    "orders",
    column("id", "string", primaryKey=True, pattern="^A"),
    column("amount", "number", minimum=0),
    column("customer", "integer", relationships=[{"to": "customers.id"}]),
    physicalName="orders_v1",
)
ROWS = {"id": ["A1", "A2", "B3"], "amount": [1.5, -4.5, None], "customer": [1, 2, 2]}


@pytest.fixture
def load(tmp_path):
    def load(*tables, **terms):
        (path := tmp_path / "shop.odcs.json").write_text(json.dumps(document(None, *tables, **terms)))
        return data.load(path)

    return load


@pytest.fixture
def shop(load):
    return load(ORDERS, table("customers", column("id", "integer")))


def counts(report):
    return {(check.field, check.type): check.failed_number for check in report.failures}


def test_the_public_names_stay():
    assert data.__all__ == ["Check", "Contract", "ContractBroken", "Error", "Report", "load"]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).convert_dtypes(),
        lambda rows: pd.DataFrame(rows).convert_dtypes(dtype_backend="pyarrow"),
        lambda rows: pd.DataFrame(rows).astype(object),
        lambda rows: pd.DataFrame(rows).astype({"id": "category", "amount": "float16"}),
        lambda rows: pd.DataFrame(rows).set_index("id"),
        lambda rows: pd.DataFrame(rows).set_index(["id", "customer"], drop=False),
        lambda rows: pd.DataFrame(rows, index=[70, 5, 5]),
        pl.DataFrame,
        pl.LazyFrame,
        lambda rows: pl.DataFrame(rows, schema_overrides={"id": pl.Categorical, "customer": pl.UInt8}),
        pa.table,
        pa.record_batch,
        lambda rows: pa.table(rows).to_reader(max_chunksize=1),
        lambda rows: pyarrow.dataset.dataset(pa.table(rows)),
        lambda rows: duckdb.connect().from_arrow(pa.table(rows)),
    ],
)
def test_each_kind_of_frame_gets_the_same_verdict(shop, make):
    report = shop.check(make(ROWS), "orders")
    assert [(c.field, c.type, c.samples) for c in report.failures] == [
        ("id", "pattern", ({"value": "B3", "row": 3},)),
        ("amount", "minimum", ({"value": "-4.5", "row": 2},)),
    ]
    assert [(c.type, c.result) for c in report.checks if c.result in ("warning", "skipped")] == [
        ("foreignKey", "skipped")
    ]


def test_keys_are_checked_between_frames(shop):
    report = shop.check({"orders_v1": pd.DataFrame(ROWS), "customers": pl.DataFrame({"id": [1]})})
    assert counts(report)["customer", "foreignKey"] == 2


def test_a_report_is_true_only_if_nothing_is_broken(shop):
    good, bad = (shop.check(pa.table(ROWS), "orders", where=f"id = '{id}'") for id in ("A1", "A2"))
    assert (bool(good), good.result, good.require(), bool(bad), bad.result) == (True, "warning", None, False, "failed")
    with pytest.raises(data.ContractBroken, match="customers was not read"):
        good.require(strict=True)
    with pytest.raises(data.ContractBroken, match=r"orders.amount: 1 value is below 0.*\n +row 2: -4.5") as caught:
        bad.require()
    assert pickle.loads(pickle.dumps(caught.value)).report.failures == bad.failures
    assert bad.as_json()["checks"][0]["failedNumber"] == 1
    assert "Broken promises" in bad.as_html()


def test_samples_can_be_left_out(shop):
    assert "B3" not in str(shop.check(pa.table(ROWS), "orders", samples=False))


def test_among_python_objects_each_value_of_a_wrong_type_counts_once(load):
    address = column("address", "object", properties=[column("zip", "string", required=True)])
    contract = load(table("t", column("n", "integer", maximum=5), column("share", "number"), address))
    rows = {
        "n": [np.int64(9), "7", None, 10**30],
        "share": [2.5, True, Decimal("1.5"), np.nan],
        "address": [{"zip": "1"}, {"zip": 2}, {}, "nowhere"],
    }
    assert counts(contract.check(pd.DataFrame(rows, dtype=object))) == {
        ("n", "type"): 1,
        ("n", "maximum"): 2,
        ("share", "type"): 1,
        ("address", "type"): 1,
        ("address.zip", "type"): 1,
        ("address.zip", "required"): 1,
    }


def test_uuids_and_a_column_without_values_fit(load):
    contract = load(table("t", column("id", "string", format="uuid", unique=True), column("note", "string")))
    assert contract.check(pd.DataFrame({"id": [UUID(int=1), UUID(int=2)], "note": np.nan})).result == "passed"


def test_names_that_differ_only_in_case_are_two_columns(load):
    contract = load(table("t", column("ID", "integer", minimum=5), column("0", "integer"), column("n", "integer")))
    report = contract.check(pd.DataFrame([[1, 9, 1, 1, 1]], columns=["id", "ID", 0, "n", "n"]))
    assert [(c.field, c.result) for c in report.checks if c.result != "passed"] == [("n", "error"), ("id", "warning")]


def test_the_clock_is_passed_in(load):
    level = {"property": "freshness", "value": 1, "unit": "h", "element": "at"}
    contract = load(table("t", column("at", "timestamp")), slaProperties=[level])
    frame = pd.DataFrame({"at": [pd.Timestamp(NOW).tz_convert("Asia/Tokyo")]})
    assert [contract.check(frame, now=NOW + timedelta(minutes=m)).ok for m in (59, 61)] == [True, False]


def test_a_rule_that_reads_a_table_with_no_frame_is_not_green(load):
    rule = {"type": "sql", "query": "SELECT count(*) FROM b", "mustBe": 0}
    contract = load(table("a", column("n", "integer"), quality=[rule]), table("b", column("n", "integer")))
    (check,) = (c for c in contract.check(pa.table({"n": [1]}), "a").checks if c.type == "sql")
    assert (check.result, check.reason) == ("skipped", "b was not read")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((pa.table(ROWS),), "Say which table of shop is meant. It has orders and customers."),
        ((pa.table(ROWS), "order"), "shop has no table order. Did you mean orders?"),
        (("orders.csv", "orders"), "this is of type str"),
        (({"orders": [1]},), "this is of type list"),
        (({},), "a mapping from tables to frames"),
        ((pa.table(ROWS), "orders"), "Cannot use --where"),
    ],
)
def test_a_wrong_call_says_why(shop, arguments, said):
    with pytest.raises(data.Error, match=said):
        shop.check(*arguments, where="1 +")


def test_a_contract_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(data.Error, match=r"Cannot read .*nowhere.yaml"):
        data.load(tmp_path / "nowhere.yaml")


def test_the_model_enforces_the_contract_record_by_record(load):
    address = column("address", "object", properties=[column("zip", "string", required=True)])
    contract = load(table("orders", *ORDERS["properties"][:2], address, column("placed at", "timestamp")))
    order = contract.model()
    assert (order.__name__, contract.model("orders")) == ("Orders", order)
    assert order.model_validate({"id": "A1", "placed at": "2027-01-01T00:00Z"}).placed_at == datetime(
        2027, 1, 1, tzinfo=UTC
    )
    with pytest.raises(pydantic.ValidationError) as caught:
        order.model_validate_json('{"id": "B", "amount": -1, "address": {}}')
    assert [error["loc"] for error in caught.value.errors()] == [("id",), ("amount",), ("address", "zip")]


def test_a_model_may_refer_to_itself(tmp_path):
    fields = [{"name": "n", "type": "int"}, {"name": "next", "type": ["null", "Node"]}]
    (path := tmp_path / "node.avsc").write_text(json.dumps({"type": "record", "name": "Node", "fields": fields}))
    node = data.load(path).model()
    assert node.model_validate({"n": 1, "next": {"n": 2, "next": {"n": 3, "next": None}}}).next.next.n == 3


def test_a_contracts_text_never_runs_as_code(load):
    text = "\"\"\"'''\\\nraise SystemExit #"
    spec = table(f"t{text}", column(f"a{text}", "string", enum=[text]) | {"description": text}, description=text)
    assert load(spec).model().model_validate({f"a{text}": text}).model_dump(by_alias=True) == {f"a{text}": text}


def test_it_needs_no_server_and_no_django():
    script = "import sys, meshgov.data; print(*sorted({'django', 'pandas', 'pyarrow', 'duckdb'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_what_pandas_calls_missing_is_null_inside_a_dict_too(load):
    contract = load(table("t", column("o", "object", properties=[column("a", "string", required=True)])))
    frame = pd.DataFrame({"o": [{"a": value} for value in (np.nan, pd.NaT, pd.NA, "x")]})
    assert counts(contract.check(frame)) == {("o.a", "required"): 3}


def test_column_names_of_several_levels_are_joined(load):
    contract = load(table("t", column("n", "integer", minimum=0), column("m.sum", "integer", minimum=0)))
    frame = pd.DataFrame([[-1, -1]], columns=pd.MultiIndex.from_tuples([("n", ""), ("m", "sum")]))
    assert counts(contract.check(frame)) == {("n", "minimum"): 1, ("m.sum", "minimum"): 1}


def test_polars_types_that_arrow_lacks_are_read_or_refused(load):
    contract = load(table("t", column("n", "integer", minimum=0)))
    assert counts(contract.check(pl.DataFrame({"n": pl.Series([-1], dtype=pl.Int128)}))) == {("n", "minimum"): 1}
    assert contract.check(pl.DataFrame({"n": pl.Series([object()], dtype=pl.Object)})).result == "error"
