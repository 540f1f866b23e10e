"""Asking, deciding and offering other terms."""

import pytest

from tests.support.api import email

PRICE = {"amount": 19.99, "currency": "EUR", "per": "month"}


def test_a_request_takes_its_defaults_from_the_contract(mesh):
    mesh.publish("1.1.0", notice="P14D", price={"priceAmount": 19.99, "priceCurrency": "EUR", "priceUnit": "month"})
    asked = mesh.ask()
    assert (asked["state"], asked["revision"], asked["info"]["active"]) == ("requested", 1, False)
    assert (asked["terms"]["noticePeriod"], asked["terms"]["price"]) == ("P14D", PRICE)
    assert asked["provider"]["dataContractVersion"] == "1.1.0"
    assert asked["waitingFor"] == [{"role": "provider", "people": [email("paula"), email("tomas")], "advice": None}]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"columns": ""}, "invalid-content"),
        ({"columns": "amuont"}, "unknown-column"),
        ({"principal": "public"}, "principal-is-everyone"),
        ({"principal": "*"}, "principal-is-everyone"),
        ({"noticePeriod": "3 months"}, "invalid-content"),
        ({"noticePeriod": "P9999Y"}, "invalid-content"),
        ({"price": {"amount": -1}}, "invalid-content"),
        ({"role": "reader"}, "unknown-role"),
        ({"info": {"purpose": " "}}, "invalid-content"),
        ({"info": {"endDate": "2027-01-30"}}, "invalid-dates"),
        ({"info": {"startDate": "2027-03-02", "endDate": "2027-03-01"}}, "invalid-dates"),
    ],
)
def test_terms_that_cannot_be_are_refused_and_leave_nothing(mesh, changes, code):
    assert mesh.refused("carl", "PUT", "access/a1", mesh.body(**changes)) == (422, code)
    assert mesh.events() == []


def test_a_connection_decides_which_principals_a_consumer_may_name(mesh):
    mesh.connect(principals={"marketing": ["*"], "finance": ["finance_ro"]})
    assert mesh.refused("fiona", "PUT", "access/a1", mesh.body(team="finance", principal="etl")) == (
        422,
        "principal-not-listed",
    )
    assert mesh.refused("carl", "PUT", "access/a1", mesh.body(principal="pg_read_all_data")) == (
        422,
        "principal-not-listed",
    )
    older = mesh.body(team="finance", principal=None)
    assert mesh.refused("fiona", "PUT", "access/a1", older | {"custom": {"iamRole": "etl"}})[0] == 422
    assert (
        mesh.ok("fiona", "PUT", "access/a1", older | {"custom": {"iamRole": "finance_ro"}})["terms"]["principal"]
        == "finance_ro"
    )


def test_a_consumer_is_a_team_a_product_or_a_person(mesh):
    mesh.ok("carl", "PUT", "dataproducts/funnel", {"team": {"name": "marketing"}})
    for id, consumer in {"p": {"dataProductId": "funnel"}, "u": {"userId": "Carl@example.com"}}.items():
        assert mesh.refused("fiona", "PUT", f"access/{id}", mesh.body() | {"consumer": consumer})[0] == 403
        mesh.ok("carl", "PUT", f"access/{id}", mesh.body() | {"consumer": consumer})
    mesh.ask("t")
    assert mesh.get("p")["consumer"] == {"teamId": "marketing", "dataProductId": "funnel"}
    assert mesh.get("u")["consumer"] == {"userId": email("carl")}
    for kind, id in {"team": "t", "dataProduct": "p", "user": "u"}.items():
        for when in ({}, {"asOf": "2030-01-01"}):
            assert [a["id"] for a in mesh.ok("mia", "GET", "access", consumerType=kind, **when)] == [id]


def test_offers_go_back_and_forth_until_one_is_accepted(mesh):
    mesh.ask(columns="amount margin")
    assert mesh.refused("carl", "POST", "access/a1/counter", {"terms": {"price": PRICE}}) == (403, "not-your-turn")
    assert mesh.do("tomas", "counter", terms={"columns": ["orders.amount"], "price": PRICE})["state"] == "countered"
    assert mesh.refused("paula", "POST", "access/a1/approve", {"revision": 2}) == (409, "wrong-state")
    assert mesh.refused("mia", "POST", "access/a1/counter", {"terms": {"noticePeriod": "P0Y3M"}}) == (422, "no-change")
    back = mesh.do("mia", "counter", terms={"price": PRICE | {"amount": 10}})
    assert (back["state"], back["revision"], back["approvals"], back["terms"]["columns"]) == (
        "requested",
        3,
        [],
        ["orders.amount"],
    )
    assert mesh.refused("paula", "POST", "access/a1/approve") == (409, "stale-revision")
    assert mesh.do("paula", "approve", revision=3)["terms"]["price"]["amount"] == 10


def test_an_approval_cannot_carry_other_terms(mesh):
    mesh.ask(columns="amount margin")
    assert mesh.refused("paula", "POST", "access/a1/approve", {"terms": {"columns": ["orders.amount"]}}) == (
        422,
        "terms-differ",
    )


def test_a_pipeline_that_repeats_its_put_undoes_no_counter_offer(mesh):
    mesh.ask()
    mesh.do("paula", "counter", terms={"price": PRICE})
    assert (mesh.ask()["state"], mesh.ask()["revision"]) == ("countered", 2)


def test_what_was_read_can_be_put_back_with_new_labels(mesh):
    agreement = mesh.approved(columns="amount order_id")
    agreement["terms"]["columns"].reverse()
    saved = mesh.ok("carl", "PUT", "access/a1", agreement | {"tags": ["q1"]})
    assert (saved["state"], saved["revision"], saved["tags"]) == ("approved", 1, ["q1"])
    assert mesh.refused("carl", "PUT", "access/a1", mesh.body("amount")) == (409, "terms-agreed")


def test_an_accepted_offer_still_waits_for_compliance(mesh):
    mesh.ask(columns="email amount")
    mesh.do("olga", "approve")
    mesh.do("paula", "counter", terms={"columns": ["orders.email"]})
    accepted = mesh.do("carl", "accept", revision=2)
    assert (accepted["state"], [seat["role"] for seat in accepted["waitingFor"]]) == ("requested", ["compliance"])
    assert mesh.refused("tomas", "POST", "access/a1/approve", {"revision": 2}) == (409, "already-approved")
    assert mesh.do("olga", "approve", revision=2)["state"] == "approved"


@pytest.mark.parametrize("second", ["paula", "otto"])
def test_someone_with_two_roles_fills_whichever_is_left(mesh, second):
    mesh.add_person("otto", "compliance")
    mesh.team("checkout", paula="Owner", olga="Approver")
    mesh.ask(columns="email")
    mesh.do("olga", "approve")
    assert mesh.refused("olga", "POST", "access/a1/approve") == (409, "already-approved")
    assert mesh.do(second, "approve")["state"] == "approved"


def test_a_request_says_when_nobody_is_eligible(mesh):
    mesh.team("checkout", olga="Owner")
    advice = [seat["advice"] for seat in mesh.ask(columns="email")["waitingFor"] if seat["advice"]]
    assert len(advice) == 1
    assert "give another member the role Approver" in advice[0]
    assert "Requests that nobody may approve" in mesh.browser("admin").get("/inbox").text


def test_nobody_approves_for_a_team_that_they_belong_to(mesh):
    mesh.team("marketing", carl="Owner", paula="Member", olga="Member")
    mesh.ask(columns="email")
    for who, action in (("paula", "approve"), ("olga", "approve"), ("paula", "counter")):
        assert mesh.refused(who, "POST", f"access/a1/{action}", {"terms": {"price": PRICE}}) == (403, "self-approval")


def test_within_one_team_any_approver_but_the_requester_decides(mesh):
    mesh.ask(team="checkout")
    assert mesh.refused("paula", "POST", "access/a1/approve") == (403, "self-approval")
    mesh.do("tomas", "counter", terms={"price": PRICE})
    assert mesh.refused("tomas", "POST", "access/a1/accept", {"revision": 2}) == (403, "self-approval")
    assert mesh.do("paula", "accept", revision=2)["state"] == "approved"


def test_an_administrator_approves_a_server_that_no_connection_covers(mesh):
    mesh.connect(url="postgresql://steward@127.0.0.1:1/other")
    mesh.ok("admin", "PUT", "access/a1", mesh.body())
    assert mesh.refused("admin", "POST", "access/a1/approve") == (403, "self-approval")
    mesh.ask("a2")
    assert [seat["role"] for seat in mesh.do("paula", "approve", "a2")["waitingFor"]] == ["admin"]
    assert mesh.do("admin", "approve", "a2")["state"] == "approved"


def test_a_role_with_second_level_approvers_needs_compliance(mesh):
    mesh.publish("1.1.0", roles=[{"role": "analyst"}, {"role": "auditor", "secondLevelApprovers": "Privacy"}])
    assert len(mesh.ask("a1", role="analyst")["waitingFor"]) == 1
    assert len(mesh.ask("a2", role="auditor")["waitingFor"]) == 2


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({"columns": "order_id amount", "noticePeriod": "P0Y3M", "principal": "other"}, "approved"),
        ({"columns": "margin"}, "requested"),
        ({"columns": None}, "requested"),
        ({"price": PRICE}, "requested"),
        ({"usage": "Resale"}, "requested"),
        ({"slaProperties": [{"property": "latency", "value": 1, "unit": "s"}]}, "requested"),
        ({"info": {"nextReassessmentDate": "2099-01-01"}}, "requested"),
    ],
)
def test_automatic_approval_covers_low_classes_on_the_contracts_own_terms(mesh, changes, state):
    mesh.ok("tomas", "PUT", "dataproducts/orders", mesh.product(automatic=True))
    assert mesh.ask(**changes)["state"] == state


def test_in_a_sandbox_automatic_approval_covers_every_column_but_only_for_the_provider(mesh):
    mesh.ok("paula", "PUT", "dataproducts/orders", mesh.product(automatic=True))
    mesh.connect(environment="dev")
    assert mesh.ask("a1", "margin")["state"] == "approved"
    assert [seat["role"] for seat in mesh.ask("a2", "email")["waitingFor"]] == ["compliance"]


def test_a_nested_field_counts_as_its_whole_column(mesh):
    contract = mesh.contract("1.1.0")
    fields = [{"name": "city", "classification": "public"}, {"name": "street", "tags": ["PII"]}]
    address = {"name": "ship.to", "logicalType": "array", "items": {"logicalType": "object", "properties": fields}}
    contract["schema"][0]["properties"].append(address)
    mesh.ok("paula", "PUT", "datacontracts/orders", contract)
    mesh.connect()
    asked = mesh.ask(columns='"ship.to".city')
    assert asked["classifications"] == {'orders."ship.to".city': "restricted"}
    assert "the whole column becomes readable" in asked["notes"][0]


def test_automatic_approval_does_not_undo_what_was_negotiated(mesh):
    mesh.ok("paula", "PUT", "dataproducts/orders", mesh.product(automatic=True))
    mesh.approved("paid", price=PRICE)
    mesh.ask("standard")
    assert mesh.do("mia", "amend", "paid", terms={"price": None})["state"] == "requested"
    assert mesh.do("mia", "amend", "standard", terms={"columns": ["orders.Note"]})["state"] == "approved"


def test_nobody_reassesses_their_own_access(mesh):
    mesh.ok("paula", "PUT", "access/a1", mesh.body() | {"consumer": {"userId": email("paula")}})
    mesh.do("tomas", "approve")
    assert mesh.refused("paula", "POST", "access/a1/reassess") == (403, "self-approval")


def test_an_offer_widens_to_the_whole_port_only_when_it_says_so(mesh):
    mesh.ask()
    assert mesh.do("paula", "counter", terms={"columns": None, "price": PRICE})["terms"]["columns"] == ["orders.amount"]
    assert mesh.do("carl", "counter", wholePort=True)["terms"]["columns"] is None


def test_putting_the_offered_terms_hands_them_back_and_binds_nobody(mesh):
    mesh.ask()
    assert (
        mesh.ok("carl", "PUT", "access/a1", mesh.do("paula", "counter", terms={"price": PRICE}))["state"] == "requested"
    )
