"""Tests that ClickHouse, Trino and Spark share. Each of their test files has a subclass."""

import json
import subprocess
import sys
import threading
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from contracts.checks import formats
from contracts.checks.measures import Unmeasured
from contracts.platforms import catalogue
from contracts.platforms.sql import regex
from meshgov.core.errors import MeshError
from tests.data import reference
from tests.data.helpers import broken, checked, column, document, faults, on, one, table

ENDLESS = "SELECT count(*) FROM numbers a, numbers b, numbers c, numbers d WHERE a.n + b.n + c.n + d.n = a.n * d.n"
TEXTS = [
    *reference.TEXTS,
    "",
    "a😀b",
    "\na",
    "a\r",
    "a\u2028",
    "\u00a0",
    "é b",
    "${user.name}",
    "$$",
    "a&&b",
    "a-b",
    "]",
]
TEXTS += ["abab", "ac", "abc.example.com", "x INSERT INTO y", "-- a", "{a}", "a?", "2028-02-29", "::1", "QUJD"]
PATTERNS = [*reference.PATTERNS, *formats.PATTERNS.values(), "", "^$", "^b", r"\B", r"a\b", r"^\S+$", r"\W", r"^\D$"]
PATTERNS += [
    r"\${2}",
    r"\$\{",
    "[a&&b]",
    "[[a]",
    r"[\]]",
    "^[^]$",
    "^[😀-😎]+$",
    "abc|",
    "(abc)?",
    "^(ab){2}$",
    "abc{0}",
]
PATTERNS += [
    "(?:abc|x)$",
    "ab*?c",
    r"\u00e9",
    r"[^\p{L}\d]",
    r"\p{Lu}",
    "^a.b$",
    "a{1,2}b",
    r"a\?",
    " INSERT INTO ",
    "^.*$",
]


def on_host(name):
    return [pytest.mark.parametrize("host", [name], indirect=True), pytest.mark.xdist_group(name), pytest.mark.heavy]


def rule(query, **limit):
    return {"type": "sql", "name": query, "query": query} | (limit or {"mustBe": 0})


def answers(run):
    return {c.name: c.result if c.result != "error" else c.reason for c in run.checks if c.type == "sql"}


def refusal(server, environment):
    (check,) = checked(
        server, table("orders", column("id")), table("more", column("id")), environment=environment
    ).checks
    assert check.result == "error"
    return check.reason


def command(folder, server, *tables, environment, before=""):
    (folder / "c.json").write_text(json.dumps(document(server, *tables)))
    program = f"{before}\nfrom meshgov.cli.main import main; main()"
    variables = {"PATH": "/usr/bin:/bin", "MESHGOV_HOME": str(folder), "PYTHONPATH": str(Path(__file__).parents[2])}
    arguments = [sys.executable, "-c", program, "test", "c.json"]
    return subprocess.run(
        arguments, cwd=folder, env=variables | environment, capture_output=True, text=True, check=False
    )


class Shared:
    driver = extra = ""

    def test_patterns_match_what_they_match_in_ecma_262(self, host):
        host.load("texts", pa.table({f"c{at}": TEXTS for at in range(len(PATTERNS))}))
        rules = [[{"metric": "invalidValues", "arguments": {"pattern": p}, "mustBe": 0}] for p in PATTERNS]
        columns = [column(f"c{at}", "string", quality=some) for at, some in enumerate(rules)]
        found = faults(on(host, table("texts", *columns), samples=False))
        counted = {pattern: found.get(f"c{at} invalidValues", 0) for at, pattern in enumerate(PATTERNS)}
        assert counted == {pattern: sum(not regex.searcher(pattern)(text) for text in TEXTS) for pattern in PATTERNS}

    def test_a_pattern_runs_on_a_long_text(self, host):
        host.load("texts", pa.table({"text": ["a\n" * 50_000, "b"]}))
        assert faults(on(host, table("texts", column("text", "string", pattern=r"^a[\s\S]*\n$")))) == {
            "text pattern": 1
        }

    def test_every_text_can_be_listed(self, host):
        host.load("texts", pa.table({"text": [*TEXTS, "other"]}))
        listed = [{"metric": "invalidValues", "arguments": {"validValues": TEXTS}, "mustBe": 0}]
        assert faults(on(host, table("texts", column("text", "string", quality=listed)))) == {"text invalidValues": 1}

    def test_json_in_a_text_is_looked_into(self, host):
        good = (
            '{"id": 9007199254740993, "price": 0.07, "a.b\\"": "é", "ok": true, "tags": ["a", "b"], "sizes": {"s": 1}}'
        )
        bad = '{"id": 1.5, "price": "1", "a.b\\"": null, "ok": 1, "tags": ["a", "a", 3, null], "sizes": {"xl": -1}}'
        host.load("events", pa.table({"body": [good, bad, "{oops", "[1]", None, '{"id": 2.0, "tags": "a"}']}))
        sizes = {"key": column("", "string", maxLength=1), "value": column("", "integer", minimum=0)}
        parts = [
            column("id", "integer", maximum=9007199254740992),
            column("price", "number", enum=[0.07]),
            column('a.b"', "string", required=True, enum=["é"]),
            column("ok", "boolean"),
            column("tags", "array", uniqueItems=True, maxItems=2, items=column("", "string", required=True)),
            column("sizes", "map", map=sizes),
        ]
        run = on(host, table("events", column("body", "object", properties=parts, maxProperties=5)))
        assert faults(run) == {
            "body type": 2,
            "body maxProperties": 2,
            "body.id type": 1,
            "body.id maximum": 1,
            "body.price type": 1,
            'body.a.b" required': 2,
            "body.ok type": 1,
            "body.tags type": 2,
            "body.tags required": 1,
            "body.tags uniqueItems": 1,
            "body.tags maxItems": 1,
            "body.sizes maxLength": 1,
            "body.sizes minimum": 1,
        }

    def test_times_in_text_are_read_in_utc(self, host):
        same = ["2027-01-01T10:00Z", "2027-01-01 10:00:00", "2027-01-01T12:00:00.000+02", "2027-01-01T07:30-0230"]
        same += ["2027-01-01T19:00:00+09:00", "2027-01-01T10:00:00z"]
        days, clocks = (
            ["2027-01-01"] * 6 + ["2026-12-31", "2027-02-29"],
            ["10:00", "10:00:00.0"] * 3 + ["09:59:59.5", "24:00"],
        )
        host.load("times", pa.table({"at": [*same, "2027-01-01", "soon"], "day": days, "clock": clocks}))
        limits = {
            "at": ("timestamp", same[1].replace(" ", "T")),
            "day": ("date", days[0]),
            "clock": ("time", "10:00:00"),
        }
        columns = [column(n, kind, physicalType="text", minimum=at, maximum=at) for n, (kind, at) in limits.items()]
        assert faults(on(host, table("times", *columns))) == {
            f"{n} {key}": 1 for n in limits for key in ("type", "minimum")
        }

    def test_a_timestamp_is_a_date_at_midnight_in_utc(self, host):
        times = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=s) for s in (0, 0.5, 15 * 3600, 5 * 3600, 86400)]
        host.load("times", pa.table({"zoned": times, "local": [time.replace(tzinfo=None) for time in times]}))
        run = on(host, table("times", *(column(name, "date", maximum="2027-01-01") for name in ("zoned", "local"))))
        assert faults(run) == {"zoned type": 3, "local type": 3, "zoned maximum": 1, "local maximum": 1}

    def test_a_foreign_key_may_have_another_type_than_its_target(self, host):
        midnight = datetime(2027, 1, 1, tzinfo=UTC)
        host.load("parents", pa.table({"n": [0, 7], "day": [date(2027, 1, 1)] * 2}))
        given = {"real": [0.0, 7.5], "exact": [Decimal("7.00"), Decimal("0.01")], "text": ["7", "07"]}
        host.load("children", pa.table(given | {"at": [midnight, midnight + timedelta(hours=1)]}))
        kinds = {"real": "number", "exact": "number", "text": "string", "at": "timestamp"}
        keys = [
            column(n, k, relationships=[{"to": "parents.day" if n == "at" else "parents.n"}]) for n, k in kinds.items()
        ]
        run = on(host, table("children", *keys), table("parents", column("n", "integer"), column("day", "date")))
        assert faults(run) == {f"{name} foreignKey": 1 for name in kinds}

    def test_limits_may_lie_beyond_what_the_column_can_hold(self, host):
        given = {
            "n": [-(2**63), 2**63 - 1],
            "exact": [Decimal("19.99"), Decimal("7.00")],
            "day": [date(2027, 1, 1)] * 2,
        }
        host.load("ends", pa.table(given))
        columns = [
            column("n", "integer", minimum=-(10**30), maximum=10**50, multipleOf=2),
            column("exact", "number", maximum=1e300, minimum=7.001, multipleOf=0.5),
            column("day", "date", minimum="0001-01-01", maximum="9999-12-31"),
        ]
        assert faults(on(host, table("ends", *columns))) == {
            "n multipleOf": 1,
            "exact minimum": 1,
            "exact multipleOf": 1,
        }

    def test_where_and_rules_read_times_in_utc(self, host):
        host.load("times", pa.table({"seen": [datetime(2027, 1, 1, hour, tzinfo=UTC) for hour in (1, 9, 11)]}))
        counted = rule("SELECT count(*) FROM {object} WHERE seen < CAST('2027-01-01 10:00:00' AS timestamp)", mustBe=1)
        spec = table("times", column("seen", "timestamp"), quality=[counted, {"metric": "rowCount", "mustBe": 2}])
        assert faults(on(host, spec, where="seen > CAST('2027-01-01 08:00:00' AS timestamp)")) == {}

    def test_a_wide_table_is_checked(self, host):
        host.load("wide", pa.table({f"c{at}": [at, -1] for at in range(300)}))
        columns = [column(f"c{at}", "integer", required=True, minimum=0, unique=at < 20) for at in range(300)]
        assert faults(on(host, table("wide", *columns), samples=False)) == {f"c{at} minimum": 1 for at in range(300)}

    def test_an_interrupt_stops_a_running_query_and_starts_no_other(self, host):
        host.load("numbers", pa.table({"n": range(500)}))
        raised = []

        def opened(*arguments):
            source = catalogue.opened(*arguments)
            endless = ENDLESS.replace("numbers", source.dialect.quoted(*source.above(), "numbers"))
            threading.Timer(1.5, source.interrupt).start()
            with pytest.raises((MeshError, Unmeasured)) as error:
                source.execute(endless, 600)
            raised.append(str(error.value))
            return source

        run = on(host, table("numbers", column("n", "integer", minimum=1)), opened=opened)
        assert (raised, run.result, broken(run)) == (["The run was interrupted."], "error", {})

    def test_a_misspelt_table_gets_a_hint(self, host):
        host.load("orders", pa.table({"id": [1]}))
        assert "Did you mean orders?" in one(on(host, table("ordrs", column("id"))), "presence").reason

    def test_the_command_shows_failures_and_nothing_of_the_driver(self, host, tmp_path):
        host.load("orders", pa.table({"amount": [1.5, -4.5]}))
        spec = table("orders", column("amount", "number", minimum=0), quality=[rule("SELECT max(nowhere) FROM orders")])
        done = command(tmp_path, host.server, spec, environment=host.environment)
        assert (done.returncode, done.stderr) == (1, "")
        assert "-4.5" in done.stdout
        assert "nowhere" in done.stdout

    def test_a_missing_driver_is_named(self, host, tmp_path):
        hidden = f"import sys; sys.modules[{self.driver!r}] = None"
        done = command(tmp_path, host.server, table("orders", column("id")), environment={}, before=hidden)
        assert done.returncode == 2
        assert f"meshgov[{self.extra}]" in done.stdout + done.stderr
