"""Each figure is a ratio to a baseline that is measured in the same run, turn by turn."""

import compileall
import contextlib
import statistics
import tempfile
import time
from pathlib import Path

import psycopg

from tests.support.servers import Warehouse, postgres
from tests.support.stack import Stack

GRANTS, STARTS, WARM_UP = 30, 5, 3
BY_HAND = """
CREATE ROLE by_hand NOLOGIN; COMMENT ON ROLE by_hand IS 'by hand'; GRANT USAGE ON SCHEMA sales TO by_hand;
GRANT SELECT (amount) ON sales.orders TO by_hand; GRANT by_hand TO marketing_ro
"""
UNDO = "REVOKE ALL (amount) ON sales.orders FROM by_hand; REVOKE ALL ON SCHEMA sales FROM by_hand; DROP ROLE by_hand"


@contextlib.contextmanager
def timed(times: list[float]):
    start = time.perf_counter()
    yield
    times.append(time.perf_counter() - start)


@contextlib.contextmanager
def new_stack(production: bool = False):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Stack(Path(folder), production, durable=True)) as stack,
    ):
        yield stack


def until_readable(consumer: psycopg.Connection) -> None:
    for _ in range(20_000):
        with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
            consumer.execute("SELECT amount FROM sales.orders", prepare=False)
            return
        time.sleep(0.001)
    raise TimeoutError("the grant never came")


def approval_to_grant(production: bool) -> tuple[list[float], list[float]]:
    measured: list[float] = []
    baseline: list[float] = []
    with postgres(durable=True) as cluster, new_stack(production) as stack:
        warehouse = Warehouse(cluster)
        stack.start().add_people()
        stack.found(warehouse)
        with warehouse.connect("marketing_ro") as consumer:
            for turn in range(WARM_UP + GRANTS):
                with timed(baseline):
                    stack.ok("admin", "PUT", "teams/bare", {"name": f"Turn {turn}"})
                    warehouse.run(BY_HAND, "steward")
                    until_readable(consumer)
                warehouse.run(UNDO, "steward")
                stack.ask(f"a{turn}")
                with timed(measured):
                    stack.do("paula", "approve", f"a{turn}")
                    until_readable(consumer)
                stack.wait_for("provisioned", f"a{turn}")
                stack.do("paula", "revoke", f"a{turn}")
                stack.wait_for("deprovisioned", f"a{turn}")
    return measured[WARM_UP:], baseline[WARM_UP:]


def first_start(*options: str) -> tuple[list[float], list[float]]:
    measured: list[float] = []
    baseline: list[float] = []
    for _ in range(STARTS):
        for command, times in ((["serve"], baseline), (["demo", *options], measured)):
            with new_stack() as stack, timed(times):
                stack.start(*command)
    return measured, baseline


def main() -> None:
    for package in ("meshgov", "compliance", "agreements", "contracts"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
    cases = [
        ("Approval to working grant, embedded", 10, lambda: approval_to_grant(production=False)),
        ("Approval to working grant, production", 10, lambda: approval_to_grant(production=True)),
        ("First demo, with a warehouse", 4, first_start),
        ("First demo, without one", 4, lambda: first_start("--no-warehouse")),
    ]
    print("| What | Median | Slowest | Baseline's median | Ratio | Target |\n|---|---|---|---|---|---|")
    for name, target, run in cases:
        measured, baseline = run()
        middle, base = statistics.median(measured), statistics.median(baseline)
        times = " | ".join(f"{1000 * seconds:,.0f} ms" for seconds in (middle, max(measured), base))
        print(f"| {name} | {times} | {middle / base:.1f} | at most {target} |", flush=True)


if __name__ == "__main__":
    main()
