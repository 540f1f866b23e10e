import json
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.live.test_browser import press, says
from tests.support.api import email
from tests.support.servers import eventually


def test_a_load_is_checked_and_a_consumers_pipeline_stops_until_it_is_repaired(stack, visit):
    contract = stack.contract("1.1.0")
    contract["schema"][0]["properties"][1] |= {"logicalType": "number", "logicalTypeOptions": {"minimum": 0}}
    stack.ok("paula", "PUT", "datacontracts/orders", contract)
    stack.approved("a1", "amount")
    stack.approved("a2", "Note", team="finance")
    stack.warehouse.run("INSERT INTO sales.orders (amount) VALUES (-1)", "etl")
    run = json.loads(stack.cli("scan", "orders", "--format", "json", who="paula", exits=1).stdout)
    assert [check["field"] for check in run["checks"] if check["result"] == "failed"] == ["amount"]
    assert "INC-1 affects it: orders.amount" in stack.cli("access", "check", "a1", who="carl", exits=1).stdout
    stack.cli("access", "check", "a2", who="fiona")

    page = visit(stack.cli("admin", "login", email("paula")).stdout.strip())
    page.goto(f"{stack.url}/inbox")
    page.get_by_role("link", name="Orders breaks its contract").first.click()
    page.get_by_label("Comment").fill("A refund slipped in")
    press(page, "Acknowledge")
    says(page, "Paula took it on")
    stack.warehouse.run("DELETE FROM sales.orders WHERE amount < 0", "etl")
    press(page, "Orders")
    press(page, "Check now")
    expect(page.locator("h1")).to_contain_text("Healthy", timeout=30_000)
    stack.cli("access", "check", "a1", who="carl")
    assert "passed" in stack.cli("scan", "orders", who="paula").stdout


def test_scans_that_hang_delay_no_revocation_and_no_look(stack):
    stack.approved()
    stack.wait_for("provisioned")
    stack.warehouse.run("CREATE VIEW sales.slow AS SELECT 1 AS n FROM pg_sleep(600)", "etl")
    ids = [f"slow{n}" for n in range(20)]
    for id in ids:
        stack.publish(id=id, schema=[{"name": "slow", "properties": [{"name": "n"}]}])
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda id: stack.call("paula", "POST", f"datacontracts/{id}/test", wait="false"), ids))

    def hanging():
        with stack.warehouse.cluster.connect() as server:
            return len(server.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'").fetchall())

    eventually(lambda: hanging() == 4, 60)
    stack.do("paula", "revoke")
    stack.wait_for("deprovisioned")
    stack.warehouse.run("DROP TABLE sales.orders", "etl")
    stack.connect(queryMinutes=121)
    eventually(lambda: stack.ok("carl", "GET", "incidents", dataContractId="orders"))

    stack.kill()
    eventually(lambda: not hanging())
