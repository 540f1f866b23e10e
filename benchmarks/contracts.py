"""`lint` and `diff` as whole processes: beside datacontract-cli, and on ten times the columns.

python -m benchmarks.contracts CONTRACT [--peer PATH/TO/datacontract]
"""

import argparse
import compileall
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from contracts.spec.reading import read, to_yaml

RUNS = 11
MESHGOV = Path(sys.executable).with_name("meshgov")
# Otherwise it would fetch the contract's links, and be timed on the network.
OFFLINE = "--no-inline-references"


def medians(folder: str, *commands: tuple[list[object], str]) -> list[float]:
    """Turn by turn, after one turn to warm up. A run counts only if its output shows that it did the work."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(RUNS + 1):
        for own, (command, proof) in zip(times, commands, strict=True):
            start = time.perf_counter()
            done = subprocess.run(
                list(map(str, command)), capture_output=True, text=True, env={"HOME": folder}, check=False
            )
            own.append(time.perf_counter() - start)
            assert re.search(proof, done.stdout + done.stderr), done.stdout[-500:] + done.stderr[-500:]
    return [statistics.median(own[1:]) for own in times]


def without_last_column(file: Path, target: Path) -> Path:
    contract = read(file.read_bytes())
    contract["schema"][0]["properties"].pop()
    target.write_text(to_yaml(contract))
    return target


def wide(columns: int, maximum: int, target: Path) -> Path:
    properties = [
        {"name": f"c{n}", "logicalType": "integer", "required": True, "logicalTypeOptions": {"maximum": maximum}}
        for n in range(columns)
    ]
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "wide", "version": "1.0.0", "status": "active"}
    target.write_text(to_yaml(head | {"schema": [{"name": "wide", "properties": properties}]}))
    return target


def row(name: str, times: list[float], target: float) -> None:
    ours, baseline = times
    print(
        f"| {name} | {1000 * ours:,.0f} ms | {1000 * baseline:,.0f} ms | {ours / baseline:.2f} | {target:.3g} |",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contract", type=Path)
    parser.add_argument("--peer", type=Path)
    options = parser.parse_args()
    for package in ("meshgov", "contracts"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
    print("| What | Median | Baseline's median | Ratio | Target, at most |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        old, new = options.contract, without_last_column(options.contract, Path(folder, "new.yaml"))
        if options.peer:
            lints = ([MESHGOV, "lint", old], "in 1 file"), ([options.peer, "lint", old, OFFLINE], "is valid")
            row("`lint`, beside `datacontract lint`", medians(folder, *lints), 1 / 3)
            diffs = (
                ([MESHGOV, "diff", old, new], "column-removed"),
                ([options.peer, "breaking", old, new, OFFLINE], "(?i)removed"),
            )
            row("`diff`, beside `datacontract breaking`", medians(folder, *diffs), 1 / 4)
        pairs = {n: [wide(n, top, Path(folder, f"{n}-{top}.yaml")) for top in (10, 20)] for n in (10_000, 1000)}
        lints = (([MESHGOV, "lint", pair[0]], "0 errors") for pair in pairs.values())
        row("`lint` of 10,000 columns, beside 1,000", medians(folder, *lints), 12)
        diffs = (([MESHGOV, "diff", *pair], f"{n:,} breaking") for n, pair in pairs.items())
        row("`diff` of 10,000 columns that all change, beside 1,000", medians(folder, *diffs), 12)


if __name__ == "__main__":
    main()
