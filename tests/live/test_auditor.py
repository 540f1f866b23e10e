"""A compliance officer answers an auditor in Chromium, and the auditor verifies what they were given."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.live.test_browser import press, says
from tests.support.api import email


def saved(page, name, folder):
    with page.expect_download() as download:
        press(page, name)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_the_auditors_question_is_answered_and_the_evidence_verifies(stack, warehouse, visit, tmp_path):
    first_day = datetime.now(UTC).date()
    stack.approved(columns="email", info={"purpose": "Refund <b>notices</b>"})
    stack.wait_for("provisioned")
    warehouse.run("GRANT USAGE ON SCHEMA sales TO finance_ro; GRANT SELECT ON sales.orders TO finance_ro")
    stack.cli("reconcile", "shop", who="paula")
    stack.do("paula", "revoke", reason="The campaign ended")
    stack.wait_for("deprovisioned")

    olga = visit(stack.cli("admin", "login", email("olga")).stdout.strip())
    olga.goto(f"{stack.url}/log")
    olga.get_by_label("Person").select_option(label="Paula")
    olga.get_by_label("Kind").select_option(label="Decisions on access")
    says(olga, "2 events")
    says(olga, "Paula revoked the access of Marketing to Orders.")
    assert "The campaign ended" in saved(olga, "Download as CSV", tmp_path).read_text()

    press(olga, "Who could read")
    olga.get_by_label("Day").fill(stack.events("a1", "Provisioned")[0]["time"][:10])
    olga.get_by_label("Contract").press("O")
    expect(olga.get_by_label("Column")).to_contain_text("orders.email")
    olga.keyboard.press("Tab")
    olga.keyboard.type("orders.e")
    olga.get_by_role("button", name="Show who could read it").press("Enter")
    answer = olga.locator("#answer")
    agreement = answer.locator("li", has_text="Marketing → Orders")
    for text in ("Refund <b>notices</b>", "Paula, as the provider", "Olga, as compliance", "The campaign ended"):
        expect(agreement).to_contain_text(text)
    expect(answer.locator("section", has_text="With no agreement")).to_contain_text("finance_ro")
    expect(answer.locator("section", has_text="Owners and superusers")).to_contain_text("etl")
    olga.get_by_label("Day").fill("2020-01-01")
    press(olga, "Show who could read it")
    says(olga, "The platform was not observed on that day")

    press(olga, "Evidence")
    key, held = olga.locator("pre").last.inner_text(), saved(olga, "Download today's checkpoint", tmp_path)
    olga.get_by_label("First day").fill(str(first_day))
    pack = saved(olga, "Download the pack", tmp_path)
    stack.cli("evidence", "pack", "fetched.zip", "--from", first_day, who="olga")
    assert "File exists" in stack.cli("evidence", "pack", pack, "--from", first_day, who="olga", exits=2).stderr
    assert "role-needed" in stack.cli("evidence", "pack", "no.zip", "--from", first_day, who="carl", exits=2).stderr
    stack.kill()
    assert "Cannot fetch" in stack.cli("evidence", "pack", "no.zip", "--from", first_day, who="olga", exits=2).stderr
    assert not (stack.folder / "no.zip").exists()
    stack.cli("admin", "evidence", "local.zip", "--from", first_day)
    trusted = ("--key", key, "--checkpoint", held)
    for file in (pack, "fetched.zip", "local.zip"):
        assert "The pack is sound" in stack.cli("evidence", "verify", file, *trusted).stdout
