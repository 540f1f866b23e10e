"""Test results: who may post them, and what of them is kept and shown."""

import json

import pytest
from django.db import connection

from contracts.runs.report import MAX_CHECKS, MAX_LOGS, MAX_SAMPLES
from meshgov.core.work import schedule

SECRET = "zelda@private.example"


def check(field="amount", value="-4.5", **changes):
    failure = {"type": "minimum", "model": "orders", "field": field, "result": "failed"}
    return failure | {"failedNumber": 2, "totalNumber": 1000, "samples": [{"line": 17, "value": value}]} | changes


def passed(field="order_id"):
    return {"type": "required", "model": "orders", "field": field, "result": "passed"}


def body(*checks, **changes):
    return {"dataContractId": "orders", "dataContractVersion": "1.0.0", "server": "prod", "checks": checks} | changes


def post(mesh, *checks, who="paula", **changes):
    return mesh.ok(who, "POST", "test-results", body(*checks, **changes))


def listed(mesh, who="paula"):
    return mesh.ok(who, "GET", "test-results", dataContractId="orders")


def stored():
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM contracts_run")
        return repr(cursor.fetchall())


def page(mesh, who, path):
    response = mesh.browser(who).get(path)
    assert response.status_code == 200
    return response.content.decode()


def test_a_run_comes_back_as_it_was_posted_and_its_event_holds_only_the_result(mesh):
    mesh.add_team_key("checkout")
    events = mesh.feed()
    times = {"timestampStart": "2027-01-31T11:00:00.000000+00:00", "timestampEnd": "2027-01-31T11:00:01.000005+00:00"}
    sent = body(check(reason="2 values are below 0"), id="r1", result="failed", scope="schema only", **times)
    response = mesh.call("checkout-key", "POST", "test-results", sent)
    assert response.headers["location-html"].endswith("/runs/r1")
    assert response.json().items() >= json.loads(json.dumps(sent)).items()
    assert listed(mesh) == [response.json()] == [mesh.ok("max", "GET", "test-results/r1")]
    mesh.ok("checkout-key", "POST", "test-results", sent)
    event, incident = mesh.feed()[len(events) :]
    assert incident["type"] == "meshgov.events.IncidentOpenedEvent"
    assert (event["type"], event["subject"]) == ("com.datamesh-manager.events.TestResultsCreatedEvent", "r1")
    assert event["data"].keys() == {"id", "timestamp", "dataContractId", "dataContractVersion", "result"}
    assert mesh.refused("max", "GET", "test-results/r2") == (404, "unknown-run")


def test_rights_are_judged_before_content(mesh):
    assert mesh.refused("carl", "POST", "test-results", body("nonsense")) == (403, "not-a-member")
    assert mesh.refused("paula", "POST", "test-results", body(dataContractId="x")) == (422, "unknown-contract")
    assert mesh.refused("paula", "POST", "test-results", []) == (422, "invalid-content")


def test_the_newest_comes_first_and_a_wrong_clock_keeps_no_run_on_top(mesh):
    mesh.publish(id="other")
    post(mesh, id="elsewhere", dataContractId="other")
    post(mesh, id="future", timestampEnd="2030-01-01T00:00:00Z")
    post(mesh, id="next")
    post(mesh, id="late", timestampEnd="2027-01-31T12:30:00+01:00")
    assert [run["id"] for run in listed(mesh)] == ["next", "future", "late"]
    assert len(mesh.ok("mia", "GET", "test-results")) == 4


def test_a_retry_changes_nothing_and_no_run_is_overwritten(mesh):
    checks = check(), check("email", SECRET, reason=f"'{SECRET}' is bad, as is {SECRET}."), check(SECRET)
    first = post(mesh, *checks, id="r1")
    mesh.work(minutes=1)
    assert post(mesh, *checks, id="r1") == first
    assert mesh.refused("paula", "POST", "test-results", body(passed(), id="r1")) == (409, "run-exists")
    assert listed(mesh) == [first]


@pytest.mark.parametrize(
    ("claimed", "results", "expected"),
    [
        ("passed", ["passed"], "passed"),
        (None, ["passed"], "passed"),
        ("passed", ["passed", "error", "failed"], "failed"),
        ("error", ["error", "failed"], "failed"),
        ("passed", ["warning", "error"], "error"),
        ("passed", ["passed", "skipped"], "warning"),
        ("passed", ["passed", "unknown", "info", None], "warning"),
        ("passed", ["skipped"], "error"),
        ("passed", [], "error"),
        ("failed", ["passed"], "failed"),
    ],
)
def test_a_run_is_never_greener_than_its_checks(mesh, claimed, results, expected):
    assert post(mesh, *(passed() | {"result": result} for result in results), result=claimed)["result"] == expected


@pytest.mark.parametrize("who", ["carl", "admin", "olga", "robot"])
def test_other_teams_get_counts_but_no_values(mesh, who):
    failure = check(reason="2 values are invalid, such as -4.5", value="-4.5") | {"value": -4.5}
    post(mesh, failure, id="r1", logs=[{"level": "info", "message": "Read the file"}])
    (run,) = listed(mesh, who)
    assert (run["checks"][0]["reason"], run["checks"][0]["failedNumber"]) == ("2 values are invalid, such as ***", 2)
    seen = json.dumps([run, mesh.ok(who, "GET", "test-results/r1")]) + page(mesh, who, "/runs/r1")
    assert [text for text in ("-4.5", '"samples"', "Line 17", "Read the file") if text in seen] == []


@pytest.mark.parametrize(
    "changes",
    [
        *({"field": field} for field in ("email", "margin", "EMAIL ", "order_id,email", "order_id, other", "other")),
        {"field": None},
        {"model": "other"},
        {"type": "sql"},
        {"result": "error"},
    ],
    ids=str,
)
def test_what_could_be_sensitive_is_masked_before_it_is_stored(mesh, changes):
    failure = check(value=SECRET, reason=f"Could not convert {SECRET}") | {"value": SECRET} | changes
    (kept,) = post(mesh, failure)["checks"]
    assert (kept["samples"], kept["reason"]) == ([{"line": 17, "value": "***"}], "Could not convert ***")
    assert SECRET not in stored()


@pytest.mark.parametrize("changes", [{"field": "order_id,amount"}, {"field": "note"}, {"model": None}], ids=str)
def test_the_owners_see_samples_of_open_columns(mesh, changes):
    assert post(mesh, check() | changes)["checks"][0]["samples"] == [{"line": 17, "value": "-4.5"}]


def test_nested_fields_and_awkward_names_are_judged_by_their_column(mesh):
    def record(name, level):
        return {"name": name, "properties": [{"name": "city"}, {"name": "zip", "classification": level}]}

    columns = [record("home", "restricted"), record("shop", "public"), {"name": "a,b"}, {"name": "c.d"}]
    columns += [{"name": "x", "physicalName": "shop.zip2"}, {"name": "shop.city", "classification": "restricted"}]
    mesh.publish("2.0.0", schema=[{"name": "orders", "properties": columns}])
    expected = dict.fromkeys(("home", "home.city", "home.zip", "shop.city", "shop.other"), "***")
    expected |= dict.fromkeys(("shop.zip", "a,b", "c.d", "shop.zip2"), "-4.5")
    run = post(mesh, passed("x"), *map(check, expected), dataContractVersion="2.0.0")
    assert {one["field"]: one["samples"][0]["value"] for one in run["checks"][1:]} == expected


def test_the_remembered_classification_counts_and_a_rise_masks_earlier_runs(mesh):
    post(mesh, check("Note", "private"), id="before")
    mesh.publish("1.1.0", levels={"email": "public", "Note": "confidential"})
    post(mesh, check("email", SECRET), dataContractVersion="1.1.0")
    assert SECRET not in stored()
    assert "private" not in json.dumps(listed(mesh)) + page(mesh, "paula", "/runs/before")


@pytest.mark.parametrize(
    ("reason", "kept"),
    [
        ("2 of 1,000 values do not match the pattern", "2 of 1,000 values do not match the pattern"),
        ('column "email" does not exist', 'column "email" does not exist'),
        ("Could not convert string 'Zelda Long' to integer", "Could not convert string *** to integer"),
        ("Line 17: Zelda,O'Hara,52000 is invalid", "Line 17: *** is invalid"),
        ("Key (email)=(zelda) is duplicated.", "Key *** is duplicated."),
        ("The value 'missing value' is above 52000.", "The value *** is above ***."),
        ("Actual missing_count(email) was 2", "Actual missing_count(email) was 2"),
    ],
)
def test_a_reason_keeps_only_words_that_are_known_to_be_harmless(mesh, reason, kept):
    assert post(mesh, check("email", reason=reason))["checks"][0]["reason"] == kept


def test_logs_scopes_folders_and_a_missing_header_give_nothing_away(mesh):
    in_folder = check(samples=[{"row": 3, "file": f"amount=1/email={SECRET}/0.parquet"}])
    as_header = [check(name, name=f"{name} is known", reason=f"{name} is unknown") for name in (SECRET, "Zelda")]
    logs = [{"level": "error", "message": f"Could not parse {SECRET}"}]
    run = post(mesh, in_folder, *as_header, scope=f"where email = '{SECRET}'", logs=logs)
    assert "zelda" not in stored().lower()
    assert run["checks"][0]["samples"] == [{"row": 3, "file": "amount=1/email=***/0.parquet"}]
    assert (run["scope"], run["logs"][0]["message"]) == ("where email = ***", "Could not parse ***")
    run = post(mesh, passed(), check("coupon"), scope="where amount > 52")
    assert (run["scope"], run["checks"][1]["field"]) == ("where amount > 52", "coupon")


def test_counts_of_rows_stay_and_other_measures_of_sensitive_columns_do_not(mesh):
    kinds = [("rowCount", None), ("nullValues", "email"), ("freshness", "Note"), ("freshness", "email"), ("sql", None)]
    post(mesh, *(check(field, type=kind, samples=None) | {"value": 52} for kind, field in kinds))
    assert [one["value"] for one in listed(mesh, "carl")[0]["checks"]] == [52, 52, 52, "***", "***"]


def test_a_check_that_counts_keeps_its_count_and_no_other_number(mesh):
    counting = check("margin", type="invalidValues", reason="7 values are invalid, such as 52000") | {"value": 7}
    assert post(mesh, counting)["checks"][0]["reason"] == "7 values are invalid, such as ***"


def test_text_stays_whole_where_no_column_is_sensitive(mesh):
    mesh.publish(id="plain", without=["email", "margin"])
    error = {"type": "sql", "model": "orders", "result": "error", "reason": "No function frobnicate"}
    logs = [{"level": "info", "message": "Sniffed a dialect"}]
    run = post(mesh, error, check(None, reason="Bad row: Zelda"), dataContractId="plain", logs=logs)
    assert (run["checks"][0], run["logs"]) == (error, logs)
    assert "Zelda" not in stored()


def test_the_shape_of_datacontract_cli_is_accepted(mesh):
    rows = [{"order_id": "A1", "amount": float("nan"), "email": SECRET, SECRET: 1}]
    theirs = check(type="field_minimum", diagnostics={"row": SECRET}, failed_samples=[SECRET], implementation=SECRET)
    del theirs["samples"]
    logs = [{"level": "INFO", "message": "Running tests", "timestamp": "2027-01-31T11:00:00Z"}]
    run = post(
        mesh, theirs | {"failedSamples": list(map(json.dumps, rows))}, filters={"orders": "amount > 5"}, logs=logs
    )
    assert run["checks"][0]["samples"] == [{"cells": {"order_id": "A1", "amount": "NaN", "email": "***"}}]
    assert run["scope"] == "orders where amount > 5"
    assert SECRET not in stored()


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"checks": [{"type": "x"}] * (MAX_CHECKS + 1)}, "checks"),
        ({"checks": [check(samples=[{}] * (MAX_SAMPLES + 1))]}, "checks.0.samples"),
        ({"checks": [check(value="x" * 10_001)]}, "checks.0.samples.0.value"),
        ({"checks": [check(reason="x" * 10_001)]}, "checks.0.reason"),
        ({"checks": [check(failedNumber=-1)]}, "checks.0.failedNumber"),
        ({"checks": [check(result="green")]}, "checks.0.result"),
        ({"logs": [{"message": ""}] * (MAX_LOGS + 1)}, "logs"),
        ({"timestampEnd": "0001-01-01T00:00:00+01:00"}, "timestampEnd"),
        ({"id": "a/b"}, "id"),
    ],
)
def test_what_is_past_a_limit_or_cannot_be_meant_is_refused(mesh, changes, field):
    response = mesh.call("paula", "POST", "test-results", body(**changes))
    assert (response.status_code, response.json()["field"], listed(mesh)) == (422, field, [])


def test_runs_go_after_90_days(mesh):
    schedule.start_standing_work()
    post(mesh, id="old")
    mesh.work(days=89)
    post(mesh, id="new")
    assert len(listed(mesh)) == 2
    mesh.work(days=2)
    assert [run["id"] for run in listed(mesh)] == ["new"]


def test_samples_follow_a_handover_and_go_with_a_deleted_contract(mesh):
    post(mesh, check())
    mesh.ok("admin", "POST", "dataproducts/orders/handover", {"teamId": "finance"})
    assert ["samples" in listed(mesh, who)[0]["checks"][0] for who in ("fiona", "paula")] == [True, False]
    mesh.ok("fiona", "DELETE", "dataproducts/orders")
    page(mesh, "fiona", "/contracts/orders/delete")
    assert len(listed(mesh)) == 1
    mesh.ok("fiona", "DELETE", "datacontracts/orders")
    assert stored() == "[]"


def test_the_contracts_page_says_what_to_do_first_and_then_shows_the_latest_run(mesh):
    for path in ("/contracts/orders", "/contracts/orders/runs"):
        assert "meshgov test FILE --publish" in page(mesh, "max", path)
        assert "to publish its test results" in page(mesh, "carl", path)
    post(mesh, passed(), id="r1")
    mesh.work(hours=3)
    post(mesh, passed(), check(), id="r2", who="max")
    for path in ("/contracts/orders", "/contracts/orders/runs"):
        text = page(mesh, "carl", path)
        assert text.index("/runs/r2") < text.index("/runs/r1")
        assert [
            word for word in ("Failed", "1 failed, 1 passed", "Max", "prod", "3 hours ago") if word not in text
        ] == []
    assert "not the latest run" in page(mesh, "carl", "/runs/r1")


def test_a_runs_page_puts_failures_first_and_keeps_text_as_text(mesh):
    post(mesh, passed(), check("Note", result="warning"), check(value="<b>", name="<i>"), check("email"), id="r1")
    text = page(mesh, "max", "/runs/r1")
    order = ["&lt;i&gt;", "2 failing of 1,000", "Line 17", "&lt;b&gt;", "Masked", "orders.Note", "orders.order_id"]
    assert sorted(order, key=text.index) == order
