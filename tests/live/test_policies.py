"""Policies in Chromium and on the command line."""

import json

import yaml
from playwright.sync_api import expect

from tests.live.test_browser import press, says
from tests.support.api import email


def signed_in(stack, visit, name):
    return visit(stack.cli("admin", "login", email(name)).stdout.strip())


def test_compliance_tries_a_rule_mends_it_and_saves_it(embedded, visit):
    olga = signed_in(embedded, visit, "olga")
    olga.goto(f"{embedded.url}/policies")
    says(olga, "No policy is in force")
    press(olga, "Write a policy")
    olga.get_by_label("Name").fill("Names are in lower case")
    olga.get_by_label("Applies to").select_option(label="Each column of a contract")
    expect(olga.get_by_text("column.looksPersonal")).to_be_visible()
    expect(olga.get_by_text("agreement.daysLeft")).to_be_hidden()
    olga.get_by_label("Rule").fill("column.nmae == column.name.lowerAscii()")
    says(olga, "Line 1, column 8")
    olga.get_by_label("Rule").fill("column.name == column.name.lowerAscii()")
    says(olga, "1 of 1 contract does not meet it")
    says(olga, "orders.Note")
    olga.get_by_label("Name").press("Enter")
    says(olga, "is saved, and now warns")
    press(olga, "Switch off")
    says(olga, "If it were in force today")


def test_a_requester_sees_a_warning_then_a_block_and_meets_the_policy(embedded, visit):
    olga, carl = (signed_in(embedded, visit, name) for name in ("olga", "carl"))
    olga.goto(f"{embedded.url}/policies")
    press(olga, "Start warning: Restricted columns are asked for by name")
    press(carl, "Orders")
    press(carl, "Request access")
    carl.get_by_label("What is it for?").fill("Campaign reports")
    carl.get_by_label("All columns").check()
    says(carl, "Does not meet the policy Restricted columns are asked for by name")
    press(olga, "Start blocking")
    says(olga, "now blocks")
    press(carl, "Send request")
    says(carl, "Blocked by the policy")
    expect(carl.get_by_label("What is it for?")).to_have_value("Campaign reports")
    for consumer, principal in (("Only myself", "carl"), ("Marketing", "marketing_ro")):
        carl.get_by_label("Who is it for?").select_option(label=consumer)
        expect(carl.get_by_label("Read it as")).to_have_value(principal)
    carl.get_by_label("email").check()
    expect(carl.locator(".sticky")).not_to_contain_text("Blocked by the policy")
    press(carl, "Send request")
    says(carl, "It now waits for")

    embedded.ok("paula", "PUT", "dataproducts/orders", embedded.product(automatic=True))
    embedded.ok(
        "olga", "PUT", "policies/p", {"name": "Access ends", "appliesTo": "access", "rule": "has(self.daysLeft)"}
    )
    carl.goto(f"{embedded.url}/products/orders/request")
    carl.get_by_label("What is it for?").fill("Campaign reports")
    carl.get_by_label("amount").check()
    press(carl, "Send request")
    says(carl, "The request is approved")
    says(carl, "The policy “Access ends” is not met")


def test_the_command_line_publishes_policies_and_shows_what_they_say(stack):
    def save(name, document):
        (stack.folder / name).write_text(yaml.safe_dump(document, sort_keys=False))
        return name

    def switch(effect):
        stack.cli("publish", save("columns-described.yaml", {"kind": "Policy", "effect": effect}), who="olga")

    switch("warn")
    published = stack.cli("publish", save("orders.yaml", stack.contract("1.1.0")), "--format", "json", who="paula")
    assert "Warning: orders.yaml: The policy “Every column is described” is not met" in published.stderr
    assert json.loads(published.stdout)["results"][0]["policyBreaches"][0]["columnCount"] == 5
    switch("block")
    save("orders.yaml", stack.contract("1.2.0"))
    line = (stack.folder / "orders.yaml").read_text().splitlines().index("  - name: order_id") + 1
    annotations = stack.cli("gate", "orders.yaml", "--format", "github", who="paula", exits=1).stdout
    assert f"::error file=orders.yaml,line={line},title=columns-described::" in annotations
    assert "[blocked-by-policy]" in stack.cli("publish", "orders.yaml", who="paula", exits=1).stderr
    stack.cli("publish", "orders.yaml", "--emergency", "The loads are failing", who="paula")
    stack.ok("olga", "PUT", "policies/restricted-access-ends", {"effect": "warn"})
    stack.ask(columns="email")
    assert "needs an end date" in stack.cli("access", "show", "a1", who="paula").stdout
