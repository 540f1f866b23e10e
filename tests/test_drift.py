"""Access that no agreement explains, its history, the gate's warning, and the brake on mass removals."""

import csv
import io

import psycopg
import pytest
from django.db import connection as store
from django.test.utils import CaptureQueriesContext

from meshgov.core.actors import OPERATOR
from meshgov.core.log import integrity
from tests.support.mesh import projections

BY_HAND = "GRANT USAGE ON SCHEMA sales, hr TO finance_ro; GRANT SELECT (amount, email) ON sales.orders TO finance_ro"


@pytest.fixture
def mesh(governed):
    return governed


def drift(mesh, who="olga", name="drift", **asked):
    return [(r["principal"], r["table"], r["columns"]) for r in mesh.ok(who, "GET", f"reports/{name}", **asked)]


def test_drift_is_what_no_agreement_explains_for_a_login_or_its_roles(mesh, warehouse):
    mesh.granted("a1")
    mesh.granted("a2", team="finance")
    warehouse.run(
        f"{BY_HAND}; CREATE ROLE dashboards LOGIN IN ROLE marketing_ro; GRANT {warehouse.our_roles()[0]} TO carl"
    )
    mesh.reconcile()
    assert drift(mesh) == [("finance_ro", "orders", ["email"]), ("carl", "orders", ["amount"])]
    assert mesh.ok("olga", "GET", "reports/drift")[0]["via"] == "a direct grant"
    everyone = {"carl", "dashboards", "etl", "finance_ro", "marketing_ro", "postgres", "steward"}
    assert {principal for principal, _, _ in drift(mesh, name="readers")} == everyone
    assert warehouse.readable("finance_ro") == ["amount", "email"]


def test_a_team_sees_its_own_tables_and_its_own_roles(mesh, warehouse):
    warehouse.run(f"{BY_HAND}; GRANT SELECT ON hr.salaries TO finance_ro")
    mesh.reconcile()
    tables = {who: [table for _, table, _ in drift(mesh, who)] for who in ("admin", "fiona", "max", "mia")}
    assert tables == {"admin": ["orders", "salaries"], "fiona": ["orders", "salaries"], "max": ["orders"], "mia": []}
    text = mesh.call("max", "GET", "reports/drift", format="csv").text
    assert [(row["connection"], row["columns"]) for row in csv.DictReader(io.StringIO(text))] == [
        ("shop", "amount, email")
    ]
    assert drift(mesh, q="finance hr.sal") == [("finance_ro", "salaries", ["amount"])]
    assert mesh.refused("olga", "GET", "reports/drfit") == (404, "unknown-report")


def test_the_past_can_be_asked_and_replayed(mesh, warehouse, monkeypatch):
    monkeypatch.setattr("agreements.provisioning.record.TABLES_AN_EVENT", 1)
    times = []
    for step in ("SELECT", BY_HAND, "REVOKE SELECT (email) ON sales.orders FROM finance_ro", "agree", "drop"):
        if step == "agree":
            mesh.granted(team="finance")
        else:
            warehouse.run("DROP OWNED BY finance_ro; DROP ROLE finance_ro" if step == "drop" else step)
        mesh.reconcile()
        times.append(mesh.now.isoformat())
        mesh.work(seconds=1)
    then = [
        [columns for who, _, columns in drift(mesh, name="readers", asOf=at) if who == "finance_ro"] for at in times
    ]
    assert then == [[], [["amount", "email"]], [["amount"]], [["amount"]], []]
    assert [len(drift(mesh, asOf=at)) for at in times] == [0, 1, 1, 0, 0]
    live, events = projections(), mesh.feed()
    integrity.rebuild(OPERATOR)
    mesh.reconcile()
    assert (projections(), mesh.feed()) == (live, events)


def test_the_gate_warns_of_readers_with_no_agreement_and_does_not_block(mesh, warehouse):
    warehouse.run(BY_HAND)
    mesh.reconcile()
    candidate = mesh.contract("2.0.0", without=["amount", "Note"])
    answer = mesh.ok("max", "POST", "datacontracts/orders/impact", candidate)
    assert (answer["verdict"], [(r["principal"], r["reliesOn"]) for r in answer["unmanaged"]]) == (
        "pass",
        [("finance_ro", ["orders.amount"])],
    )
    stranger = mesh.ok("mia", "POST", "datacontracts/orders/impact", candidate)
    assert ("1 login with access and no agreement" in stranger["reason"], "finance_ro" in str(stranger)) == (
        True,
        False,
    )
    assert (
        mesh.ok("max", "POST", "datacontracts/orders/impact", mesh.contract("2.0.0", without=["Note"]))["unmanaged"]
        == []
    )


@pytest.fixture
def many(mesh):
    for number, column in enumerate(["order_id", "amount", "Note", "margin"]):
        mesh.granted(f"a{number}", column)
    return mesh


def held(mesh):
    mesh.reconcile()
    return mesh.ok("admin", "GET", "connections/shop/reconcile")["held"]


def test_a_slip_in_a_connection_removes_nothing_and_is_undone_without_a_trace(many, warehouse):
    many.connect(owners={"checkout": ["salse"]})
    assert (held(many), len(warehouse.readable())) == (["a0", "a1", "a2", "a3"], 4)
    assert [m["subject"] for m in many.ok("admin", "GET", "messages")] == ["A pass on shop would cut off 4 agreements"]
    for id in ("a0", "a1"):
        many.do("paula", "revoke", id)
    assert (held(many), warehouse.readable()) == (["a2", "a3"], ["Note", "margin"])
    many.connect()
    assert (held(many), many.status("a2"), many.names("shop")[-1]) == ([], "provisioned", "RemovalsSettled")


def test_a_confirmation_covers_just_what_was_shown_and_only_once(many, warehouse):
    many.connect(principals={})
    shown = held(many)
    assert "Remove these grants" in many.browser("admin").get("/connections/shop").text
    assert many.refused("admin", "POST", "connections/shop/confirm", {"accessIds": shown[1:]}) == (
        409,
        "stale-revision",
    )
    many.ok("admin", "POST", "connections/shop/confirm", {"accessIds": shown})
    assert (held(many), warehouse.readable()) == ([], [])
    many.connect()
    many.reconcile()
    many.connect(principals={})
    assert (held(many), len(warehouse.readable())) == (shown, 4)


def test_a_renamed_schema_stops_the_pass_but_a_swapped_table_or_many_endings_do_not(many, warehouse):
    warehouse.run("ALTER SCHEMA sales RENAME TO was")
    assert len(held(many)) == 4
    warehouse.run("ALTER SCHEMA was RENAME TO sales; ALTER TABLE sales.orders RENAME TO backup")
    warehouse.rebuild_orders()
    assert (held(many), len(warehouse.readable()), warehouse.readable(table=("sales", "backup"))) == ([], 4, [])
    for number in range(4):
        many.do("paula", "revoke", f"a{number}")
    assert (held(many), warehouse.readable()) == ([], [])


def test_a_pass_with_nothing_to_do_takes_as_many_queries_however_many_tables_there_are(many, warehouse, monkeypatch):
    calls, execute = [], psycopg.Connection.execute
    monkeypatch.setattr(psycopg.Connection, "execute", lambda *a, **k: calls.append(a[1]) or execute(*a, **k))
    counts = []
    for size in (2, 40):
        tables = (
            f"CREATE TABLE hr.t{size}_{n} (a int); CREATE VIEW hr.v{size}_{n} AS TABLE hr.t{size}_{n}"
            for n in range(size)
        )
        warehouse.run(f"{';'.join(tables)}; {BY_HAND}; GRANT SELECT ON ALL TABLES IN SCHEMA hr TO finance_ro")
        many.reconcile()
        warehouse.run(f"CREATE ROLE so_that_the_pass_is_whole_{size}")
        calls.clear()
        with CaptureQueriesContext(store) as ours:
            many.reconcile()
        counts.append((len(calls), len(ours)))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    "change",
    [
        "GRANT finance_ro TO carl",
        "ALTER ROLE finance_ro NOLOGIN",
        "REVOKE USAGE ON SCHEMA sales FROM finance_ro",
        "REVOKE SELECT (email) ON sales.orders FROM finance_ro",
        "REVOKE CONNECT ON DATABASE shop FROM PUBLIC; GRANT CONNECT ON DATABASE shop TO steward",
        "ALTER TABLE sales.orders RENAME email TO mail",
        "ALTER TABLE sales.orders OWNER TO finance_ro",
    ],
)
def test_a_pass_ends_early_only_while_nothing_has_changed(mesh, warehouse, monkeypatch, change):
    warehouse.run(BY_HAND)
    for _ in range(2):
        mesh.reconcile()
    before = drift(mesh)
    with monkeypatch.context() as patched:
        patched.delattr("agreements.provisioning.postgres.catalog.read")
        mesh.reconcile()
    warehouse.run(change)
    mesh.reconcile()
    assert drift(mesh) != before
