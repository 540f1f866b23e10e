"""Moving in and moving out, with the real commands."""

import contextlib
import hashlib
import json
import os
import pty
import socket
import subprocess

from tests.support.api import email
from tests.support.mail import MailServer
from tests.support.servers import PASSWORD, eventually
from tests.support.stack import Stack

BY_HAND = "GRANT USAGE ON SCHEMA hr TO PUBLIC; GRANT SELECT ON hr.salaries TO marketing_ro, carl"


def contents(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}


def test_adopt_publish_review_and_revoke(embedded, warehouse, tmp_path):
    mesh = embedded
    warehouse.run(BY_HAND)
    mesh.connect(owners={"checkout": ["sales"], "finance": ["hr"]})
    adopt = ("adopt", warehouse.url, "plan", "--team", "finance", "--schema", "hr")
    assert "2 inherited agreements" in mesh.cli(*adopt).stdout
    mesh.cli("publish", "plan", who="admin")
    assert mesh.ok("fiona", "GET", "teams/finance")["members"]
    mesh.team("reader-carl", carl="Owner")
    mesh.cli("reconcile", "shop", who="fiona")
    files, events = contents(tmp_path / "plan"), mesh.feed()
    assert "Wrote 0 files" in mesh.cli(*adopt).stdout
    assert "nothing new" in mesh.cli(*adopt, who="admin").stdout
    mesh.cli("publish", "plan", who="admin")
    assert (contents(tmp_path / "plan"), mesh.feed(), PASSWORD in str(files)) == (files, events, False)

    assert "shop.hr.carl" in mesh.cli("review", "list", who="fiona").stdout
    assert "not-allowed" in mesh.cli("review", "remove", "shop.hr.carl", who="paula", exits=1).stderr
    mesh.cli("review", "remove", "shop.hr.carl", who="fiona")
    mesh.cli("review", "keep", "--product", "shop.hr", who="fiona")
    mesh.cli("reconcile", "shop", who="fiona", exits=1)
    assert "carl" in mesh.cli("report", "drift", "--format", "csv", who="fiona").stdout
    warehouse.run(mesh.cli("review", "revokes", "shop", who="fiona").stdout)
    mesh.cli("reconcile", "shop", who="fiona")
    assert [warehouse.readable(user, ("hr", "salaries")) for user in ("marketing_ro", "carl")] == [["amount"], []]


def test_slips_in_editing_the_adopted_files_are_not_passed_over(embedded, warehouse, tmp_path):
    warehouse.run("GRANT USAGE ON SCHEMA sales TO carl; GRANT SELECT ON sales.orders TO carl")
    embedded.cli("adopt", warehouse.url, "plan", "--team", "checkout", "--schema", "sales")
    team, copy = (tmp_path / "plan" / "teams" / name for name in ("reader-carl.yaml", "sales.yaml"))
    copy.write_text(team.read_text().replace("name: carl", "name: Sales"))
    assert "both have the id reader-carl" in embedded.cli("publish", "plan", who="admin", exits=2).stderr
    copy.unlink()
    (agreement,) = (tmp_path / "plan" / "agreements").iterdir()
    agreement.write_text(agreement.read_text().replace("consumer:", "consumers:"))
    assert "consumer is required" in embedded.cli("publish", "plan", who="admin", exits=2).stderr


def test_publishing_shows_a_bar_on_a_terminal(embedded, warehouse, tmp_path):
    embedded.cli("adopt", warehouse.url, "plan", "--team", "checkout", "--schema", "sales")
    screen, terminal = pty.openpty()
    environment = embedded.environment | {"MESHGOV_API_KEY": embedded.keys["admin"], "TERM": "xterm"}
    command = [embedded.command, "publish", tmp_path / "plan", "--format", "json"]
    assert len(json.loads(subprocess.check_output(command, env=environment, stderr=terminal))["results"]) == 3
    assert b"Publishing" in os.read(screen, 10_000)


def test_an_export_fills_another_server(embedded, warehouse, tmp_path):
    mesh = embedded
    mesh.ok(
        "paula",
        "PUT",
        "teams/checkout",
        mesh.ok("paula", "GET", "teams/checkout") | {"notifications": {"slack": "http://127.0.0.1:1/t0ken"}},
    )
    mesh.ok("paula", "PUT", "dataproducts/orders", mesh.product(automatic=True))
    mesh.ask("A:1", price={"amount": 0.1, "currency": "EUR", "per": "day"})
    mesh.approved("leaving", "margin")
    mesh.do("carl", "cancel", "leaving")
    mesh.ask("a:1", "email")
    mesh.ok("carl", "PUT", "access/own", mesh.body(principal="carl") | {"consumer": {"userId": email("carl")}})
    mesh.publish("1.1.0", name="Sales")
    mesh.ok("paula", "PUT", "datacontracts/orders", mesh.contract("1.1.1", without=["Note"]), emergency="Leak")
    mesh.publish("1.2.0", without=["Note"], name="Orders 2")
    mesh.publish("2.0.0", status="draft")
    mesh.cli("reconcile", "shop", who="paula")
    mesh.cli("admin", "export", "out")
    assert "not empty" in mesh.cli("admin", "export", "out", exits=2).stderr
    files = contents(tmp_path / "out")
    assert [secret for secret in (PASSWORD, "t0ken", mesh.keys["admin"]) if secret in str(files)] == []
    lines = files["log.jsonl"].splitlines()
    assert [json.loads(line)["previous"] for line in lines[1:]] == [
        hashlib.sha256(x.encode()).hexdigest() for x in lines[:-1]
    ]
    assert 'GRANT SELECT ("margin") ON "sales"."orders" TO "marketing_ro";' in files["grants/shop.sql"]
    events = mesh.feed()
    mesh.cli("publish", "out", who="admin")
    assert (len(events), mesh.feed()) == (len(lines), events)

    (tmp_path / "new").mkdir()
    with contextlib.closing(Stack(tmp_path / "new")) as new:
        new.start().keys["admin"] = new.cli("admin", "key", "--user", email("new"), "--role", "admin").stdout.strip()
        new.cli("publish", tmp_path / "out", who="admin")
        assert new.ok("admin", "GET", "datacontracts") == mesh.ok("admin", "GET", "datacontracts")
        assert new.ok("admin", "GET", f"people/{email('olga')}")["roles"] == ["compliance"]
        here, there = (
            {a["id"]: (a["consumer"], a["terms"], a["info"]["active"]) for a in one.ok("admin", "GET", "access")}
            for one in (mesh, new)
        )
        assert (here, new.ok("admin", "GET", "access/leaving")["endsAt"] is None) == (there, False)
        assert new.ok("admin", "GET", "connections/shop")["mode"] == "observe"


def test_a_mail_server_that_hangs_delays_no_grant_and_the_mail_comes_after_a_restart(tmp_path, warehouse):
    with contextlib.closing(Stack(tmp_path, production=True)) as mesh, contextlib.closing(MailServer()) as mail:
        mesh.environment |= {"MESHGOV_SMTP_URL": f"smtp://127.0.0.1:{mail.port}", "MESHGOV_MAIL_FROM": "m@example.com"}
        with socket.create_server(("127.0.0.1", mail.port)) as silent:
            mesh.start().add_people()
            mesh.found(warehouse)
            mesh.ask()
            silent.settimeout(30)
            with silent.accept()[0]:
                mesh.do("paula", "approve")
                mesh.wait_for("provisioned")
                mesh.kill("worker")
        mail.start()
        mesh.spawn("worker", "--beat")
        eventually(lambda: len(mail.mails) == 3, 60)
        assert f"{mesh.url}/agreements/a1" in mail.mails[0][1].get_content()
        assert [who for who, _ in mail.take()] == ["carl", "paula", "tomas"]
