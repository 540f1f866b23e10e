import json
import struct
import sys
import uuid
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.data.helpers import broken, checked, column, faults, on_file, one, table

N = column("n", "integer", minimum=0)
_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "t"


def write(lake, mode="append", options=None, **columns):
    write_deltalake(lake, pa.table(columns), mode=mode, **options or {})


def actions(lake, kind):
    lines = (line for log in sorted(lake.glob("_delta_log/*.json")) for line in log.read_text().splitlines())
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(lake, *actions):
    """What `deltalake` can read and not write."""
    version = len(list(lake.glob("_delta_log/*.json")))
    (lake / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def change_schema(lake, change, **rest):
    metadata = actions(lake, "metaData")[-1]
    change((schema := json.loads(metadata["schemaString"]))["fields"])
    commit(lake, {"metaData": metadata | {"schemaString": json.dumps(schema)} | rest})


def delete_by_vector(lake, rows):
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    id, add = uuid.uuid4(), actions(lake, "add")[0]
    file = lake / f"deletion_vector_{id}.bin"
    file.write_bytes(b"\1" + len(bitmap).to_bytes(4) + bitmap + zlib.crc32(bitmap).to_bytes(4))
    name = "".join(_Z85[word // 85**at % 85] for word in struct.unpack(">4I", id.bytes) for at in (4, 3, 2, 1, 0))
    vector = {"storageType": "u", "pathOrInlineDv": name, "offset": 1, "sizeInBytes": len(bitmap)}
    removal = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(lake, {"remove": removal}, {"add": add | {"deletionVector": vector | {"cardinality": len(rows)}}})
    return file


def test_only_live_rows_count(lake):
    write(lake, n=[-1, -2])
    write(lake, "overwrite", n=[1, -3, -4])
    DeltaTable(lake).delete("n = -3")
    DeltaTable(lake).create_checkpoint()
    write(lake, n=[2])
    pyarrow.parquet.write_table(pa.table({"n": [-5]}), lake / "never-committed.parquet")
    run = on_file(lake, N)
    assert (faults(run), one(run, "minimum").total_number) == ({"n minimum": 1}, 3)
    assert run.logs == [f"{lake} is read at version 3."]


def test_partitions_have_their_declared_types(lake):
    days, places = [date(2027, 1, 1), date(2027, 1, 2), None], ["a/b=c %20", "007", None]
    write(lake, options={"partition_by": ["day", "place"]}, n=[1, 2, 3], day=days, place=places)
    day = column("day", "date", required=True, maximum="2027-01-01")
    run = on_file(lake, N, day, column("place", "string", enum=places[:2]))
    assert faults(run) == {"day required": 1, "day maximum": 1}


def test_older_files_have_nulls_in_newer_columns(lake):
    write(lake, n=[1], box=[{"a": 1}])
    write(lake, options={"schema_mode": "merge"}, n=[2], box=[{"a": 1, "b": "x"}], note=["y"])
    box = column("box", "object", properties=[column("a", "integer"), column("b", "string", required=True)])
    run = on_file(lake, N, box, column("note", "string", required=True))
    assert faults(run) == {"box.b required": 1, "note required": 1}


@pytest.mark.parametrize("columns", [[N], []])
def test_rows_in_a_deletion_vector_are_gone(lake, columns):
    numbers = [-1 if at in (0, 9000, 19_998, 19_999) else at for at in range(20_000)]
    write(lake, options={"configuration": {"delta.enableDeletionVectors": "true"}}, n=numbers)
    delete_by_vector(lake, [0, 9000, 19_998])
    run = on_file(lake, *columns, of={"quality": [{"metric": "rowCount", "mustBe": 19_997}]})
    assert faults(run) == ({"n minimum": 1} if columns else {})


def test_a_lost_deletion_vector_is_an_error(lake):
    write(lake, options={"configuration": {"delta.enableDeletionVectors": "true"}}, n=[1, 2])
    delete_by_vector(lake, [0]).unlink()
    assert "Cannot read the Delta table" in one(on_file(lake, N), "presence").reason


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_follow_their_renaming(lake, mode):
    options = {"configuration": {"delta.columnMapping.mode": mode}, "partition_by": ["p"]}
    write(lake, options=options, a=[1, 1], n=[-1, -1], box=[{"x": -1}, {"x": 1}], p=["u", "v"])

    def swap(fields):
        fields[0]["name"], fields[1]["name"], fields[3]["name"] = "n", "a", "q"
        fields[2]["type"]["fields"][0]["name"] = "n"

    change_schema(lake, swap, partitionColumns=["q"])
    columns = [N, N | {"name": "a"}, column("box", "object", properties=[N]), column("q", "string", enum=["u"])]
    assert faults(on_file(lake, *columns)) == {"a minimum": 2, "box.n minimum": 1, "q enum": 1}
    assert faults(on_file(lake, *columns, where="q = 'v'")) == {"a minimum": 1, "q enum": 1}


@pytest.mark.parametrize("feature", ["typeWidening", "somethingNew"])
def test_a_feature_that_is_not_known_to_be_read_rightly_is_refused(lake, feature):
    write(lake, n=[1])
    features = {"readerFeatures": [feature], "writerFeatures": [feature]}
    commit(lake, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features})
    run = on_file(lake, N)
    assert run.result == "error"
    assert feature.lower() in one(run, "presence").reason.lower()


def test_statistics_are_never_taken_for_values(lake):
    """They leave NaN out, and cut times to milliseconds."""
    times = [datetime(2027, 1, 1, microsecond=n, tzinfo=UTC) for n in (1, 2)]
    for _ in range(2):
        write(lake, x=[1.0, float("nan")], at=times)
    run = on_file(lake, column("x", "number", minimum=0, maximum=5), column("at", "timestamp", unique=True))
    assert faults(run) == {"x minimum": 2, "x maximum": 2, "at unique": 2}


def test_its_own_types(lake):
    write(
        lake,
        price=pa.array([Decimal("0.10"), Decimal("12345678901234567890.11")], pa.decimal128(38, 2)),
        small=pa.array([0.1, 0.2], pa.float32()),
        raw=[b"a", None],
        tags=pa.array([[("a", 1)], [("b", -1)]], pa.map_(pa.string(), pa.int8())),
    )
    tags = column("tags", "map", map={"key": {"logicalType": "string"}, "value": column("", "integer", minimum=0)})
    columns = [column("price", "number", multipleOf=0.1), column("small", "number", maximum=0.2)]
    run = on_file(lake, *columns, column("raw", "string", required=True), tags)
    assert faults(run) == {"price multipleOf": 1, "raw required": 1, "tags minimum": 1}


def test_samples_name_the_primary_key(lake):
    write(lake, id=["a", "b"], n=[1, -1])
    (sample,) = one(on_file(lake, column("id", "string", primaryKey=True), N), "minimum").samples
    assert (sample.key, sample.value) == ("b", "-1")


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("day >= '2027-01-02' AND n < 5", 2),
        ("(day > '2027-01-01' AND shop = 'it''s')", 1),
        ("day IS NULL", 1),
        ("day > '2030-01-01'", 0),
        ("number IN (-2, 3)", 2),
    ],
)
def test_where_opens_no_file_of_other_partitions(lake, where, rows):
    days, options = [*(date(2027, 1, day) for day in (1, 2, 3)), None], {"partition_by": ["day", "shop", "number"]}
    write(lake, options=options, n=[-1] * 4, day=days, shop=["a", "it's", "b", "c"], number=[1, -2, 3, 4])
    next(lake.glob("day=2027-01-01/*/*/*.parquet")).unlink()
    run = on_file(lake, N, column("day", "date"), where=where)
    assert (faults(run).get("n minimum", 0), one(run, "minimum").total_number) == (rows, rows)


def test_where_may_mix_partitions_with_other_columns(lake):
    write(lake, options={"partition_by": ["p"]}, n=[-1, -2, -3], p=["a", "b", "c"])
    assert faults(on_file(lake, N, where="p = 'a' OR n = -2")) == {"n minimum": 2}


def test_a_lost_file_is_named_and_schema_only_needs_none(lake):
    write(lake, n=[1])
    (file,) = lake.glob("*.parquet")
    write(lake, n=[2])
    file.unlink()
    assert file.name in one(on_file(lake, N), "presence").reason
    assert broken(on_file(lake, column("n", "string"), schema_only=True)) == {"n type": 0}


def test_a_broken_log_is_an_error(lake):
    write(lake, n=[1])
    (lake / f"_delta_log/{1:020}.json").write_text('{"add": ')
    assert one(on_file(lake, N), "presence").reason.startswith(f"Cannot read the Delta table {lake}: ")


@pytest.mark.parametrize("path", ["", "*", "{object}"])
@pytest.mark.parametrize("format", ["delta", "parquet"])
def test_tables_are_found_in_a_folder(tmp_path, path, format):
    folder = tmp_path / "my lake #1 100%"
    for name in ("orders", "refunds"):
        write((folder / name).as_uri(), n=[-1, -1])
        write((folder / name).as_uri(), "overwrite", n=[-1])
    server = {"type": "local", "path": str(folder / path), "format": format}
    assert faults(checked(server, table("orders", N), table("refunds", N))) == {"n minimum": 2}


def test_what_is_not_one_delta_table_is_said(tmp_path, lake):
    write(lake, n=[1])
    assert "may hold deleted rows" in on_file(lake / "*.parquet", N).logs[0]
    write(tmp_path / "t_2", n=[1])
    assert one(on_file(tmp_path, N), "presence").reason.endswith("Name one table.")
    (tmp_path / "plain").mkdir()
    run = checked({"type": "local", "path": str(tmp_path / "plain"), "format": "delta"}, table("t", N))
    assert one(run, "presence").reason == f"There is no Delta table in {tmp_path / 'plain'}."


def test_a_missing_driver_is_named(lake, monkeypatch):
    write(lake, n=[1])
    monkeypatch.setitem(sys.modules, "deltalake", None)
    monkeypatch.delitem(sys.modules, "contracts.platforms.delta", raising=False)
    assert "meshgov[delta]" in one(on_file(lake, N), "presence").reason
