"""The data map in Chromium."""

import contextlib
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.live.test_browser import press, says
from tests.support.api import email
from tests.support.stack import Stack

pytestmark = pytest.mark.xdist_group("map")
FILL = (
    "from meshgov.store import open_store; open_store()\n"
    "from tests.support.crowd import fill; fill(products=48, teams=8, agreements=70)"
)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A year of history, and too many products to show them all at first."""
    with contextlib.closing(Stack(tmp_path_factory.mktemp("map"))) as stack:
        subprocess.run([sys.executable, "-c", FILL], env=stack.environment, cwd=Path(__file__).parents[2], check=True)
        stack.keys["olga"] = stack.cli("admin", "key", "--user", email("olga")).stdout.strip()
        yield stack.start()


@pytest.fixture
def page(crowded, visit):
    page = visit(crowded.cli("admin", "login", email("olga")).stdout.strip())
    page.goto(f"{crowded.url}/map")
    return page


def card(page, name):
    return page.locator("#map-picture").get_by_role("link", name=re.compile(f"^{name}[,:]"))


def view(page):
    return [float(number) for number in page.locator("#map-picture").get_attribute("viewBox").split()]


def shows(page, answer):
    products = sum(node["type"] == "dataProduct" for node in answer["nodes"])
    expect(page.locator("#map-summary")).to_have_text(
        re.compile(f"^{products} products? and {len(answer['edges'])} agreements? in force")
    )


def most_read(stack):
    found = stack.ok("olga", "GET", "map")
    return max(found["nodes"], key=lambda node: sum(edge["from"] == node["id"] for edge in found["edges"]))


def test_open_a_team_follow_a_product_and_go_back(crowded, page):
    product = most_read(crowded)
    expect(page.locator(".node.product")).to_have_count(0)
    card(page, f"Open {product['teamName']}").click()
    card(page, product["name"]).hover()
    expect(page.locator(".line.lit").first).to_be_attached()
    card(page, product["name"]).click()
    shows(page, crowded.ok("olga", "GET", "map", product=product["id"]))
    press(page, "Downstream")
    expect(page.get_by_role("link", name="Downstream")).to_have_attribute("aria-current", "true")
    press(page, "Direct")
    direct = crowded.ok("olga", "GET", "map", product=product["id"], direction="downstream", steps=1)
    shows(page, direct)
    page.reload()
    expect(page.locator(".map-edges tbody tr")).to_have_count(len(direct["edges"]))
    for _ in range(3):
        page.go_back()
    says(page, "48 products")
    press(page, f"Fold {product['teamName']}")
    expect(page.locator(".node.product")).to_have_count(0)
    press(page, "Open all teams")
    expect(page.locator(".node.product")).to_have_count(48)


def test_drag_and_zoom_move_the_map_and_a_drag_is_no_click(page):
    whole = view(page)
    press(page, "Zoom in")
    closer = view(page)
    assert closer[2] < whole[2]
    stage = page.locator("#map-picture").bounding_box()
    press(page, "Fit")
    box = card(page, "Open Checkout").bounding_box()
    page.mouse.move(box["x"] + 30, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 130, box["y"] + 60, steps=4)
    page.mouse.up()
    assert card(page, "Open Checkout").bounding_box()["x"] == pytest.approx(box["x"] + 100, abs=2)
    assert page.url.endswith("/map")
    page.mouse.move(stage["x"] + 200, stage["y"] + 200)
    page.mouse.wheel(0, -200)
    expect(page.locator("#map-picture")).not_to_have_attribute("viewBox", re.compile(f" {whole[2]}"))
    assert view(page)[2] < whole[2]
    press(page, "Fit")
    assert view(page) == whole


def test_search_and_the_readers_of_a_column(crowded, page):
    product = most_read(crowded)
    search = page.get_by_label("Search the map")
    search.fill("no such thing")
    says(page, "Nothing on the map matches")
    search.fill(product["name"].lower())
    expect(page.locator(".match")).to_have_attribute("data-handle", f"fold/{product['teamId']}")
    search.press("Enter")
    expect(page.locator(".subject")).to_have_attribute("data-handle", f"dataProduct/{product['id']}")
    expect(search).to_have_value("")

    column = f"{product['id'].replace('-', '_')}.amount"
    page.get_by_label("Who reads this contract").select_option(label=product["name"])
    page.get_by_label("Column", exact=True).select_option(column)
    says(page, f"Who reads {column} of {product['name']}?")
    shows(page, crowded.ok("olga", "GET", "map", contract=product["id"], column=column))
    press(page, "Show the whole map")
    expect(page.get_by_label("Who reads this contract")).to_have_value("")


def test_the_slider_shows_the_mesh_as_it_was(crowded, page):
    slider, day = page.get_by_role("slider", name="Day"), page.get_by_label("As it was on")
    then = datetime.now(UTC).date() - timedelta(days=150)
    slider.fill(str(int(slider.get_attribute("max")) - 150))
    expect(day).to_have_value(then.isoformat())
    shows(page, crowded.ok("olga", "GET", "map", asOf=f"{then}T23:59:59.999999Z"))
    says(page, "nothing is marked healthy")
    for key in ("End", "ArrowLeft", "ArrowLeft", "Home"):
        slider.press(key)
    says(page, "1 product and 0 agreements")
    expect(slider).to_be_focused()
    day.fill("2001-01-01")
    says(page, "There were no products then")
    press(page, "Today")
    says(page, "48 products")
    expect(slider).to_have_value(slider.get_attribute("max"))


def test_the_keyboard_does_it_all(page):
    page.get_by_label("Who reads this contract").focus()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip the picture")).to_be_focused()
    page.keyboard.press("Tab")
    whole = view(page)
    page.keyboard.press("+")
    closer = view(page)
    page.keyboard.press("ArrowRight")
    assert (closer[2] < whole[2], view(page)[0] > closer[0]) == (True, True)
    for _ in range(4):
        page.keyboard.press("+")
    page.keyboard.press("Tab")
    expect(card(page, "Open Accounts")).to_be_focused()
    expect(card(page, "Open Accounts")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Fold Accounts")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    says(page, "Data flows along the arrows")
    expect(page.locator(".subject")).to_be_focused()


def test_a_phone_gets_legible_cards_and_a_visitor_who_was_signed_out_is_asked_in(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert card(page, "Open Accounts").bounding_box()["width"] > 100
    page.context.clear_cookies()
    press(page, "Open all teams")
    expect(page).to_have_url(re.compile("/sign-in"))
