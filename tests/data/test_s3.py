import bz2
import gzip
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from botocore.exceptions import ResponseStreamingError
from botocore.response import StreamingBody
from deltalake import write_deltalake

from contracts.platforms.objects.store import Store
from tests.data.helpers import broken, checked, column, document, faults, on_file, one, table
from tests.data.hosts.lakes import KEY, SECRET, as_parquet
from tests.data.test_delta import delete_by_vector

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("s3"), pytest.mark.parametrize("host", ["s3"], indirect=True)]

N = column("n", "number", minimum=0)
NAME = column("name", "string", enum=["Zoë"])
_CSV, _LINES = "n;name\r\n1,5;Zoë\r\n\r\n-2,5;Kim\r\n1;2;3\r\n", '{"n": 1, "name": "Zoë"}\n{"n":\n{"n": -1}\n'
_PARQUET = as_parquet(pa.table({"n": [1.0, float("nan"), -1.0], "name": ["Zoë", "Kim", None]}))
FILES = {
    "excel.csv": f"Report\r\n{_CSV}".encode("cp1252"),
    "wide.csv": _CSV.encode("utf-16"),
    "packed.csv.gz": gzip.compress(_CSV.encode()),
    "lines.jsonl": _LINES.encode(),
    "array.json": b'[\n{"n": 1},\n{"n": -1, "name": 7}\n]',
    "odd [1] *?+%20ü'.parquet": _PARQUET,
    "parquet": _PARQUET,
    "json": _LINES.encode(),
}


def at(host, location, *columns, server=None, **options):
    server = host.at(f"s3://{location}") | (server or {})
    return checked(server, table("t", *columns or [N]), **{"environment": host.environment} | options)


def upload(host, folder, prefix, bucket="lake"):
    for path in filter(Path.is_file, folder.rglob("*")):
        host.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes(), bucket)


def verdicts(run, without):
    def text(samples):
        return [(s.value, s.line, s.row, s.file and s.file.removeprefix(without)) for s in samples]

    return [(c.place, c.type, c.result, c.failed_number, c.total_number, text(c.samples)) for c in run.checks]


def reason(run):
    assert run.result == "error"
    return one(run, "presence").reason


@pytest.fixture
def fetched(monkeypatch):
    """The sizes of the blocks that came from S3."""
    sizes, read = [], StreamingBody.read

    def counting(self, *size):
        sizes.append(len(block := read(self, *size)))
        return block

    monkeypatch.setattr(StreamingBody, "read", counting)
    return sizes


@pytest.mark.parametrize("name", FILES)
def test_an_object_gets_the_verdicts_and_lines_of_a_file(host, tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    host.put(f"one/[a] b/{name}", FILES[name])
    run = at(host, f"lake/one/[a] b/{name}", N, NAME)
    assert run.result == "failed"
    assert verdicts(run, "") == verdicts(on_file(tmp_path / name, N, NAME), "")


@pytest.mark.parametrize(
    "path",
    ["t", "t/", "*", "t/*", "t/*/*.parquet", "**/*.parquet", "t/day=[12]*", "{model}/*=1/", "t/**", "t/day=?/a*"],
)
def test_a_location_names_what_it_would_on_a_disk(host, tmp_path, path):
    names = ["t/day=1/a.parquet", "t/day=1/b.parquet", "t/day=2/a.parquet", "t/day=3/deep/c.parquet"]
    for name in [*names, "t/day=1/_SUCCESS", "t/day=1/.a.parquet.crc"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(as_parquet(pa.table({"n": [-1]})) if name in names else b"")
    upload(host, tmp_path, "tree")
    host.put("tree/t/day=4/", b"")
    day = column("day", "integer", maximum=1)
    run = at(host, f"lake/tree/{path}", N, day)
    assert "n minimum" in faults(run)
    assert verdicts(run, "s3://lake/tree") == verdicts(on_file(f"{tmp_path}/{path}", N, day), str(tmp_path))


def test_a_prefix_is_a_folder_whose_files_go_to_their_tables(host):
    for key in ("shop/orders.csv", "shop/refunds/1.csv", "shop/refunds/2.csv", "shop-old/orders.csv"):
        host.put(key, b"n\n-1\n")
    run = checked(host.at("s3://lake/shop"), table("orders", N), table("refunds", N), environment=host.environment)
    assert {c.model: c.failed_number for c in run.checks if c.result != "passed"} == {"orders": 1, "refunds": 2}


def test_a_listing_may_have_several_pages(host, monkeypatch):
    for number in range(5):
        host.put(f"many/{number}.csv", b"n\n-1\n")
    monkeypatch.setattr(Store.under, "__defaults__", (2,))
    assert faults(at(host, "lake/many/")) == {"n minimum": 5}


def test_only_the_needed_parts_of_parquet_travel(host, fetched):
    columns = {"n": range(-1, 39_999), "blob": [random.randbytes(500) for _ in range(40_000)]}
    host.put("big.parquet", body := as_parquet(pa.table(columns), row_group_size=10_000))
    assert at(host, "lake/big.parquet", schema_only=True).result == "warning"
    assert 0 < sum(fetched) <= 2**16
    assert faults(at(host, "lake/big.parquet")) == {"n minimum": 1}
    assert sum(fetched) < len(body) / 10


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress)])
@pytest.mark.parametrize(("format", "head", "row"), [("csv", "n,x\n", "1,%s\n"), ("json", "[", '{"n":1,"x":"%s"},\n')])
def test_schema_only_fetches_the_start_of_a_text(host, fetched, suffix, pack, format, head, row):
    text = head + "".join(row % random.randbytes(100).hex() for _ in range(20_000))
    host.put(f"long.{format}{suffix}", pack(text.encode()))
    columns = [N, column("x", "string", required=True), column("due", "date", required=True)]
    assert broken(at(host, f"lake/long.{format}{suffix}", *columns, schema_only=True)) == {"due presence": 0}
    assert sum(fetched) == 2**20


def test_a_transfer_that_breaks_off_goes_on(host, monkeypatch):
    def breaking(self, _):
        yield self.read(4)
        raise ResponseStreamingError(error="reset")

    host.put("slow.csv", b"n\n1\n22\n-333\n")
    monkeypatch.setattr(StreamingBody, "iter_chunks", breaking)
    assert [(s.line, s.value) for s in one(at(host, "lake/slow.csv"), "minimum").samples] == [(4, "-333")]


@pytest.mark.parametrize(("key", "body"), [("moving.csv", b"n\n1\n"), ("moving.parquet", _PARQUET)], ids=["csv", "pq"])
def test_an_object_that_is_replaced_meanwhile_is_an_error(host, monkeypatch, key, body):
    def replacing(*arguments):
        found = find(*arguments)
        host.put(key, body + b"2\n")
        return found

    host.put(key, body)
    find = Store.find
    monkeypatch.setattr(Store, "find", replacing)
    assert reason(at(host, f"lake/{key}")) == f"s3://lake/{key} was changed while it was read. Run again."


def test_a_delta_table(host, tmp_path):
    options = {"partition_by": ["p"], "configuration": {"delta.enableDeletionVectors": "true"}}
    write_deltalake(tmp_path, pa.table({"n": [-1, 1, -2], "p": ["a b"] * 3}), **options)
    delete_by_vector(tmp_path, [0])
    upload(host, tmp_path, "delta/my t #1")
    for location in ("delta/my t #1", "delta/", "delta/*"):
        assert faults(at(host, f"lake/{location}", N, column("p", "string", enum=["a b"]))) == {"n minimum": 1}
    assert "may hold deleted rows" in at(host, "lake/delta/my t #1/*/*.parquet").logs[0]


def test_a_public_bucket_needs_no_keys(host, tmp_path):
    host.client.create_bucket(Bucket="public")
    rule = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:GetObject"]}
    rules = [rule | {"Resource": ["arn:aws:s3:::public/*"]}]
    host.client.put_bucket_policy(Bucket="public", Policy=json.dumps({"Version": "2012-10-17", "Statement": rules}))
    host.put("t.parquet", _PARQUET, "public")
    assert faults(at(host, "public/t.parquet", environment={})) == {"n minimum": 2}
    assert "Set MESHGOV_S3_ACCESS_KEY_ID" in reason(at(host, "public/", environment={}))
    rules.append(rule | {"Action": ["s3:ListBucket"], "Resource": ["arn:aws:s3:::public"]})
    host.client.put_bucket_policy(Bucket="public", Policy=json.dumps({"Version": "2012-10-17", "Statement": rules}))
    write_deltalake(tmp_path, pa.table({"n": [-1]}))
    upload(host, tmp_path, "delta", "public")
    environment = {"MESHGOV_S3_ANONYMOUS": "true", "AWS_ACCESS_KEY_ID": "other", "AWS_SECRET_ACCESS_KEY": "other"}
    assert faults(at(host, "public/delta", environment=environment)) == {"n minimum": 1}


def test_the_usual_places_for_keys(host, tmp_path, monkeypatch):
    host.put("good.csv", b"n\n1\n")
    (tmp_path / "credentials").write_text(f"[etl]\naws_access_key_id={KEY}\naws_secret_access_key={SECRET}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    theirs = {"DATACONTRACT_S3_ACCESS_KEY_ID": KEY, "DATACONTRACT_S3_SECRET_ACCESS_KEY": SECRET}
    for environment in (
        theirs | {"DATACONTRACT_S3_REGION": "eu-central-1", "AWS_SESSION_TOKEN": "of other keys"},
        {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET},
        {"MESHGOV_SERVER_HERE_PROFILE": "etl"},
    ):
        assert at(host, "lake/good.csv", environment=environment).result == "passed"
    monkeypatch.setenv("AWS_PROFILE", "etl")
    assert at(host, "lake/good.csv", environment={}).result == "passed"


@pytest.mark.parametrize(
    ("location", "variables", "said"),
    [
        (
            "lake/t.csv",
            {"SECRET_ACCESS_KEY": "wrong-s3cret"},
            "refused the keys (SignatureDoesNotMatch). Check MESHGOV",
        ),
        ("lake/t.csv", {"ACCESS_KEY_ID": "nobody"}, "refused the keys (InvalidAccessKeyId)"),
        ("lake/t.csv", {"SECRET_ACCESS_KEY": ""}, "Set MESHGOV_S3_SECRET_ACCESS_KEY"),
        ("lake/t.csv", {"ACCESS_KEY_ID": "", "SECRET_ACCESS_KEY": "", "PROFILE": "nobody"}, "profile (nobody)"),
        ("nowhere/t.csv", {}, "There is no bucket nowhere at http://127.0.0.1"),
        ("lake/nothing.csv", {}, "There is no data file in s3://lake/nothing.csv."),
        ("lake/nothing/*.csv", {}, "There is no data file in s3://lake/nothing/*.csv."),
        ("lake/bad/cut.parquet", {}, "s3://lake/bad/cut.parquet"),
        ("lake/bad/empty.csv", {}, "s3://lake/bad/empty.csv is empty"),
        ("lake/bad/cut.csv.gz", {}, "Cannot read s3://lake/bad/cut.csv.gz"),
        ("lake/bad/", {}, "Name those of one format"),
        ("/t.csv", {}, "like s3://bucket/"),
    ],
)
def test_what_is_wrong_is_named(host, location, variables, said):
    for name, body in {
        "cut.parquet": _PARQUET[:-9],
        "empty.csv": b"",
        "cut.csv.gz": FILES["packed.csv.gz"][:-9],
    }.items():
        host.put(f"bad/{name}", body)
    environment = host.environment | {f"MESHGOV_S3_{name}": value for name, value in variables.items()}
    why = reason(at(host, location, environment=environment))
    assert said in why
    assert "s3cret" not in why


def test_the_command_takes_a_location_for_its_data(host, tmp_path):
    host.put("cli/t.parquet", _PARQUET)
    (tmp_path / "c.json").write_text(json.dumps(document(None, table("t", N))))
    command = [Path(sys.executable).with_name("meshgov"), "test", tmp_path / "c.json", "--data", "s3://lake/cli/"]
    done = subprocess.run(command, env=os.environ | host.environment, capture_output=True, text=True, check=False)
    assert (done.returncode, "row 3: -1" in done.stdout, done.stderr) == (1, True, "")
