"""`meshgov test` as a whole process: beside datacontract-cli, and beside one query written by hand.

python -m benchmarks.data [--peer PATH/TO/datacontract]
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.contracts import MESHGOV

RUNS = 3
# One row in each 100,000 breaks five promises: by its number, state, recipient, weight and depot.
EVERY, FAULTS = 100_000, 5
PARCELS = f"""SELECT printf('P%011d', i - odd::INTEGER) AS number,
    (hash(i) % 50000 + 50000 * odd::INTEGER)::BIGINT AS depot,
    TIMESTAMP '2027-01-01' + to_milliseconds(1000 * i) AS scanned_at,
    if(odd, 'eaten', ['booked', 'sorted', 'loaded', 'handed over'][1 + (hash(i, 'a') % 4)::INTEGER]) AS state,
    if(odd, 'unknown', printf('sample%d@example.org', hash(i, 'b') % 200000)) AS recipient,
    printf('%05d', hash(i, 'c') % 99999) AS postcode, ['NL', 'BE', 'LU', 'AT'][1 + (i % 4)::INTEGER] AS country,
    if(odd, -1, hash(i, 'd') % 31500 / 1000)::DOUBLE AS weight, (1 + hash(i, 'e') % 9)::INTEGER AS pieces,
    (hash(i, 'f') % 9000 / 100)::DOUBLE AS postage, if(i % 8 = 0, 'leave at the back door', NULL) AS remark
FROM (SELECT range AS i, range % {EVERY} = 77 AS odd FROM range(ROWS))"""
TYPES = {"string": "VARCHAR", "integer": "BIGINT", "number": "DOUBLE", "timestamp": "TIMESTAMP"}
PROMISES = {
    "number": ("string", {"pattern": "^P[0-9]{11}$"}),
    "depot": ("integer", {}),
    "scanned_at": ("timestamp", {}),
    "state": ("string", {"pattern": "^(booked|sorted|loaded|handed over)$"}),
    "recipient": ("string", {"pattern": "^[a-z0-9]+@[a-z.]+$"}),
    "postcode": ("string", {"minLength": 5, "maxLength": 5}),
    "country": ("string", {"maxLength": 2}),
    "weight": ("number", {"minimum": 0, "maximum": 31.5}),
    "pieces": ("integer", {"minimum": 1}),
    "postage": ("number", {"minimum": 0}),
    "remark": ("string", {"maxLength": 80}),
}
BREAKS = {"minimum": "{} < {}", "maximum": "{} > {}", "minLength": "length({}) < {}", "maxLength": "length({}) > {}"}
BREAKS |= {"pattern": "{} !~ '{}'"}
IN_DUCKDB = [sys.executable, "-c", "import duckdb, sys; print(sum(duckdb.execute(sys.argv[1]).fetchall()[0]))"]


def write(path: Path, query: str) -> None:
    subprocess.run([*IN_DUCKDB, f"COPY ({query}) TO '{path}'"], check=True, capture_output=True)


def contract(folder: Path, suffix: str, **tables: list[dict[str, object]]) -> Path:
    server = {"server": "here", "type": "local", "format": suffix.rstrip("l"), "path": f"{folder}/{{model}}.{suffix}"}
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "post", "version": "1.0.0", "status": "active"}
    schema = [{"name": name, "properties": columns} for name, columns in tables.items()]
    servers = [server | ({"delimiter": "new_line"} if suffix == "jsonl" else {})]
    (folder / "contract.yaml").write_text(json.dumps(head | {"servers": servers, "schema": schema}))
    return folder / "contract.yaml"


def parcels(folder: Path, suffix: str, rows: int) -> Path:
    write(folder / f"parcels.{suffix}", PARCELS.replace("ROWS", str(rows)))
    write(folder / f"depots.{suffix}", "SELECT range AS id FROM range(50000)")
    more = {
        "number": {"unique": True},
        "depot": {"relationships": [{"to": "depots.id"}]},
        "remark": {"required": False},
    }
    columns = [
        {"name": name, "logicalType": kind, "required": True}
        | ({"logicalTypeOptions": options} if options else {})
        | more.get(name, {})
        for name, (kind, options) in PROMISES.items()
    ]
    return contract(folder, suffix, parcels=columns, depots=[{"name": "id", "logicalType": "integer"}])


def wide(folder: Path) -> Path:
    write(folder / "wide.parquet", f"SELECT {', '.join(f'range - 1 AS n{n}' for n in range(300))} FROM range(10000)")
    promise = {"logicalType": "integer", "required": True, "logicalTypeOptions": {"minimum": 0, "maximum": 9999}}
    return contract(folder, "parquet", wide=[{"name": f"n{n}"} | promise for n in range(300)])


def by_hand(folder: Path, suffix: str) -> str:
    """It is told the types, stops at a bad row, and gives no samples."""

    def rows(table: str, types: dict[str, str]) -> str:
        reader = {"parquet": "parquet", "csv": "csv", "jsonl": "ndjson"}[suffix]
        options = {"parquet": "", "csv": f", header = true, columns = {types}", "jsonl": f", columns = {types}"}[suffix]
        return f"read_{reader}('{folder}/{table}.{suffix}'{options})"

    faults = [f"{name} IS NULL" for name in (*PROMISES, "id") if name != "remark"]
    faults += [BREAKS[key].format(name, limit) for name, (_, some) in PROMISES.items() for key, limit in some.items()]
    counts = ", ".join(f"count_if({fault})" for fault in faults)
    own, depots = (
        rows("parcels", {n: TYPES[kind] for n, (kind, _) in PROMISES.items()}),
        rows("depots", {"id": "BIGINT"}),
    )
    return f"SELECT count(*) - count(DISTINCT number), {counts} FROM {own} LEFT JOIN {depots} ON id = depot"


def timed(command: list[object], folder: Path) -> tuple[float, float, str]:
    """Seconds, megabytes at the peak, and what it printed."""
    with (folder / "output").open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, env={"HOME": str(folder)}, cwd=folder)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss
        return time.perf_counter() - start, peak / 1024, (folder / "output").read_text()


def compare(name: str, file: Path, faults: int, baseline: list[object], proof: str, *options: str) -> None:
    """Turn by turn. A run counts only if it finds what was planted."""
    turns = []
    for _ in range(RUNS):
        *ours, report = timed([MESHGOV, "test", file, "--format", "json", *options], file.parent)
        *theirs, said = timed(baseline, file.parent)
        assert sum(check.get("failedNumber", 0) for check in json.loads(report)["checks"]) == faults, report[:999]
        assert proof in said, said[-999:]
        turns.append([*ours, *theirs])
    seconds, size, their_seconds, their_size = map(statistics.median, zip(*turns, strict=True))
    figures = f"{seconds:.2f} s, {size:,.0f} MB | {their_seconds:.2f} s, {their_size:,.0f} MB"
    print(f"| {name} | {figures} | {seconds / their_seconds:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path)
    peer = parser.parse_args().peer
    for package in ("meshgov", "contracts"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
    print("| Data, and the baseline | meshgov | Baseline | Ratio |\n|---|---|---|---|")
    titles = {"parquet": "Parquet", "csv": "CSV", "jsonl": "JSON Lines"}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if peer:
            theirs = [peer.absolute(), "test", folder / "contract.yaml"], "is invalid"
            for suffix, title in titles.items():
                file = parcels(folder, suffix, 10**6)
                compare(f"{title}, 1 million rows; datacontract-cli", file, FAULTS * 10**6 // EVERY, *theirs)
            compare("Parquet, 300 columns and 10,000 rows; datacontract-cli", wide(folder), 300, *theirs)
        for suffix, title in titles.items():
            file, faults = parcels(folder, suffix, 10**7), FAULTS * 10**7 // EVERY
            query = [*IN_DUCKDB, by_hand(folder, suffix)], f"{faults}\n"
            compare(f"{title}, 10 million rows; one query", file, faults, *query)
            if suffix == "csv":
                compare("The same with `--memory 128MB`", file, faults, *query, "--memory", "128MB")
            (folder / f"parcels.{suffix}").unlink()


if __name__ == "__main__":
    main()
