"""Policies, through the API: writing them, what they stop, and what they must never stop."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from compliance.policies import commands, judging
from compliance.policies.catalogue import CATALOGUE
from compliance.policies.report import POLICIES
from meshgov.core.actors import OPERATOR, Actor
from meshgov.core.log import commands as log
from meshgov.core.log import integrity
from meshgov.core.people.queries import person
from tests.support.api import email
from tests.support.mesh import projections

BLOCKED = (409, "blocked-by-policy")


def write(mesh, applies_to, rule="false", effect="block", id="p", **more):
    body = {"name": "House rule", "appliesTo": applies_to, "rule": rule, "message": "Mend it", "effect": effect}
    return mesh.ok("olga", "PUT", f"policies/{id}", body | more)


def switch_on(mesh, id, effect="block"):
    return mesh.ok("olga", "PUT", f"policies/{id}", {"effect": effect})


def put_contract(mesh, *args, who="paula", query=None, **changes):
    contract = mesh.contract(*args, **changes)
    return mesh.call(who, "PUT", f"datacontracts/{contract['id']}", contract, **(query or {}))


def report(mesh, who="olga", **asked):
    return list(POLICIES.select(Actor.of(person(email(who))), asked))


def unmet(answer):
    return [(breach["policyId"], breach["blocks"]) for breach in answer.get("policyBreaches", [])]


def test_compliance_writes_changes_and_deletes_a_policy(mesh):
    body = {"name": "Tagged", "appliesTo": "dataProducts", "rule": "has(product.tags)", "effect": "warn"}
    put = mesh.call("olga", "PUT", "policies/urn:tags", body | {"unknown": 1})
    assert put.json().items() >= body.items()
    assert put.headers["location-html"].endswith("/policies/urn:tags")
    mesh.ok("olga", "PUT", "policies/urn:tags", put.json())
    changed = mesh.ok("olga", "PUT", "policies/urn:tags", body | {"effect": "BLOCK"})
    assert mesh.ok("mia", "GET", "policies") == [changed] == [mesh.ok("mia", "GET", "policies/urn:tags")]
    mesh.ok("olga", "DELETE", "policies/urn:tags")
    assert mesh.refused("olga", "GET", "policies/urn:tags") == (404, "unknown-policy")
    mesh.ok("olga", "PUT", "policies/urn:tags", body | {"effect": "block"})
    assert mesh.names("urn:tags") == ["PolicyCreated", "PolicyUpdated", "PolicyDeleted", "PolicyCreated"]


def test_a_pipeline_that_sends_a_policy_again_does_not_undo_the_portal(mesh):
    write(mesh, "product")
    mesh.browser("olga").post("/policies/p/switch", {"setting": "off"})
    assert write(mesh, "product")["enabled"] is False


@pytest.mark.parametrize(
    "changes",
    [{"appliesTo": "team"}, {"appliesTo": None}, {"effect": "deny"}, {"rule": None}, {"rule": 1}, {"id": "other"}],
)
def test_bad_content_names_its_field_and_rights_come_first(mesh, changes):
    body = {"appliesTo": "contract", "rule": "true"} | changes
    answer = mesh.call("olga", "PUT", "policies/p", body)
    assert (answer.status_code, answer.json()["field"]) == (422, *changes)
    assert mesh.refused("paula", "PUT", "policies/p", body) == (403, "role-needed")


def test_the_number_of_policies_is_limited(mesh, monkeypatch):
    monkeypatch.setattr(commands, "MAX_POLICIES", 1)
    write(mesh, "product")
    write(mesh, "contract")
    assert mesh.refused("olga", "PUT", "policies/columns-described") == (409, "too-many-policies")


def test_a_block_refuses_a_version_as_the_gate_foretold_and_stores_nothing(mesh):
    switch_on(mesh, "columns-described")
    foretold, before = mesh.impact("1.1.0"), mesh.feed()
    refused = put_contract(mesh, "1.1.0")
    assert (refused.status_code, refused.json()["code"]) == BLOCKED
    assert "Columns: orders.order_id, orders.amount" in refused.json()["detail"]
    for key in ("verdict", "policyBreaches", "affected", "findings", "bump", "versionOk"):
        assert refused.json()[key] == foretold[key]
    assert (foretold["verdict"], mesh.feed()) == ("blocked", before)
    described = mesh.contract("1.1.0")
    for column in described["schema"][0]["properties"]:
        column["description"] = "What it holds"
    assert mesh.ok("paula", "PUT", "datacontracts/orders", described) == described


def test_a_warning_comes_with_the_answer_which_can_be_sent_back(mesh):
    write(mesh, "contract", effect="warn")
    write(mesh, "product", effect="warn", id="q")
    assert (mesh.impact("1.1.0")["verdict"], unmet(mesh.impact("1.1.0"))) == ("pass", [("p", False)])
    for path, body in (("datacontracts/orders", mesh.contract("1.1.0")), ("dataproducts/orders", mesh.product())):
        answer = mesh.ok("paula", "PUT", path, body)
        assert answer["policyBreaches"][0]["detail"] == "The policy “House rule” is not met. Mend it."
        before = mesh.feed()
        assert mesh.ok("paula", "PUT", path, answer) == answer
        assert "policyBreaches" not in mesh.ok("paula", "GET", path)
        assert mesh.feed() == before


def test_a_policy_that_is_off_does_nothing(mesh):
    write(mesh, "contract", enabled=False)
    assert (unmet(mesh.publish("1.1.0")), report(mesh)) == ([], [])


@pytest.mark.parametrize("rule", ["1 / 0 == 1", "contract.tenant == 'acme'", "contract.name", "contract.name > 1"])
def test_a_rule_that_fails_at_run_time_is_never_a_pass(mesh, rule):
    write(mesh, "contract", rule)
    assert "could not be checked" in put_contract(mesh, "1.1.0").json()["detail"]
    write(mesh, "contract", rule, "warn")
    assert mesh.publish("1.1.0")["policyBreaches"][0]["result"] == "error"
    assert [row["result"] for row in report(mesh)] == ["error"]


def test_a_rule_out_of_time_is_never_a_pass(mesh, monkeypatch):
    write(mesh, "column", "true")
    monkeypatch.setattr(judging, "MAX_SECONDS", 0)
    assert "used up" in put_contract(mesh, "1.1.0").json()["detail"]


def test_drafts_repeats_deprecating_and_retiring_pass_a_block(mesh):
    write(mesh, "contract")
    assert unmet(mesh.publish()) == unmet(mesh.publish("1.1.0", status="draft")) == [("p", False)]
    assert (mesh.impact()["verdict"], mesh.impact("1.1.0", status="draft")["verdict"]) == ("pass", "blocked")
    assert put_contract(mesh, "1.1.0").status_code == 409
    assert put_contract(mesh, "1.1.0", status="deprecated", tags=["smuggled"]).status_code == 409
    assert put_contract(mesh, "1.1.0", status="deprecated").status_code == 200
    assert put_contract(mesh, "2.0.0", status="retired").status_code == 200
    assert report(mesh) == []


def test_an_owner_passes_a_block_in_an_emergency_and_compliance_is_told(mesh):
    write(mesh, "contract")
    emergency = {"emergency": "The loads are failing"}
    assert put_contract(mesh, "1.1.0", who="max", query=emergency).status_code == 403
    assert put_contract(mesh, id="new", who="max", query=emergency).status_code == 409
    mesh.publish("1.1.0", status="draft")
    assert (
        "“House rule” blocks this"
        in mesh.browser("paula").get(reverse("force", args=["orders"]) + "?version=1.1.0").text
    )
    assert put_contract(mesh, "1.1.0", query=emergency).status_code == 200
    (event,) = mesh.events("p", "PolicyOverridden")
    assert (event["data"]["version"], event["data"]["reason"]) == ("1.1.0", "The loads are failing")
    (message,) = mesh.ok("olga", "GET", "messages")
    assert message["subject"] == "Orders 1.1.0 was published against the policy “House rule”"
    assert "Paula published version 1.1.0" in mesh.browser("olga").get("/policies/p").text


def test_a_block_lets_a_product_offer_less_and_be_handed_over(mesh):
    mesh.ok("paula", "PUT", "dataproducts/orders", mesh.product(automatic=True))
    write(mesh, "product")
    write(mesh, "contract", id="q")
    for changes in ({"automatic": True, "tags": ["new"]}, {"tags": ["new"]}):
        assert mesh.refused("paula", "PUT", "dataproducts/orders", mesh.product(**changes)) == BLOCKED
    assert mesh.refused("paula", "PUT", "dataproducts/new", mesh.product()) == BLOCKED
    mesh.ok("paula", "PUT", "dataproducts/orders", mesh.product())
    assert mesh.refused("paula", "PUT", "dataproducts/orders", mesh.product(automatic=True)) == BLOCKED
    assert mesh.ok("admin", "POST", "dataproducts/orders/handover", {"teamId": "finance"})["teamId"] == "finance"
    for changes in ({"outputPorts": []}, {"outputPorts": [], "status": "retired", "tags": ["new"]}):
        mesh.ok("fiona", "PUT", "dataproducts/orders", mesh.product(team={"name": "finance"}, **changes))
    mesh.ok("fiona", "DELETE", "dataproducts/orders")


def test_a_block_stops_every_step_towards_access(mesh):
    mesh.ask("asked")
    mesh.ask("offered")
    mesh.do("paula", "counter", "offered", terms={"usage": "Reports"})
    mesh.approved("agreed")
    write(mesh, "access")
    before, other = mesh.feed(), {"terms": {"usage": "Anything"}}
    for call in (
        ("carl", "PUT", "access/new", mesh.body()),
        ("carl", "PUT", "access/asked", mesh.body("order_id")),
        ("carl", "POST", "access/asked/revise", other),
        ("paula", "POST", "access/asked/approve"),
        ("paula", "POST", "access/asked/counter", other),
        ("carl", "POST", "access/offered/counter", other),
        ("carl", "POST", "access/offered/accept", {"revision": 2}),
        ("carl", "POST", "access/agreed/amend", other),
        ("paula", "POST", "access/agreed/amend", other),
    ):
        assert mesh.refused(*call) == BLOCKED, call
    assert mesh.feed() == before
    assert (unmet(mesh.get("asked")), unmet(mesh.get("agreed"))) == ([("p", True)], [("p", False)])
    assert "/agreements/asked/approve" not in mesh.browser("paula").get("/agreements/asked").text
    mesh.ok("olga", "DELETE", "policies/p")
    assert "/agreements/asked/approve" in mesh.browser("paula").get("/agreements/asked").text
    assert mesh.do("paula", "approve", "asked")["state"] == "approved"


def test_a_block_stops_nothing_that_ends_or_reviews_access(mesh):
    for id in ("rejected", "withdrawn"):
        mesh.ask(id)
    for id in ("revoked", "canceled", "deleted", "reassessed"):
        mesh.approved(id)
    mesh.approved("later", info={"startDate": "2027-03-01"})
    write(mesh, "agreement")
    mesh.do("paula", "reject", "rejected")
    mesh.do("carl", "withdraw", "withdrawn")
    mesh.do("olga", "revoke", "revoked")
    mesh.do("carl", "cancel", "canceled")
    mesh.do("paula", "reassess", "reassessed")
    mesh.ok("paula", "DELETE", "access/deleted")
    assert unmet(mesh.ok("admin", "PUT", "access/old", mesh.body() | {"inherited": True})) == [("p", False)]
    mesh.publish("1.1.0", levels={"amount": "confidential"})
    mesh.work(at="2027-06-01")
    assert (mesh.get("canceled")["state"], mesh.get("later")["info"]["active"]) == ("terminated", True)
    assert {row["subjectId"] for row in report(mesh)} == {"reassessed", "later", "old"}


@pytest.mark.parametrize("less", [{"terms": {"columns": ["orders.amount"]}}, {"info": {"endDate": "2030-01-01"}}])
def test_an_amendment_that_only_gives_up_access_passes_a_block(mesh, less):
    mesh.approved(columns="amount margin")
    write(mesh, "agreement")
    amendment = mesh.do("carl", "amend", **less)
    assert unmet(amendment) == [("p", False)]
    assert mesh.do("paula", "approve", amendment["id"])["state"] == "approved"


def test_a_blocked_request_is_not_approved_on_the_side_by_a_publish(mesh):
    mesh.ok("paula", "PUT", "dataproducts/orders", mesh.product(automatic=True))
    mesh.ask(columns="amount margin")
    write(mesh, "agreement")
    assert mesh.refused("carl", "PUT", "access/automatic", mesh.body()) == BLOCKED
    mesh.publish("2.0.0", without=["margin"])
    assert (mesh.get()["state"], mesh.get()["approvals"]) == ("requested", [])


def test_a_blocked_request_that_needs_no_more_approvals_is_rejected_with_the_reason(mesh):
    mesh.ask(columns="email")
    mesh.do("paula", "approve")
    write(mesh, "agreement")
    mesh.publish("1.1.0", levels={"email": "confidential"})
    mesh.ok("olga", "POST", "datacontracts/orders/declassify", {"columns": ["orders.email"]})
    assert "House rule" in mesh.events("a1", "Rejected")[0]["data"]["reason"]


def test_a_warning_reaches_the_requester_and_the_approver(mesh):
    switch_on(mesh, "restricted-access-ends", "warn")
    assert unmet(mesh.ask(columns="email")) == [("restricted-access-ends", False)]
    assert "needs an end date" in mesh.ok("paula", "GET", "access/a1")["notes"][0]
    assert "needs an end date" in mesh.browser("paula").get("/agreements/a1").text
    mesh.do("paula", "approve")
    assert mesh.do("olga", "approve")["state"] == "approved"


@pytest.mark.parametrize(
    ("columns", "end", "status"),
    [
        ("amount", None, 200),
        ("email", None, 409),
        (None, None, 409),
        ("email", "2028-01-31", 200),
        ("email", "2028-02-02", 409),
        ("email", "9999-12-31", 409),
    ],
)
def test_restricted_access_ends_within_a_year(mesh, columns, end, status):
    switch_on(mesh, "restricted-access-ends")
    assert mesh.call("carl", "PUT", "access/a1", mesh.body(columns, info={"endDate": end})).status_code == status


def test_no_new_access_while_a_reassessment_is_overdue(mesh):
    switch_on(mesh, "no-access-while-overdue")
    mesh.approved(info={"nextReassessmentDate": "2027-03-01"})
    mesh.work(at="2027-03-02")
    assert mesh.refused("carl", "PUT", "access/a2", mesh.body()) == BLOCKED
    assert mesh.refused("carl", "POST", "access/a1/amend", {"wholePort": True}) == BLOCKED
    assert report(mesh) == []
    mesh.ask("theirs", team="finance")
    mesh.do("carl", "amend", terms={"usage": "Reports only"})
    mesh.do("paula", "reassess")
    assert unmet(mesh.ask("a2")) == []


def test_personal_data_must_be_classified_in_nested_fields_too(mesh):
    switch_on(mesh, "personal-data-classified")
    columns = [
        {"name": "email"},
        {"name": "phone", "classification": "public"},
        {"name": "contact", "physicalName": "last_name"},
        {"name": "buyer", "properties": [{"name": "iban"}, {"name": "rank"}]},
        {"name": "seller", "classification": "restricted", "properties": [{"name": "iban"}]},
        {"name": "zip", "classification": "internal"},
        {"name": "birthday", "tags": ["PII"]},
    ]
    (breach,) = put_contract(mesh, id="new", schema=[{"name": "t", "properties": columns}]).json()["policyBreaches"]
    assert breach["columns"] == ["t.email", "t.phone", "t.contact", "t.buyer.iban"]


def test_each_ready_made_policy_can_be_met_and_can_be_failed(mesh):
    columns = [{"name": "id", "primaryKey": True, "description": "The key"}]
    level = [{"property": "latency", "value": 4, "unit": "h", "element": "t.id"}]
    good = {"schema": [{"name": "t", "properties": columns}], "description": {"purpose": "Tests"}}
    mesh.publish(id="good", slaProperties=level, **good)
    mesh.publish(id="bad", notice="P7D", schema=[{"name": "t", "properties": [{"name": "email"}]}])
    mesh.ok("paula", "PUT", "dataproducts/good", mesh.product(description={"purpose": "Tests"}))
    mesh.ok("paula", "PUT", "dataproducts/bad", mesh.product(contract=None))
    mesh.ask("good", "email", info={"endDate": "2027-06-01"})
    personal = mesh.body(None, info={"nextReassessmentDate": "2027-02-01"}) | {"consumer": {"userId": email("mia")}}
    mesh.ok("admin", "PUT", "access/old", personal | {"inherited": True})
    mesh.ok("mia", "PUT", "access/bad", personal)
    mesh.work(at="2027-02-02")
    for entry in mesh.ok("mia", "GET", "policy-catalogue"):
        assert switch_on(mesh, entry["id"]).items() >= entry.items()
    rows = report(mesh)
    assert {row["policyId"] for row in rows if row["subjectId"] == "bad"} == CATALOGUE.keys()
    assert [row for row in rows if row["subjectId"] == "good" or row["result"] == "error"] == []


def test_the_preview_says_what_the_report_will_and_stores_nothing(mesh):
    mesh.ask("good")
    mesh.approved("bad", "email")
    before = mesh.feed()
    preview = mesh.ok("olga", "POST", "policy-preview", {"id": "restricted-access-ends"})
    assert [preview[key] for key in ("checked", "passed", "failed", "errors")] == [2, 1, 1, 0]
    assert mesh.feed() == before
    switch_on(mesh, "restricted-access-ends", "warn")
    assert preview["failures"] == [{key: row[key] for key in POLICIES.columns} for row in report(mesh)]


def test_a_team_sees_only_its_own_rows(mesh):
    mesh.ask()
    for subject in ("contract", "product", "agreement"):
        write(mesh, subject, id=subject)
    seen = {who: [row["policyId"] for row in report(mesh, who)] for who in ("admin", "max", "mia", "fiona", "robot")}
    everything = ["contract", "product", "agreement"]
    assert seen == {"admin": everything, "max": everything, "mia": ["agreement"], "fiona": [], "robot": []}
    assert [row["subject"] for row in report(mesh, teamId="marketing")] == ["Marketing → Orders"]


def test_the_report_is_served_as_rows_a_spreadsheet_and_a_page(mesh):
    write(mesh, "contract", name="=1+1")
    (row,) = mesh.ok("olga", "GET", "reports/policies", effect="block")
    assert (row["subjectId"], row["result"], tuple(row)) == ("orders", "failed", POLICIES.columns)
    assert mesh.ok("olga", "GET", "reports/policies", effect="warn") == []
    assert "'=1+1" in mesh.call("olga", "GET", "reports/policies", format="csv").text
    assert "/contracts/orders" in mesh.browser("olga").get("/reports/policies").text


def test_the_report_takes_no_more_queries_for_more_rows(mesh):
    for subject in ("contract", "column", "product", "agreement"):
        write(mesh, subject, effect="warn", id=subject)
    counts = []
    for ids in ("a", "bcd"):
        for id in ids:
            mesh.publish(id=id)
            mesh.ok("paula", "PUT", f"dataproducts/{id}", mesh.product())
            mesh.approved(id)
            mesh.do("carl", "amend", id, terms={"usage": "Reports"})
        with CaptureQueriesContext(connection) as queries:
            report(mesh)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_contract_is_judged_before_the_lock_and_a_policy_written_meanwhile_under_it(mesh, monkeypatch):
    write(mesh, "contract", "true")
    steps, meet, lock = [], judging.Facts.meet, log.Tx.__init__

    def locking(tx, actor):
        if "lock" not in steps:
            steps.append("lock")
            write(mesh, "contract", "false", id="late")
        lock(tx, actor)

    monkeypatch.setattr(judging.Facts, "meet", lambda facts, rule: steps.append(rule) or meet(facts, rule))
    monkeypatch.setattr(log.Tx, "__init__", locking)
    assert put_contract(mesh, "1.1.0").status_code == 409
    assert steps == ["true", "lock", "false"]


def test_a_rebuild_arrives_at_the_same_policies(mesh):
    write(mesh, "contract", "true", id="gone")
    write(mesh, "contract", effect="warn")
    write(mesh, "contract")
    mesh.ok("olga", "DELETE", "policies/gone")
    put_contract(mesh, "1.1.0", query={"emergency": "The loads are failing"})
    before = projections()
    integrity.rebuild(OPERATOR)
    assert projections() == before


def test_the_portal_warns_whoever_saves_and_keeps_text_as_text(mesh):
    write(mesh, "contract", effect="warn", name="<i>Name</i>", message="<i>Mend</i>")
    write(mesh, "agreement", '"<i>" == ""', "warn", id="q", name="<i>Name</i>", message="<i>Mend</i>")
    mesh.ask()
    paula, olga = mesh.browser("paula"), mesh.browser("olga")
    form = paula.get("/contracts/orders/source").context["form"]
    saved = paula.post(
        "/contracts/orders/source", {name: form[name].value() or "" for name in form.fields}, follow=True
    )
    assert "is published" in saved.text
    pages = [olga.get(path) for path in ("/policies", "/policies/q", "/policies/q/edit", "/agreements/a1")]
    pages.append(olga.post("/new/policy/preview", {"applies_to": "product", "rule": '"<i>" <i>'}))
    for page in (saved, *pages):
        assert ("&lt;i&gt;" in page.text, "<i>" in page.text) == (True, False)


def test_the_form_keeps_a_broken_rule_and_refuses_to_replace_another_policy(mesh):
    olga = mesh.browser("olga")
    form = {"name": "Tagged", "applies_to": "product", "rule": "true &&\r\nprodcut.tags", "setting": "off"}
    form["based_on"] = olga.get("/new/policy").context["form"]["based_on"].value()
    refused = olga.post("/new/policy", form)
    assert refused.context["form"].errors["rule"][0].startswith("Line 2, column 1")
    assert olga.post("/new/policy", form | {"rule": "false"}).url == "/policies/tagged"
    assert olga.post("/new/policy", form | {"rule": "true"}).status_code == 409
    assert "orders,Orders,checkout" in olga.get("/policies/tagged?format=csv").text
