"""`audit` and a reconcile with nothing to do, on a warehouse of real size, beside `pg_dump --schema-only`."""

import compileall
import random
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.speed import new_stack, timed
from tests.support.servers import Warehouse, postgres

TABLES, SCHEMAS, GROUPS, LOGINS, GRANTS, RUNS = 1000, 20, 50, 150, 2000, 9
COLUMNS = "id bigint PRIMARY KEY, created_at timestamptz, email text, " + ", ".join(f"c{n} int" for n in range(9))


def fill(warehouse: Warehouse) -> None:
    """Each login is in one group. A role's grants lie in two schemas, and a third of them name columns."""
    rng = random.Random(1)
    groups, logins = [f"g{n}" for n in range(GROUPS)], [f"u{n}" for n in range(LOGINS)]
    warehouse.run(";".join(f"CREATE ROLE {group}" for group in groups))
    warehouse.run(";".join(f"CREATE ROLE {login} LOGIN IN ROLE {rng.choice(groups)}" for login in logins))
    for schema in range(SCHEMAS):
        warehouse.run(f"CREATE SCHEMA s{schema} AUTHORIZATION etl")
        warehouse.run(f"GRANT USAGE ON SCHEMA s{schema} TO steward WITH GRANT OPTION")
        warehouse.run(";".join(f"CREATE TABLE s{schema}.t{n} ({COLUMNS})" for n in range(TABLES // SCHEMAS)), "etl")
    for role in (*groups, *logins):
        for schema in rng.sample(range(SCHEMAS), 2):
            tables = rng.sample(range(TABLES // SCHEMAS), GRANTS // (GROUPS + LOGINS) // 2)
            whats = (rng.choice(["SELECT", "SELECT", "SELECT (id, c1, c2)"]) for _ in tables)
            grants = (f"GRANT {what} ON s{schema}.t{n} TO {role}" for what, n in zip(whats, tables, strict=True))
            warehouse.run(f"GRANT USAGE ON SCHEMA s{schema} TO {role}; {';'.join(grants)}")


def main() -> None:
    for package in ("meshgov", "compliance", "agreements", "contracts"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
    with postgres() as cluster, new_stack() as mesh:
        warehouse = Warehouse(cluster)
        fill(warehouse)
        url = f"postgresql://postgres:{cluster.password}@127.0.0.1:{cluster.port}/shop"
        dump = [cluster.programs / "pg_dump", "--schema-only", url]

        def row(name: str, *command: str, who: str | None = None, change: str = "") -> None:
            measured: list[float] = []
            baseline: list[float] = []
            for turn in range(RUNS):
                warehouse.run(change.format(turn) or "SELECT")
                with timed(baseline):
                    subprocess.run(dump, check=True, capture_output=True)
                with timed(measured):
                    mesh.cli(*command, who=who)
            middle, base = statistics.median(measured), statistics.median(baseline)
            print(f"| {name} | {1000 * middle:,.0f} ms | {1000 * base:,.0f} ms | {middle / base:.1f} |")

        def once(name: str, *command: str, who: str | None = None) -> None:
            with timed(times := []):
                mesh.cli(*command, who=who)
            print(f"{name}: {times[0]:.1f} s", file=sys.stderr)

        print("| What | Median | `pg_dump`'s median | Ratio |\n|---|---|---|---|")
        row("`audit --format json`", "audit", warehouse.url, "--format", "json")
        mesh.start().add_people()
        mesh.team("checkout", paula="Owner")
        mesh.ok(
            "admin", "PUT", "connections/shop", {"url": warehouse.url, "mode": "enforce", "owners": {"checkout": ["*"]}}
        )
        once("The first pass", "reconcile", "shop", who="admin")
        row("`reconcile`, with no agreement", "reconcile", "shop", who="admin")
        once("adopt", "adopt", warehouse.url, "plan", "--team", "checkout")
        once("publish", "publish", "plan", who="admin")
        inherited = mesh.ok("paula", "GET", "review")
        row(f"`reconcile`, with all of it adopted ({len(inherited)} agreements)", "reconcile", "shop", who="admin")
        for who in ("paula", "olga"):
            once(f"Keeping all, as {who}", "review", "keep", *(a["id"] for a in mesh.ok(who, "GET", "review")), who=who)
        once("The last pass of the take-over", "reconcile", "shop", who="admin")
        row("`reconcile`, with all of it taken over", "reconcile", "shop", who="admin")
        row("The same, after a new role", "reconcile", "shop", who="admin", change="CREATE ROLE new{}")


if __name__ == "__main__":
    main()
