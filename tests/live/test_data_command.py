"""`meshgov test`, as a whole process."""

import json
import os
import pty
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from tests.data.helpers import column, document, table
from tests.support.servers import eventually

MARKUP = "<b>\x1b[2J&"
ORDERS = table(
    "orders",
    column("id", "string", primaryKey=True, maxLength=3),
    column("amount", "number", minimum=0),
    column("email", "string", format="email", classification="restricted"),
)
GOOD = "id,amount,email\nA1,1,kim@example.com\n"
BAD = f"{GOOD}{MARKUP},-4.5,sample-secret\n"


@pytest.fixture
def write(tmp_path):
    def write(data, spec=ORDERS, **terms):
        server = {"type": "local", "path": "orders.csv", "format": "csv"}
        (tmp_path / "shop.json").write_text(json.dumps(document(server, spec, **terms)))
        (tmp_path / "orders.csv").write_text(data)

    return write


def test_failures_come_first_with_their_lines_and_values(idle, write):
    write(BAD.replace("email\n", "email,extra\n"))
    lines = idle.cli("test", "shop.json", exits=1).stdout.splitlines()
    assert lines[:4] == [
        "failed   orders.id: 1 value has more than 3 characters (of 2) [maxLength]",
        f"           line 3: {MARKUP!r}",
        "failed   orders.amount: 1 value is below 0 (of 2) [minimum]",
        "           line 3: -4.5",
    ]
    assert lines[-1].startswith("The data breaks its contract. shop 1.0.0 on here: 3 failed, 2 warnings, ")
    assert "-4.5" not in idle.cli("test", "shop.json", "--no-samples", exits=1).stdout


def test_the_exit_code_tells_the_result(idle, write):
    write(BAD)
    assert "(where amount > 0)" in idle.cli("test", "shop.json", "--where", "amount > 0").stdout
    assert "(schema only)" in idle.cli("test", "shop.json", "--schema-only").stdout
    (idle.folder / "other.txt").write_text("id;amount\nA1;1\n")
    idle.cli("test", "shop.json", "--data", "other.txt")
    idle.cli("test", "shop.json", "--data", "other.txt", "--strict", exits=1)
    for options, said in (
        (("--data", "nowhere.csv"), "nowhere.csv"),
        (("--server", "her"), "Did you mean here?"),
        (("--where", "amout > 0"), "amout"),
        (("--memory", "lots"), "500MB"),
        (("--memory", "1MB"), "at least 128 MB"),
        (("--report", "out.pdf"), ".html"),
    ):
        done = idle.cli("test", "shop.json", *options, exits=2)
        assert said in done.stdout + done.stderr


def test_every_server_is_checked_and_named(idle, write):
    servers = [{"server": name, "type": "local", "path": f"{name}.csv", "format": "csv"} for name in ("orders", "gone")]
    write(GOOD)
    (idle.folder / "shop.json").write_text(json.dumps(document(None, ORDERS) | {"servers": servers}))
    run = json.loads(idle.cli("test", "shop.json", "--format", "json", exits=2).stdout)
    assert {(check["server"], check["result"]) for check in run["checks"]} == {("orders", "passed"), ("gone", "error")}
    idle.cli("test", "shop.json", "--server", "orders")


def test_one_run_gives_json_junit_and_a_page(idle, write, visit):
    write(BAD)
    printed = idle.cli("test", "shop.json", "--format", "json", "--report", "r.xml", "--report", "r.html", exits=1)
    run = json.loads(printed.stdout)
    wanted = {"type": "minimum", "model": "orders", "field": "amount", "failedNumber": 1, "totalNumber": 2}
    assert run["checks"][1].items() >= (wanted | {"samples": [{"line": 3, "value": "-4.5"}]}).items()
    suite = ElementTree.parse(idle.folder / "r.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("tests")) == ("3", str(len(run["checks"])))
    page = visit((idle.folder / "r.html").as_uri())
    assert "The data breaks its contract" in page.inner_text("h1")
    assert (repr(MARKUP) in page.inner_text("main"), page.locator("b, script, link, img").count()) == (True, 0)


def test_published_results_keep_their_words_and_lose_sensitive_values(embedded, write):
    write(BAD, team={"name": "checkout"})
    assert "no contract shop" in embedded.cli("test", "shop.json", "--publish", who="paula", exits=2).stderr
    embedded.cli("publish", "shop.json", who="paula")
    done = embedded.cli("test", "shop.json", "--publish", "--format", "json", who="paula", exits=1)
    printed = json.loads(done.stdout)
    stored = embedded.ok("paula", "GET", f"test-results/{printed['id']}")
    assert f"/runs/{stored['id']}" in done.stderr
    assert [(c["reason"], c["samples"][0]["value"]) for c in stored["checks"][1:3]] == [
        (printed["checks"][1]["reason"], "-4.5"),
        (printed["checks"][2]["reason"], "***"),
    ]


def test_a_long_run_shows_a_bar_and_can_be_stopped(idle, write, tmp_path):
    endless = "SELECT count(*) FROM orders a, orders b, orders c, orders d WHERE a.n * b.n + c.n = d.n - a.n"
    spec = table("orders", column("n", "integer"), quality=[{"type": "sql", "query": endless, "mustBe": 0}])
    write("\n".join(["n", *map(str, range(5000))]), spec)
    (scratch := tmp_path / "scratch").mkdir()
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [idle.command, "test", "shop.json"],
        cwd=tmp_path,
        env=idle.environment | {"TMPDIR": str(scratch), "TERM": "xterm"},
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    os.close(terminal)
    try:
        eventually(lambda: b"Checking keys and rules" in os.read(screen, 9999))
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), list(scratch.iterdir())) == (130, [])
    finally:
        process.kill()
        os.close(screen)
