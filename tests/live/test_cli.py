import contextlib
import json
import shutil
import socket
import sqlite3
from pathlib import Path

import pytest

from tests.support.api import email

EXAMPLES = Path(__file__).parents[2] / "examples" / "mesh"


def test_an_agreement_from_the_command_line(embedded, warehouse):
    def access(who, *arguments, exits=0):
        return embedded.cli("access", *arguments, who=who, exits=exits)

    assert "orders" in embedded.cli("search", "margin", who="mia").stdout
    ask = ("request", "orders", "main", "--id", "a1", "--purpose", "Reports", "--principal", "marketing_ro")
    assert "Did you mean orders.amount?" in access("mia", *ask, "--columns", "amount", exits=2).stderr
    assert email("tomas") in access("mia", *ask, "--columns", "orders.amount,orders.margin").stdout
    assert "not in force" in access("mia", "check", "a1", exits=1).stdout
    assert (
        "500 EUR month"
        in access("paula", "counter", "a1", "--columns", "orders.amount", "--price", "500 EUR per month").stdout
    )
    assert "stale-revision" in access("mia", "accept", "a1", exits=1).stderr
    assert (
        json.loads(access("mia", "accept", "a1", "--revision", "2", "--format", "json").stdout)["state"] == "approved"
    )
    embedded.cli("reconcile", "shop", who="max")
    assert warehouse.readable() == ["amount"]
    access("mia", "check", "a1", "--version", "1")
    access("mia", "check", "a1", "--version", "2", exits=1)
    assert "provisioned" in access("mia", "list", "--state", "approved").stdout
    assert "AccessCountered" in access("mia", "history", "a1").stdout
    assert "2999-01-01" in access("olga", "reassess", "a1", "--next", "2999-01-01").stdout

    warehouse.run("ALTER TABLE sales.orders DROP amount")
    assert "has no column amount" in embedded.cli("reconcile", "shop", who="max", exits=1).stdout
    embedded.cli("reconcile", "shop", who="mia", exits=2)
    embedded.kill()
    assert "Cannot reach" in access("mia", "check", "a1", exits=2).stderr


def test_amending_and_ending_from_the_command_line(embedded):
    def access(who, *arguments):
        return json.loads(embedded.cli("access", *arguments, "--format", "json", who=who).stdout)

    embedded.approved()
    wider = access("mia", "amend", "a1", "--whole-port")
    assert (wider["replaces"], wider["terms"]["columns"]) == ("a1", None)
    assert access("mia", "withdraw", wider["id"])["state"] == "withdrawn"
    assert access("carl", "cancel", "a1")["state"] == "terminating"
    assert access("paula", "revoke", "a1", "--reason", "Project ended")["state"] == "terminated"


def test_publishing_the_example_folder_twice_changes_nothing(idle):
    idle.keys["admin"] = idle.keys["robot"] = idle.cli(
        "admin", "key", "--user", email("admin"), "--role", "admin"
    ).stdout.strip()
    idle.start()
    folder = shutil.copytree(EXAMPLES, idle.folder / "mesh")
    contract = folder / "orders.odcs.yaml"
    text = contract.read_text()

    contract.write_text(text + "\n\tbroken")
    assert "orders.odcs.yaml: Line" in idle.cli("publish", folder, who="admin", exits=2).stderr
    assert idle.ok("admin", "GET", "teams") == []

    contract.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    idle.cli("publish", folder, who="admin")
    events = idle.feed()
    assert idle.ok("admin", "GET", "access")[0]["state"] == "requested"
    contract.write_text(text)
    results = json.loads(idle.cli("publish", folder, "--format", "json", who="admin").stdout)["results"]
    assert [result["collection"] for result in results] == ["teams", "teams", "datacontracts", "dataproducts", "access"]
    assert idle.feed() == events

    (folder / "next.yaml").write_text(text.replace("version: 1.0.0", "version: 1.1.0"))
    for _ in range(2):
        idle.cli("publish", folder, who="admin")
    assert "1.1.0 has replaced it" in idle.cli("publish", contract, who="admin", exits=1).stderr
    contract.write_text(text.replace("name: Orders", "name: Sales"))
    assert "never changes" in idle.cli("publish", contract, who="admin", exits=1).stderr


def test_keys_and_checkpoints(idle):
    assert "no store" in idle.cli("admin", "verify", exits=2).stderr
    idle.cli("admin", "key", "--user", email("mia"), "--label", "laptop")
    (key,) = json.loads(idle.cli("admin", "key", "--list", "--format", "json").stdout)
    store = idle.folder / "home" / "meshgov.sqlite3"
    with (
        contextlib.closing(sqlite3.connect(store)) as live,
        contextlib.closing(sqlite3.connect(idle.folder / "old")) as old,
    ):
        live.backup(old)
    idle.cli("admin", "key", "--revoke", key["id"])
    (idle.folder / "checkpoint.json").write_text(idle.cli("admin", "checkpoint").stdout)
    idle.cli("admin", "rebuild")
    idle.cli("admin", "verify", "--checkpoint", "checkpoint.json")

    store.write_bytes(store.read_bytes().replace(b'"name":"KeyIssued"', b'"name":"Key\xffssued"'))
    assert "position 2" in idle.cli("admin", "verify", exits=1).stdout

    shutil.copy(idle.folder / "old", store)
    idle.cli("admin", "verify")
    assert (
        "position 3: the log was cut short"
        in idle.cli("admin", "verify", "--checkpoint", "checkpoint.json", exits=1).stdout
    )


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["serve"], {"MESHGOV_RECONCILE_SECONDS": "soon"}, "MESHGOV_RECONCILE_SECONDS must be a number"),
        (["serve"], {"MESHGOV_DATABASE_URL": "mysql://a:hunter2@db/x"}, "must look like postgresql://"),
        (["serve"], {"MESHGOV_BROKER_URL": "redis://127.0.0.1:1"}, "MESHGOV_SECRET_KEY must be set"),
        (["worker"], {}, "Set MESHGOV_BROKER_URL"),
        (["search", "orders"], {}, "Set MESHGOV_API_KEY"),
        (["publish", "missing.yaml"], {}, "Cannot read missing.yaml"),
        (["admin", "key"], {}, "Give one of"),
        (["admin", "key", "--user", "nobody"], {}, "not an e-mail address"),
    ],
)
def test_a_mistake_is_named(idle, arguments, settings, words):
    done = idle.cli(*arguments, exits=2, **settings)
    assert words in done.stderr
    assert "hunter2" not in done.stderr


def test_a_port_in_use_is_named(idle):
    with socket.create_server(("127.0.0.1", idle.port)):
        assert "Choose another with --port" in idle.cli("serve", "--port", idle.port, exits=2).stderr
