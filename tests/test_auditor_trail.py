"""The log as sentences, and its filters."""

import csv
import io
import json

import pytest
from django.db import connection as store
from django.test.utils import CaptureQueriesContext

from compliance.auditor import trail
from compliance.auditor.sentences import SENTENCES
from compliance.auditor.telling import Teller
from meshgov.core.log import events
from meshgov.core.log.models import Entry
from tests.support.api import email
from tests.test_log import SAMPLES, unlock


def told(mesh, **asked):
    return [row["sentence"] for row in mesh.ok("olga", "GET", "trail", **asked)]


def subjects(mesh, **asked):
    return {(row["kind"], row["subject"]) for row in mesh.ok("olga", "GET", "trail", **asked)}


def test_every_kind_of_event_has_a_sentence_of_its_own(db):
    assert set(events.CATALOGUE) - set(SENTENCES) == set()
    texts = [text for text in SENTENCES.values() if isinstance(text, str)]
    assert len(set(texts)) == len(texts)
    lines = Teller().lines([events.read(line).entry(previous="") for line in SAMPLES])
    assert [line.entry.name for line in lines if not line.actor_id or "{" in line.sentence] == []
    assert len({line.sentence for line in lines}) >= len({line.entry.name for line in lines})


def test_an_agreement_reads_as_a_story(mesh):
    mesh.ask(columns="amount email")
    mesh.do("paula", "approve")
    mesh.do("olga", "approve")
    mesh.do("paula", "revoke", reason="The project ended")
    it = "the access of Marketing to Orders"
    assert told(mesh, subject="a1") == [
        f"Carl requested {it}, covering orders.amount and orders.email.",
        f"The request for {it} went to its approvers.",
        f"Paula approved {it}, as the provider.",
        f"Olga approved {it}, as compliance.",
        f"All approvals were in for {it}.",
        f"From here on, {it} was in force, covering orders.amount and orders.email.",
        f"Paula revoked {it}.",
        f"From here on, {it} was no longer in force.",
    ]
    remarks = [row["remark"] for row in mesh.ok("olga", "GET", "trail", subject="a1") if row["remark"]]
    assert remarks == ["Purpose: Campaign reports", "The project ended"]


def test_inherited_access_is_never_told_as_a_request(mesh):
    mesh.ok("admin", "PUT", "access/old", mesh.body() | {"inherited": True})
    first, second = told(mesh, subject="old")
    assert (first.startswith("Admin recorded"), second.endswith("was never approved.")) == (True, True)


def test_an_incident_is_told_with_what_failed(mesh):
    checks = [{"type": "minimum", "model": "orders", "field": "amount", "result": "failed", "reason": "2 are below 0"}]
    mesh.ok("paula", "POST", "test-results", {"dataContractId": "orders", "result": "failed", "checks": checks})
    mesh.work()
    (row,) = mesh.ok("olga", "GET", "trail", kind="incident", team="checkout", subject="Orders")
    assert row["sentence"] == "An incident opened on the contract Orders, where 1 check failed."
    assert row["remark"].startswith("orders.amount: ")


def test_what_is_deleted_keeps_its_name_and_braces_stay_text(mesh):
    mesh.ok("admin", "PUT", "teams/ops", {"name": "{who.__class__} Ops"})
    mesh.ok("admin", "DELETE", "teams/ops")
    assert told(mesh, team="ops")[-1] == "Admin dissolved the team {who.__class__} Ops."
    page = mesh.browser("olga").get("/log").text
    assert ("Ops (deleted)" in page, 'href="/teams/ops"' in page) == (True, False)


def test_the_filters_narrow_alone_and_together(mesh):
    mesh.approved()
    mesh.work(at="2027-02-01T23:59:59.999999")
    mesh.approved("a2", team="finance")
    mesh.work(at="2027-02-02T00:00")
    mesh.propose()
    mesh.ok("max", "POST", "test-results", {"id": "r1", "dataContractId": "orders"})
    mesh.add_team_key("finance")
    a1, a2, proposal, run = ("access", "a1"), ("access", "a2"), ("proposal", "p1"), ("testresults", "r1")
    contract, product = ("datacontract", "orders"), ("dataproduct", "orders")

    assert subjects(mesh, **{"from": "2027-02-01", "to": "2027-02-01"}) == {a2}
    assert subjects(mesh, team="marketing") == {("team", "marketing"), a1}
    assert {kind for kind, _ in subjects(mesh, team="finance")} == {"team", "access", "key"}
    assert subjects(mesh, team="checkout") >= {("team", "checkout"), contract, product, a1, a2, proposal, run}
    assert subjects(mesh, subject="orders") == subjects(mesh, subject="ORDER") >= {contract, product, a1, proposal, run}
    assert subjects(mesh, subject="Orders", kind="proposal") == {proposal}
    assert {kind for kind, _ in subjects(mesh, person=email("fiona"))} == {"user", "key", "access"}
    assert told(mesh, person=email("paula"), kind="decisions", team="finance") == [
        "Paula approved the access of Finance to Orders, as the provider."
    ]
    assert told(mesh, subject="no such thing") == told(mesh, to="0001-01-01") == []


def test_a_document_that_looks_like_an_event_is_not_put_down_to_somebody_else(mesh):
    fiona = mesh.ok("admin", "GET", f"people/{email('fiona')}")["id"]
    mesh.ok("paula", "PUT", "dataproducts/orders", mesh.product(actor=fiona, resource="x"))
    assert {kind for kind, _ in subjects(mesh, person=fiona)} == {"user", "key"}


@pytest.mark.parametrize(
    ("asked", "refusal"),
    [
        ({"from": "yesterday"}, (422, "invalid-day")),
        ({"from": "2027-02-01", "to": "2027-01-01"}, (422, "invalid-period")),
        ({"kind": "gossip"}, (422, "invalid-filter")),
        ({"subject": "x" * 300}, (422, "invalid-filter")),
        ({"person": "nobody@example.com"}, (404, "unknown-person")),
        ({"team": "Marketing"}, (404, "unknown-team")),
    ],
)
def test_a_bad_filter_is_refused_and_never_looks_like_an_empty_trail(mesh, asked, refusal):
    assert mesh.refused("olga", "GET", "trail", **asked) == refusal
    page = mesh.browser("olga").get("/log", asked)
    assert (page.status_code, 'role="alert"' in page.text) == (refusal[0], True)


def test_the_sheet_holds_every_match_as_text_up_to_its_limit(mesh, monkeypatch):
    mesh.ask()
    mesh.do("paula", "reject", reason="=1+1")
    rows = list(csv.DictReader(io.StringIO(mesh.browser("olga").get("/log?format=csv").text)))
    assert [row["hash"] for row in rows] == list(Entry.objects.values_list("hash", flat=True))
    assert (rows[-1]["actor"], rows[-1]["remark"]) == ("Paula", "'=1+1")
    monkeypatch.setattr(trail, "MOST_ROWS", 5)
    assert mesh.refused("olga", "GET", "trail", format="csv") == (413, "too-many-rows")


def test_a_damaged_log_still_opens_and_says_so(mesh):
    unlock()
    Entry.objects.filter(position=5).update(body=json.dumps({"name": "TeamCreated"}))
    olga = mesh.browser("olga")
    assert "This event cannot be read" in olga.get("/log").text
    assert "damaged at position 5" in olga.post("/log/verify", follow=True).text


def test_the_trail_takes_as_many_queries_for_many_events_as_for_few(mesh):
    counts = []
    for names in ("a", "bcdef"):
        for name in names:
            mesh.team(name, mia="Owner")
            mesh.add_team_key(name)
            mesh.approved(name)
        told(mesh)
        with CaptureQueriesContext(store) as queries:
            told(mesh)
        counts.append(len(queries))
    assert counts[0] == counts[1]
