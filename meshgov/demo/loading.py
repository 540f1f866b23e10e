"""The sample rows, the pipeline that keeps adding to them, and the faults that a visitor can cause and mend."""

import logging
import time
from typing import TYPE_CHECKING, Any, NamedTuple

import psycopg

from agreements.provisioning.postgres import sql
from meshgov.demo import sample

if TYPE_CHECKING:
    from meshgov.demo.warehouse import Warehouse

ROWS, EVERY_SECONDS = 2000, 20


class Fault(NamedTuple):
    title: str
    about: str
    contract_id: str
    cause: str
    mend: str
    is_there: str


FAULTS = {
    "refunds": Fault(
        "Refunds are booked as orders",
        "Three orders get an amount below zero, which the contract of Orders rules out.",
        "orders",
        "UPDATE sales.orders SET amount = -abs(amount) WHERE order_id IN ('A-17', 'A-203', 'A-1044')",
        "UPDATE sales.orders SET amount = -amount WHERE amount < 0",
        "SELECT FROM sales.orders WHERE amount < 0",
    ),
    "column": Fault(
        "A column is renamed without notice",
        "The fee of Payments, which Finance reads, becomes fee_eur.",
        "payments",
        "ALTER TABLE sales.payments RENAME fee TO fee_eur",
        "ALTER TABLE sales.payments RENAME fee_eur TO fee",
        "SELECT FROM pg_attribute WHERE attrelid = 'sales.payments'::regclass AND attname = 'fee_eur'",
    ),
    "unit": Fault(
        "Euros become cents",
        "The spend of Campaign Results grows a hundredfold. That breaks no promise, so it only warns.",
        "campaigns",
        "UPDATE growth.campaigns SET spend = spend * 100",
        "UPDATE growth.campaigns SET spend = spend / 100",
        "SELECT FROM growth.campaigns HAVING avg(spend) > 10000",
    ),
}


def _value(is_key: bool, name: str, kind: str, first: Any, second: Any) -> str:
    """Of row `n`, which is `age` old."""
    if kind in ("timestamp", "date"):
        return f"(now() AT TIME ZONE 'UTC' - age)::{kind}"
    if kind in ("number", "integer"):
        return f"round({first} * (0.4 + n * 37 % 120 / 100.0), 2)"
    if is_key or name.endswith("_id"):
        return f"{sql.text(str(first).partition('-')[0] + '-')} || n"
    either = f"CASE n % 3 WHEN 0 THEN {sql.text(str(second))} ELSE {sql.text(str(first))} END"
    return f"({either})::boolean" if kind == "boolean" else either


def inserts(first: int, last: int) -> list[str]:
    """The last row is new, and each one before it an hour older."""
    statements = []
    for name, facts in sample.in_warehouse().items():
        columns = enumerate(sample.columns(name))
        values = ", ".join(_value(at == 0 and "key" in facts, *column[:2], *column[4:]) for at, column in columns)
        rows = f"generate_series({first}, {last}) n, make_interval(hours => {last} - n) age"
        statements.append(f"INSERT INTO {sql.name(sample.schema_of(name), name)} SELECT {values} FROM {rows}")
    return statements


def keep_loading(warehouse: "Warehouse") -> None:
    for n in range(ROWS + 1, 10**9):
        time.sleep(EVERY_SECONDS)
        try:
            warehouse.run(";".join(inserts(n, n)))
        except psycopg.Error as error:
            logging.getLogger(__name__).warning("The sample pipeline could not load: %s", error)
