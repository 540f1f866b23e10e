"""How long a dropped column goes unnoticed among 1,000 monitored tables, beside the interval. It takes a while."""

import contextlib
import sys
import time

from benchmarks.speed import new_stack
from tests.support.servers import Receiver, Warehouse, eventually, postgres

TABLES, SCHEMAS, DROPS, SLACK = 1000, 20, 3, 30
COLUMNS = {"id": "integer", "at": "timestamp"} | {f"c{n}": "integer" for n in range(10)}


def fill(warehouse: Warehouse) -> None:
    values = ", ".join(f"{'now()' if name == 'at' else 'n'} AS {name}" for name in COLUMNS)
    for schema in range(SCHEMAS):
        warehouse.run(f"CREATE SCHEMA s{schema} AUTHORIZATION etl; GRANT USAGE ON SCHEMA s{schema} TO steward")
        tables = (f"s{schema}.t{n}" for n in range(schema, TABLES, SCHEMAS))
        warehouse.run(
            ";".join(f"CREATE TABLE {t} AS SELECT {values} FROM generate_series(1, 1000) n" for t in tables), "etl"
        )


def publish(stack, n: int) -> None:
    contract = stack.contract(id=f"t{n}", name=f"Table {n}")
    contract["servers"][0]["schema"] = f"s{n % SCHEMAS}"
    columns = [{"name": name, "logicalType": kind, "required": True} for name, kind in COLUMNS.items()]
    contract["schema"] = [{"name": f"t{n}", "properties": columns}]
    contract["slaProperties"] = [{"property": "latency", "value": 1, "unit": "d", "element": f"t{n}.at"}]
    stack.ok("paula", "PUT", f"datacontracts/t{n}", contract)


def monitors(stack) -> list[dict]:
    return [
        one
        for page in "01"
        for one in stack.ok("paula", "GET", "monitors", p=page)
        if one["dataContractId"] != "orders"
    ]


def until_alert(stack, warehouse: Warehouse, receiver: Receiver, n: int, interval: float) -> float:
    warehouse.run(f"ALTER TABLE s{n % SCHEMAS}.t{n} DROP c3", "etl")
    start = time.perf_counter()
    eventually(lambda: any(f"Table {n} breaks".encode() in body for body, _ in receiver.calls), 3 * interval + SLACK)
    return time.perf_counter() - start


def until_looked(stack) -> None:
    def looked() -> str:
        return stack.ok("paula", "GET", "monitors", dataContractId="orders")[0]["schema"]["checkedAt"]

    before = looked()
    while looked() == before:
        time.sleep(0.5)


def main(interval: float) -> None:
    with postgres(durable=True) as cluster, new_stack(True) as stack, contextlib.closing(Receiver()) as receiver:
        warehouse = Warehouse(cluster)
        fill(warehouse)
        stack.environment["MESHGOV_MONITOR_SECONDS"] = str(interval)
        stack.start().add_people()
        stack.found(warehouse, owners={"checkout": ["s*"]})
        team = stack.ok("admin", "GET", "teams/checkout")
        stack.ok("admin", "PUT", "teams/checkout", team | {"notifications": {"slack": receiver.url}})
        for n in range(TABLES):
            publish(stack, n)
        start = time.perf_counter()
        while any(one["schema"]["status"] == "waiting" for one in monitors(stack)):
            time.sleep(5)
        print(f"Each schema had its first check {time.perf_counter() - start:.0f} s after the last publish.\n")
        print("| Dropped column | Until the alert arrived | In intervals | Target, at most |\n|---|---|---|---|")
        # Each column goes just after a look has read the catalog, which is the worst moment. An alert shows that too.
        until_looked(stack)
        for turn in range(DROPS):
            seconds = until_alert(stack, warehouse, receiver, TABLES - 1 - turn, interval)
            figures = f"{seconds:.1f} s | {seconds / interval:.3f} | {(interval + SLACK) / interval:.3f}"
            print(f"| {turn + 1} | {figures} |", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 300)
