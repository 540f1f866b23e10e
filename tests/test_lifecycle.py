"""From approval to the end: dates, notice, amendments, inherited access, and the past."""

from tests.support.api import email


def test_access_lasts_through_calendar_months_of_notice(mesh):
    mesh.approved()
    assert mesh.do("carl", "cancel")["endsAt"].startswith("2027-04-30T12:00:00")
    mesh.work(at="2027-04-30T11:59:59")
    assert mesh.get()["info"]["active"]
    mesh.work(at="2027-04-30T12:00:00")
    assert (mesh.get()["state"], mesh.get()["info"]["status"], mesh.get()["info"]["active"]) == (
        "terminated",
        "approved",
        False,
    )


def test_access_runs_from_the_first_day_to_the_end_of_the_last(mesh):
    mesh.approved(info={"startDate": "2027-02-10", "endDate": "2027-02-11"})
    for moment, active in (
        ("02-09T23:59", False),
        ("02-10T00:00", True),
        ("02-11T23:59", True),
        ("02-12T00:00", False),
    ):
        mesh.work(at=f"2027-{moment}")
        assert mesh.get()["info"]["active"] is active


def test_notice_never_outlasts_the_end_date_and_the_last_date_means_never(mesh):
    mesh.approved(info={"endDate": "2027-02-11"})
    assert mesh.do("paula", "cancel")["endsAt"].startswith("2027-02-12T00:00:00")
    assert mesh.approved("a2", info={"endDate": "9999-12-31"})["endsAt"] is None


def test_an_agreement_that_ran_out_while_the_workers_were_down_is_never_activated(mesh):
    mesh.approved(info={"startDate": "2027-02-10", "endDate": "2027-02-11"})
    mesh.work(at="2027-03-01")
    assert mesh.names()[-2:] == ["Approved", "Terminated"]


def test_a_deadline_counts_before_any_worker_has_seen_it(mesh):
    mesh.ask("late", info={"endDate": "2027-02-01"})
    mesh.approved(info={"endDate": "2027-02-01"})
    mesh.now = mesh.now.replace(year=2028)
    assert mesh.refused("carl", "POST", "access/a1/cancel") == (409, "wrong-state")
    assert mesh.refused("paula", "POST", "access/late/approve") == (409, "request-expired")


def test_an_overdue_reassessment_is_shown_and_ends_nothing(mesh):
    assert mesh.approved()["info"]["nextReassessmentDate"] == "2028-01-31"
    mesh.work(at="2028-06-01")
    assert mesh.get()["info"]["active"]
    assert "1 agreement to keep or remove" in mesh.browser("tomas").get("/inbox").text
    assert (
        mesh.refused("olga", "POST", "access/a1/reassess", {"info": {"nextReassessmentDate": "2028-06-01"}})[0] == 422
    )
    assert mesh.do("olga", "reassess")["info"]["nextReassessmentDate"] == "2029-06-01"


def test_an_amendment_takes_over_when_it_starts(mesh):
    mesh.approved(columns="amount order_id")
    new = mesh.do("paula", "amend", terms={"columns": ["orders.amount"]}, info={"startDate": "2027-03-01"})
    assert (new["state"], new["replaces"]) == ("countered", "a1")
    assert mesh.refused("carl", "POST", "access/a1/amend", {"terms": {"usage": "x"}}) == (409, "amendment-open")
    mesh.do("mia", "accept", new["id"])
    assert mesh.get()["state"] == "approved"
    mesh.work(at="2027-03-01")
    assert (mesh.get()["state"], mesh.get()["replacedBy"], mesh.get(new["id"])["info"]["active"]) == (
        "terminated",
        new["id"],
        True,
    )
    activated, deactivated = mesh.events(new["id"], "Activated")[0], mesh.events("a1", "Deactivated")[0]
    assert activated["sequence"] < deactivated["sequence"]
    assert activated["data"]["readable"] == deactivated["data"]["readable"] == ["orders.amount"]


def test_an_open_offer_cannot_bring_revoked_access_back(mesh):
    mesh.approved()
    offer = mesh.do("paula", "amend", terms={"usage": "Reports only"})
    mesh.do("olga", "revoke", reason="Audit finding")
    assert mesh.refused("carl", "POST", f"access/{offer['id']}/accept") == (409, "wrong-state")


def test_inherited_access_is_in_force_but_never_approved_until_it_is_taken_over(governed, warehouse):
    mesh, declared = governed, governed.body("amount order_id", principal="finance_ro") | {"inherited": True}
    warehouse.run(
        "GRANT USAGE ON SCHEMA sales TO finance_ro; GRANT SELECT (amount, order_id) ON sales.orders TO finance_ro"
    )
    assert mesh.refused("carl", "PUT", "access/a1", declared) == (403, "role-needed")
    old = mesh.ok("admin", "PUT", "access/a1", declared)
    mesh.work()
    assert (old["state"], old["info"]["active"], old["info"]["nextReassessmentDate"]) == (
        "approved",
        True,
        "2027-05-01",
    )
    assert (mesh.names(), warehouse.our_roles()) == (["Created", "Inherited"], [])
    assert mesh.refused("carl", "POST", "access/a1/amend", {"terms": {"columns": ["orders.Note"]}}) == (
        422,
        "principal-not-listed",
    )

    new = mesh.do("paula", "amend", terms={"columns": ["orders.amount"]})
    mesh.work()
    assert (new["state"], new["inherited"], new["terms"]["principal"]) == ("approved", False, "finance_ro")
    assert (mesh.status(new["id"]), mesh.status("a1")) == ("provisioned", "deprovisioning-failed")
    warehouse.run("REVOKE SELECT (amount, order_id) ON sales.orders FROM finance_ro", "etl")
    mesh.reconcile()
    assert (mesh.status("a1"), warehouse.readable("finance_ro")) == ("deprovisioned", ["amount"])


def test_taking_over_with_more_than_was_inherited_needs_acceptance(mesh):
    mesh.ok("admin", "PUT", "access/a1", mesh.body() | {"inherited": True})
    assert mesh.do("paula", "amend", terms={"price": {"amount": 5}})["state"] == "countered"


def test_the_past_can_be_asked_even_after_an_id_is_used_again(mesh):
    def then(day):
        return [
            (a["state"], a["terms"]["columns"])
            for a in mesh.ok("mia", "GET", "access", asOf=f"2027-{day}T13:00:00+01:00")
        ]

    mesh.ask()
    mesh.work(days=1)
    mesh.do("paula", "approve")
    mesh.work(days=1)
    assert mesh.refused("carl", "DELETE", "access/a1")[0] == 403
    mesh.ok("paula", "DELETE", "access/a1")
    assert (mesh.ok("mia", "GET", "access"), mesh.refused("mia", "GET", "access/a1")[0]) == ([], 404)
    mesh.work(days=1)
    assert mesh.ask()["state"] == "requested"
    mesh.ask(columns="Note")
    assert [then(day) for day in ("01-30", "01-31", "02-01")] == [
        [],
        [("requested", ["orders.amount"])],
        [("approved", ["orders.amount"])],
    ]
    assert then("02-03") == [("terminated", ["orders.amount"]), ("requested", ["orders.Note"])]
    assert len(mesh.ok("mia", "GET", "access/a1/history")) == 4


def test_connectors_learn_all_that_a_principal_may_read_and_report_back(mesh):
    mesh.approved("a1", "amount order_id")
    mesh.approved("a2", "order_id Note")
    mesh.approved("a3", "margin", team="finance")
    assert mesh.refused("robot", "POST", "access/a1/provisioning/deprovisioning-succeeded") == (409, "wrong-state")
    record = mesh.ok("robot", "POST", "access/a1/provisioning/provisioning-succeeded", {"reference": "roles/reader"})
    assert (record["status"], record["provisionedAt"]) == ("provisioned", "2027-01-31T12:00:00Z")
    mesh.do("paula", "revoke")
    data = mesh.events("a1", "Deactivated")[0]["data"]
    assert (data["principal"], data["server"]["server"], data["readable"]) == (
        "marketing_ro",
        "prod",
        ["orders.order_id", "orders.Note"],
    )
    assert data["physical"]["orders.amount"] == {"schema": "sales", "table": "orders", "column": "amount"}
    for _ in range(2):
        assert (
            mesh.ok("robot", "POST", "access/a1/provisioning/deprovisioning-succeeded")["reference"] == "roles/reader"
        )
    assert mesh.names().count("Deprovisioned") == 1


def test_a_leavers_personal_agreements_end_and_their_teams_stay(mesh):
    personal = mesh.body(principal="carl") | {"consumer": {"userId": email("carl")}}
    for id in ("held", "asked"):
        mesh.ok("carl", "PUT", f"access/{id}", personal)
    mesh.do("paula", "approve", "held")
    mesh.approved("teams")
    mesh.ok("admin", "POST", f"people/{email('carl')}/deactivate")
    assert [mesh.get(id)["state"] for id in ("held", "asked", "teams")] == ["terminated", "withdrawn", "approved"]
