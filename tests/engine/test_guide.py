"""The migration guide. Its SQL is run."""

from datetime import datetime
from decimal import Decimal

from contracts.changes.adapting import migration_guide
from contracts.changes.comparison import Columns, Comparison
from tests.engine.helpers import contract, of_columns


def at(zone):
    return {"name": "at", "physicalType": "timestamp", "logicalTypeOptions": {"defaultTimezone": zone}}


def day(format):
    return {"name": "day", "logicalType": "date", "physicalType": "text", "logicalTypeOptions": {"format": format}}


OLD = of_columns(
    {"name": "Order No", "id": "no", "logicalType": "integer"},
    {"name": "distance", "logicalType": "number", "unit": "miles"},
    {"name": "note", "logicalType": "string"},
    {"name": "state", "logicalType": "string", "enum": ["new"]},
    at("UTC"),
    day("yyyy-MM-dd"),
    customProperties=[{"property": "noticePeriod", "value": "P14D"}],
)
NEW = of_columns(
    {"name": "select", "id": "no", "logicalType": "string"},
    {"name": "distance", "logicalType": "number", "unit": "km"},
    {"name": "state", "logicalType": "string", "enum": ["new", "x\n; DROP TABLE t2; --```"]},
    at("Asia/Tokyo"),
    day("dd/MM/yyyy"),
    table={"physicalName": "t2"},
    version="2.0.0",
)


def test_the_guides_query_gives_the_new_table_the_old_shape(warehouse):
    guide = migration_guide(Comparison(contract(OLD), contract(NEW)), "consumers", None)
    assert "It may ship 14 days after it is announced" in guide
    warehouse.run(
        """CREATE TABLE t2 AS SELECT '7' "select", 16.09344 distance, 'new' state,
        timestamp '2027-01-01 09:00' at, '31/01/2027' AS day"""
    )
    with warehouse.connect() as session:
        cursor = session.execute(guide.split("````sql")[1].split("````")[0].encode())
        assert [column.name for column in cursor.description] == ["Order No", "distance", "note", "state", "at", "day"]
        assert cursor.fetchall() == [(7, Decimal(10), None, "new", datetime.fromisoformat("2027-01-01"), "2027-01-31")]


def test_it_holds_only_the_columns_that_are_read():
    guide = migration_guide(Comparison(contract(OLD), contract(NEW)), "consumers", Columns(["t.note"]))
    assert "CAST(NULL AS text) AS note" in guide
    assert "distance" not in guide
