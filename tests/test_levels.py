import math
import random
from datetime import UTC, datetime, timedelta

import pytest

from compliance.levels import attainment, judging, promises, terms
from compliance.levels.models import Promise
from compliance.monitors import probing, shifts, timing
from contracts.spec.model import Contract
from contracts.spec.references import References
from tests.support.servers import eventually

AT = {"name": "at", "logicalType": "timestamp"}
START = datetime(2027, 2, 1, tzinfo=UTC)


def level(property, value, unit=None, **more):
    return {"property": property, "value": value, "element": "orders.at"} | ({"unit": unit} if unit else {}) | more


@pytest.fixture
def timed(watched):
    watched.sql("ALTER TABLE sales.orders ADD at timestamptz; UPDATE sales.orders SET at = '2027-01-31 12:00Z'")
    return watched


def load(mesh):
    mesh.sql(f"INSERT INTO sales.orders (at) VALUES ('{mesh.now}')")


def months(mesh, **query):
    return {
        (row["month"], row["property"], row["accessId"]): row for row in mesh.ok("olga", "GET", "reports/sla", **query)
    }


def test_late_data_affects_all_readers_of_its_table_and_spends_the_error_budget(timed):
    timed.promise(columns=[AT], slaProperties=[level("latency", 12, "min")])
    timed.granted("a1", "amount")
    timed.look(4)
    assert (timed.failing(), timed.incidents()[0]["affected"]) == ([("latency", "at")], ["a1"])
    load(timed)
    timed.look(2)
    assert (timed.incidents(), timed.names("INC-1")) == ([], ["IncidentOpened", "IncidentResolved"])
    row = months(timed)["2027-01", "latency", None]
    assert [row[f"{name}Seconds"] for name in ("met", "missed", "unknown")] == [900, 900, 0]
    assert (row["attainment"], row["errorBudgetSeconds"], row["errorBudgetLeftSeconds"]) == (50, 432, -468)
    assert "Over by 8 minutes" in timed.page("carl", "/contracts/orders/health")


def test_what_an_agreement_negotiated_concerns_it_alone(timed):
    timed.promise(columns=[AT], slaProperties=[level("latency", 1, "d")])
    timed.granted("a1", "amount", slaProperties=[{"property": "latency", "value": "10 min", "objective": 90}])
    timed.granted("a2", "amount", team="finance")
    timed.look(3)
    assert (timed.incidents()[0]["affected"], timed.told("breaks")) == (["a1"], ["carl", "paula", "tomas"])
    rows = months(timed)
    assert [rows["2027-01", "latency", id]["missedSeconds"] for id in (None, "a1")] == [0, 300]
    assert rows["2027-01", "latency", "a1"]["objective"] == 90
    timed.do("paula", "revoke", "a1")
    timed.work()
    assert timed.incidents("resolved")[0]["cause"] == "unwatched"


def test_time_that_nobody_observed_is_unknown_and_an_outage_is_missed(timed):
    timed.promise(columns=[AT], slaProperties=[level("availability", 99.9), level("latency", 1, "y")])
    timed.look(2)
    timed.work(hours=1)
    row = months(timed)["2027-01", "availability", None]
    assert (row["metSeconds"], row["unknownSeconds"], row["attainment"], row["result"]) == (600, 3600, 100, "unknown")
    with timed.warehouse.cluster.connect() as server:
        server.execute("ALTER ROLE steward NOLOGIN")
    timed.look(3)
    rows = months(timed)
    assert [rows["2027-01", name, None]["result"] for name in ("availability", "latency")] == ["missed", "unknown"]


def test_the_newest_value_is_read_from_an_index(timed):
    timed.sql(
        "INSERT INTO sales.orders (at) SELECT '2027-01-31'::date - n FROM generate_series(1, 5000) n;"
        "CREATE INDEX ON sales.orders (at); ANALYZE sales.orders"
    )
    timed.promise(columns=[AT], slaProperties=[level("latency", 1, "d"), level("retention", 1, "y")])

    def scans():
        with timed.warehouse.cluster.connect("shop") as server:
            return server.execute(
                "SELECT seq_scan, idx_scan FROM pg_stat_user_tables WHERE relname = 'orders'"
            ).fetchone()

    timed.look()
    eventually(lambda: scans()[1] >= 4)
    before = scans()
    timed.look()
    eventually(lambda: scans()[1] > before[1])
    assert scans()[0] == before[0]


def test_data_that_goes_too_soon_breaks_retention_until_compliance_accepts_it(timed):
    timed.promise(columns=[AT], slaProperties=[level("retention", 1, "y")])
    load(timed)
    timed.sql("DELETE FROM sales.orders")
    timed.look()
    assert timed.failing() == [("retention", "at")]
    timed.ok("olga", "POST", "incidents/INC-1/close")
    timed.look()
    assert timed.incidents() == []


def test_readers_hear_of_the_end_of_support_and_retiring_early_misses_it(mesh):
    mesh.monitors, promised = True, [{"property": "endOfSupport", "value": "2027-03-31"}]
    mesh.publish("1.1.0", slaProperties=promised)
    mesh.approved(principal=None)
    mesh.work()
    mesh.work("2027-03-02")
    assert "Support for Orders ends on 31 March 2027" in [one["subject"] for one in mesh.ok("carl", "GET", "messages")]
    mesh.do("paula", "revoke")
    mesh.publish("2.0.0", slaProperties=promised, status="retired")
    mesh.work()
    mesh.work("2027-04-10")
    found = {
        month: [one.verdict for one in attainment.of_month(Promise.objects.all(), month, mesh.now)]
        for month in ("2027-02", "2027-03", "2027-04")
    }
    assert found == {"2027-02": ["met"], "2027-03": ["missed"], "2027-04": []}


def test_a_level_that_cannot_be_measured_says_why(watched):
    stated = [{"property": "latency", "value": 4, "unit": "h"}, {"property": "throughput", "value": 5}]
    watched.promise(slaProperties=[*stated, {"property": "timeOfAvailability", "value": "by breakfast"}])
    watched.look()
    page = watched.page("paula", "/contracts/orders/health")
    assert all(why in page for why in ("Give it an element", "does not measure this", "is no time of day"))
    assert {row["result"] for row in months(watched).values()} == {"unknown"}


def judged(stated, looks):
    """Each look is the hour, and the hours of the newest and the oldest value."""
    contract = Contract({"schema": [{"name": "orders", "properties": [AT]}], "slaProperties": [stated]})
    (term,) = terms.of(contract.sla_properties[0], contract, References(contract))
    promise, words = Promise(kind=term.kind, bound=term.bound, target=term.target), {True: "+", False: "-", None: "?"}

    def one(hour, *ends):
        times = [None if at is None else (START + timedelta(hours=at)).isoformat() for at in ends]
        seen = dict(zip(("newest", "oldest"), times, strict=False))
        return words[judging.judge(promise, seen, START + timedelta(hours=hour), timedelta(minutes=5)).is_met]

    return "".join(one(*look) for look in looks)


@pytest.mark.parametrize(
    ("stated", "looks", "verdicts"),
    [
        (level("latency", "PT2H"), [(2, 0), (2.1, 0), (3, None), (3, 9000)], "+--?"),
        # Each load brings yesterday's rows, so only a change shows that it came.
        (level("frequency", "daily"), [(1.9, -48), (2, -24), (27, -24), (29, -24), (29.1, 0)], "?++-+"),
        (level("frequency", 1, "h"), [(0, -5), (2, -5), (9, -4), (11, -4)], "?-?-"),
        (
            level("timeOfAvailability", "09:00+01:00"),
            [(5, -48), (5.1, -24), (8.1, -24), (31.9, -24), (32.1, -24), (32.2, 0)],
            "?+++-+",
        ),
        # A day is skipped, and the next one's load comes as usual.
        (level("timeOfAvailability", "6:00 UTC"), [(6.1, 4), (30.1, 4), (52, 52), (54.1, 52)], "+-++"),
        (level("retention", 10, "d"), [(0, 0, -300), (24, 0, -150), (48, 0, -140), (49, 0, -150)], "++-+"),
        (level("retention", 10, "d"), [(0, 0, None), (1, 0, 0), (2, 0, None), (300, 0, None)], "++-+"),
        # A table that is purged as it should be, and then emptied, or purged far too much.
        (level("retention", 10, "d"), [(0, 0, -240), (24, 24, -216), (25, None, None)], "++-"),
        (level("retention", 10, "d"), [(0, 0, -240), (24, 24, -24)], "+-"),
    ],
)
def test_each_kind_of_level_over_time(stated, looks, verdicts):
    assert judged(stated, looks) == verdicts


@pytest.mark.parametrize("seed", range(5))
def test_every_second_is_met_missed_or_unknown_and_met_only_between_two_good_looks(db, seed):
    dice, now, good, last = random.Random(seed), START - timedelta(hours=3), 0, None
    promise = Promise.objects.create(kind="latency", objective=99, began_at=now)
    for _ in range(100):
        step = timedelta(seconds=dice.choice([0, 300, 300, 300, 301, 5000]))
        is_met, now = dice.choice([True, True, True, False, None]), now + step
        promises.observe({promise: promises.Verdict(is_met)}, now)
        good, last = good + step.total_seconds() * bool(is_met and last and step <= timing.patience()), is_met
    found = [one for month in ("2027-01", "2027-02") for one in attainment.of_month(Promise.objects.all(), month, now)]
    assert sum(one.met for one in found) == good
    assert sum(one.met + one.missed + one.unknown for one in found) == (now - promise.began_at).total_seconds()


def test_miles_that_became_kilometres_warn_and_open_no_incident(watched):
    rows = "INSERT INTO sales.orders (amount, margin) SELECT (5 + n % 20) * {}, {} FROM generate_series(1, {}) n"
    watched.sql(rows.format(1, 1, 20_000))
    watched.granted("a1", "amount")
    watched.granted("a2", "order_id", team="finance")
    watched.sql(rows.format(1, 1, 200))
    assert watched.scan()["result"] == "passed"
    watched.sql(rows.format(1.609, "NULL", 200))
    run = watched.scan()
    assert {check["field"]: check["reason"] for check in run["checks"] if check["result"] == "warning"} == {
        "amount": "the new values are about 1.6 times larger than before",
        "margin": "the new values are 100% null, against 0% before",
    }
    assert (watched.incidents(), watched.told("amount has shifted")) == ([], ["carl", "paula", "tomas"])
    assert "1.6 times larger" in watched.page("fiona", "/contracts/orders/health")


def profile(values):
    logs = [math.log(abs(value)) for value in values if value]
    sums = {"logs": sum(logs), "squares": sum(log * log for log in logs)}
    return shifts.Profile(rows=len(values), nulls=values.count(None), sized=len(logs), **sums)


@pytest.mark.parametrize("seed", range(30))
def test_ordinary_growth_is_no_shift_and_a_new_unit_is(seed):
    dice = random.Random(seed)
    spread, nulls = dice.uniform(0.1, 1.5), dice.uniform(0, 0.3)

    def draw(count):
        return [None if dice.random() < nulls else dice.lognormvariate(3, spread) for _ in range(count)]

    old, added = draw(3000), draw(dice.choice([0, 5, 50, 500]))
    for grown in (old + added, old[len(added) :] + added, old[len(added) // 2 :] + added):
        assert list(shifts.between(profile(old), profile(grown))) == []
    for changed in ([value and value * 1.609 for value in old], old + [value and value / 100 for value in draw(100)]):
        assert [shift.name for shift in shifts.between(profile(old), profile(changed))] == ["keeps its scale"]


def test_a_single_failed_look_is_no_available_time(timed):
    timed.promise(columns=[AT], slaProperties=[level("availability", 99.9)])
    with timed.warehouse.cluster.connect() as server:
        for right in ("NOLOGIN", "LOGIN"):
            server.execute(f"ALTER ROLE steward {right}")
            timed.look()
    assert (months(timed)["2027-01", "availability", None]["metSeconds"], timed.incidents("")) == (0, [])


def test_a_query_that_hangs_rests_before_it_is_tried_again(timed, monkeypatch, settings):
    settings.MESHGOV_MONITOR_SECONDS = 5
    timed.promise(columns=[AT], slaProperties=[level("latency", 1, "d")])
    monkeypatch.setattr(probing, "QUICK_SECONDS", 1)
    with timed.warehouse.connect() as database, database.transaction():
        database.execute("LOCK sales.orders")
        timed.work(seconds=5)
    timed.work(seconds=5)
    assert timed.monitor()["levels"]["status"] == "not-run"
    timed.work(minutes=3)
    assert timed.monitor()["levels"]["status"] == "passed"


def test_the_year_one_is_late_data_like_any_other(timed):
    timed.sql("UPDATE sales.orders SET at = '0001-01-01'")
    timed.promise(columns=[AT], slaProperties=[level("frequency", 1, "min"), {"property": "retention", "value": "P1Y"}])
    timed.look(3)
    assert timed.failing() == [("frequency", "at")]
    assert "Give it an element" in timed.page("carl", "/contracts/orders/health")
