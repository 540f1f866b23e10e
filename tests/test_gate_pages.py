"""The editor, the comparison, downloads and a proposal's page, as a browser would use them."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from contracts.formats.exporting import TARGETS
from contracts.spec.reading import to_yaml
from tests.test_portal import MARKUP, Fields, submit


def test_the_check_shows_problems_first_and_then_whom_a_change_breaks(mesh):
    def check(text, who="max"):
        return mesh.browser(who).post("/contracts/orders/check", {"text": text}).text

    mesh.approved()
    text = to_yaml(mesh.contract("2.0.0", without=["amount"]))
    assert 'data-line="2"' in check("a: 1\n\tb: 2")
    assert "Blocked" not in check(text.replace("classification", "clasification"))
    assert all(words in check(text) for words in ("Blocked", "Marketing", "Announce it"))
    assert ["Emergency" in check(text, who) for who in ("max", "paula")] == [False, True]
    assert "May ship" in check(to_yaml(mesh.contract("2.0.0", without=["Note"])))


def test_a_refused_text_is_kept_and_a_schema_comes_back_as_odcs(mesh):
    browser = mesh.browser("max")
    refused = submit(browser, "/contracts/orders/source", text="kind: DataContract\nid: orders\nbroken: [")
    assert (refused.status_code, Fields(refused.text).values["text"]) == (
        422,
        ["kind: DataContract\r\nid: orders\r\nbroken: ["],
    )
    file = SimpleUploadedFile("stock.sql", b"CREATE TABLE stock (sku text NOT NULL)")
    converted = Fields(submit(browser, "/new/contract/source", file=file).text).values
    assert browser.post("/new/contract/source", converted).url == "/contracts/stock"
    assert "is taken" in submit(browser, "/new/contract/source", text=to_yaml(mesh.contract("3.0.0"))).text


def test_a_draft_is_announced_answered_and_published_in_the_portal(mesh):
    mesh.approved(columns="amount Note")
    mesh.publish("2.0.0", without=["amount"], status="draft")
    provider, consumer = mesh.browser("max"), mesh.browser("mia")
    assert "Announce it" in provider.get("/contracts/orders?version=2.0.0").text
    page = submit(provider, "/contracts/orders/propose?version=2.0.0", reason=MARKUP).url
    for path in (page, "/inbox", "/products/orders", "/products/orders/request", "/agreements/a1"):
        assert "orders.amount was removed" in (text := consumer.get(path).text)
        assert "<script>alert" not in text
    assert "Publish 2.0.0" not in provider.get(page).text
    assert "is blocked" in provider.post(f"{page}/publish?revision=1", follow=True).text
    submit(consumer, f"{page}/object?access=a1&revision=1", reason="Too soon")
    assert "1 objection" in provider.get("/inbox").text
    assert "has changed since" in consumer.post(f"{page}/accept?access=a1&revision=0", follow=True).text
    consumer.post(f"{page}/accept?access=a1&revision=1")
    assert "AS amount" in consumer.get(f"{page}/guide").text
    provider.post(f"{page}/publish?revision=1")
    assert mesh.ok("mia", "GET", "datacontracts/orders").items() >= {"version": "2.0.0", "status": "active"}.items()
    assert "It was published" in consumer.get(page).text


def test_any_two_versions_stand_side_by_side(mesh):
    mesh.publish("2.0.0", without=["Note"], levels={"tax": "public"})
    forward, backward = (
        mesh.browser("mia").get(f"/contracts/orders/compare{query}").text for query in ("", "?from=2.0.0&to=1.0.0")
    )
    assert all(words in forward for words in ("<del>Note</del>", "<ins>tax</ins>", "1.0.0 to 2.0.0 is enough"))
    assert "orders.tax was removed" in backward


@pytest.mark.parametrize("to", TARGETS)
def test_each_format_can_be_downloaded(mesh, to):
    response = mesh.browser("mia").get(f"/contracts/orders/download?to={to}")
    assert ("order_id" in response.text, response["Content-Disposition"].endswith(f'{TARGETS[to].suffix}"')) == (
        True,
        True,
    )


def test_editing_a_proposal_updates_it_and_publishes_nothing(mesh):
    mesh.propose()
    browser = mesh.browser("max")
    assert "Update the proposal" in browser.get("/proposals/p1/edit").text
    submit(browser, "/proposals/p1/edit")
    confirmation = browser.post(
        "/contracts/orders/propose", {"text": to_yaml(mesh.contract("3.0.0", without=["Note"]))}
    )
    browser.post("/contracts/orders/propose", Fields(confirmation.text).values)
    assert [mesh.ok("max", "GET", path)["version"] for path in ("datacontracts/orders", "proposals/p1")] == [
        "1.0.0",
        "3.0.0",
    ]
