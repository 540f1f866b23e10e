"""The dashboard in Chromium, under the portal's content security policy."""

import csv
import re

from playwright.sync_api import expect

from tests.support.api import email

expect.set_options(timeout=20_000)
# It fits a price's currency, the one text of a user's that a chart draws.
MARKUP = "<a href='/x'>€</a>"


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def test_the_charts_are_drawn_in_both_schemes_and_lead_to_their_rows(embedded, visit):
    embedded.approved("a1", "amount", price={"amount": 500, "currency": MARKUP, "per": "month"})
    embedded.approved("a2", "email", team="finance")
    assert (
        embedded.call("paula", "PUT", "datacontracts/orders", embedded.contract("2.0.0", ["amount"])).status_code == 409
    )
    page = visit(embedded.cli("admin", "login", email("olga")).stdout.strip())
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    page.goto(f"{embedded.url}/dashboard")

    access = panel(page, "Access to restricted data")
    restricted = access.locator(".bars .point path").last
    expect(restricted).to_have_css("fill", "rgb(207, 59, 53)")
    page.emulate_media(color_scheme="dark")
    expect(restricted).to_have_css("fill", "rgb(238, 111, 104)")

    costs = panel(page, "Costs")
    costs.locator(".bars .point path").last.hover(force=True)
    expect(costs.locator(".hoverlayer")).to_contain_text(MARKUP.upper())
    expect(page.locator(".chart a")).to_have_count(0)

    page.get_by_label("Team", exact=True).select_option(label="Finance")
    expect(costs).to_contain_text("No agreement with a price")
    restricted.hover(force=True)
    expect(access.locator(".hoverlayer")).to_contain_text("Agreements: 1")
    restricted.click(force=True)
    expect(page.locator("#results")).to_contain_text("1 row")
    expect(page.locator("#results")).to_contain_text("Finance → Orders")
    expect(page.get_by_label("Any classification")).to_have_value("restricted")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").click()
    with download.value.path().open(encoding="utf-8") as file:
        assert [row["accessId"] for row in csv.DictReader(file)] == ["a2"]

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{embedded.url}/dashboard")
    changes = panel(page, "Breaking changes")
    expect(changes.locator(".main-svg").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    changes.get_by_text("As a table").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("/reports/changes.*outcome=stopped"))
    expect(page.locator("#results")).to_contain_text("amount")
    assert hosts == {f"127.0.0.1:{embedded.port}"}
