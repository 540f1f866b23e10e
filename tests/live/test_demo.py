import re

import pytest
from playwright.sync_api import expect

from agreements.naming import STATE_WORDS
from tests.live.test_browser import press, says
from tests.support.servers import eventually


@pytest.mark.parametrize("mode", ["--warehouse", "--no-warehouse"])
def test_the_demo_has_every_state_and_really_grants(idle, visit, mode):
    scratch = idle.folder / "scratch"
    if mode == "--no-warehouse":
        scratch.mkdir()
        idle.environment["TMPDIR"] = str(scratch)
    idle.environment["MESHGOV_DATABASE_URL"] = "postgresql://127.0.0.1:1/a-real-store"
    page = visit(idle.start("demo", mode).url)
    press(page, "Sign in as compliance officer")
    press(page, "Agreements")
    for state in (*STATE_WORDS.values(), "Starts later"):
        expect(page.locator("table")).to_contain_text(state)
    press(page, "Audit trail")
    press(page, "Verify the log")
    says(page, "The log is whole")

    press(page, "Sign in as someone else")
    press(page, "Sign in as provider")
    press(page, "Logistics (Shipments) → Orders")
    press(page, "Approve")
    says(page, "Granted")
    press(page, "See the real permissions")
    platform = page.locator("section").nth(0 if mode == "--warehouse" else 1)
    expect(platform.locator("tr", has_text=re.compile(r"logistics_ro.*orders"))).to_contain_text("customer_id")

    assert idle.http.get("/demo", headers={"host": "rebound.example.com"}).status_code >= 400
    idle.close()
    assert list(scratch.glob("*")) == []
    assert not (idle.folder / "home").exists()


def test_a_real_server_has_no_one_click_sign_in(idle):
    assert idle.start().http.get("/demo").status_code == 404


def test_the_demo_has_a_live_incident_that_a_visitor_can_mend(idle, visit):
    page = visit(idle.start("demo").url)

    def shows(path, text):
        page.goto(idle.url + path)
        return page.get_by_text(text).count()

    press(page, "Sign in as provider")
    says(page, "Requests to decide")
    eventually(lambda: shows("/inbox", "Open incidents"), 90)
    expect(page.get_by_role("navigation", name="Main")).to_contain_text("Incidents 1")
    page.get_by_role("link", name="Orders breaks its contract").first.click()
    for text in ("3 values are below 0", "Finance (Monthly Revenue)", "Stock Levels"):
        says(page, text)
    press(page, "Break the data")
    press(page, "Mend it")
    says(page, "Repaired")
    press(page, "Break the data")
    page.locator("form", has_text="renamed").get_by_role("button").click()
    says(page, "Health of Payments")
    eventually(lambda: shows("/incidents", "payments.fee: the column is missing"), 60)
