"""The commands on files, and the gate in CI, as whole processes."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from contracts.spec.reading import to_yaml
from tests.engine.helpers import of_columns
from tests.engine.test_lint import BASE

ROOT = Path(__file__).parents[2]


def version(number, *columns, **head):
    return to_yaml(of_columns(*({"name": name, "logicalType": "string"} for name in columns), version=number, **head))


class Repository:
    def __init__(self, stack):
        self.folder, self.cli = stack.folder, stack.cli
        self.git("init", "-q")

    def git(self, *arguments):
        identity = ("-c", "user.name=Sample", "-c", "user.email=sample@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "A version")

    def gate(self, *arguments, exits=0):
        return self.cli("gate", *arguments, "--base", "HEAD", exits=exits).stdout


@pytest.fixture
def repository(idle):
    made = Repository(idle)
    made.write("contracts/a, b.yaml", version("1.0.0", "a", "100%"))
    made.write("contracts/team.yaml", "members: []")
    made.commit()
    return made


def test_lint_import_export_and_diff(idle):
    for name, text in {"good": BASE, "odd": BASE.replace("required: true", "nullable: no"), "bad": "a: [\n"}.items():
        (idle.folder / f"{name}.yaml").write_text(text)
    assert idle.cli("lint", "good.yaml", "odd.yaml").stdout.startswith("odd.yaml:11: warning: nullable")
    idle.cli("lint", "odd.yaml", "--strict", exits=1)
    both = idle.cli("lint", "bad.yaml", "gone.yaml", "--format", "json", exits=2)
    assert (json.loads(both.stdout)["findings"][0]["rule"], "Cannot read gone.yaml" in both.stderr) == (
        "unreadable",
        True,
    )
    assert "nullable" in idle.cli("import", "odd.yaml", "-o", "new.yaml").stderr
    assert "File exists" in idle.cli("import", "odd.yaml", "-o", "new.yaml", exits=2).stderr
    assert idle.cli("diff", "good.yaml", "new.yaml").stdout == "No change.\n"
    assert (
        "Did you mean orders.amount?"
        in idle.cli("diff", "good.yaml", "new.yaml", "--columns", "orders.amuont", exits=2).stderr
    )
    assert "Left out: terms" in idle.cli("export", "good.yaml", "--to", "avro", "-o", "orders.avsc").stderr
    assert "# Migration guide" in idle.cli("diff", "good.yaml", "orders.avsc", "--format", "markdown", exits=1).stdout
    assert "bad.yaml: Line 1" in idle.cli("import", "bad.yaml", exits=2).stderr
    idle.cli("init", "--team", "checkout", "-o", "first.yaml")
    idle.cli("lint", "first.yaml", "--strict")


@pytest.mark.parametrize("command", ["lint", "diff", "import", "export", "gate"])
def test_commands_on_files_load_no_django(repository, command):
    file = "contracts/a, b.yaml"
    arguments = {"diff": [file], "export": ["--to", "sql"], "gate": ["--base", "HEAD"]}.get(command, [])
    run = [sys.executable, "-X", "importtime", "-m", "meshgov", command, file, *arguments]
    done = subprocess.run(run, cwd=repository.folder, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ("yaml" in loaded, loaded & {"django", "pydantic", "sqlglot", "httpx"}) == (True, set())


def test_the_gate_reports_in_every_format(repository):
    repository.write("contracts/a, b.yaml", version("1.1.0", "a"))
    repository.write("contracts/new.yaml", version("1.0.0", "a", id="new"))
    assert "raise the version from 1.0.0 to 2.0.0" in repository.gate("contracts", exits=1)
    answer = json.loads(repository.gate("contracts", "--format", "json", exits=1))
    assert [answer["verdict"], *(result["verdict"] for result in answer["results"])] == ["blocked", "blocked", "pass"]
    annotations = repository.gate("contracts", "--format", "github", exits=1).splitlines()
    assert annotations[0].startswith(
        "::error file=contracts/a%2C b.yaml,line=7,title=column-removed::t.100%25 was removed"
    )
    suite = ElementTree.fromstring(repository.gate("contracts", "--format", "junit", exits=1))
    assert (suite.get("tests"), len(suite.findall(".//failure"))) == ("2", 1)
    assert "## contracts/a, b.yaml is blocked" in repository.gate("contracts", "--format", "markdown", exits=1)


def test_a_deleted_contract_is_blocked_and_a_moved_one_followed(repository):
    (repository.folder / "contracts/a, b.yaml").unlink()
    assert "was deleted" in repository.gate("contracts", exits=1)
    repository.write("contracts/sub/moved.yaml", version("2.0.0", "a"))
    assert "moved.yaml may ship. 1 breaking change" in repository.gate(".")
    repository.write("contracts/sub/moved.yaml", version("banana", "a"))
    repository.gate("contracts", exits=2)
    repository.gate("never.yaml", exits=2)
    assert "knows no commit" in repository.cli("gate", "contracts", "--base", "--output=x", exits=2).stderr


def test_a_folder_holds_every_format_and_a_broken_base_is_passed_over(repository):
    repository.write("contracts/e.json", '{"title": "e", "properties": {"a": {}, "b": {}}}')
    repository.write("contracts/s.sql", "CREATE TABLE s (a int)")
    repository.write("contracts/Chart.yaml", "{apiVersion: v2, name: chart}")
    repository.write("contracts/a, b.yaml", "kind: DataContract\nbroken: [")
    repository.commit()
    repository.write("contracts/e.json", '{"title": "e", "properties": {"a": {}}}')
    repository.git("mv", "contracts/s.sql", "contracts/s2.sql")
    repository.write("contracts/a, b.yaml", version("2.0.0", "a"))
    results = json.loads(repository.gate("contracts", "--format", "json", exits=1))["results"]
    assert [(Path(r["file"]).name, r["verdict"], r["bump"]) for r in results] == [
        ("a, b.yaml", "pass", "major"),
        ("e.json", "blocked", "major"),
        ("s2.sql", "pass", "none"),
    ]


def test_imports_are_read_from_the_commit_too(repository):
    repository.write("proto/order.proto", 'syntax = "proto3"; import "money.proto"; message Order { Money sum = 1; }')
    repository.write("proto/money.proto", 'syntax = "proto3"; message Money { int64 cents = 1; }')
    repository.commit()
    repository.write("proto/money.proto", 'syntax = "proto3"; message Money { int64 cents = 1; string code = 2; }')
    repository.gate("proto")
    repository.write("proto/money.proto", 'syntax = "proto3"; message Money { int32 cents = 1; }')
    assert "Order.sum.cents" in repository.gate("proto/order.proto", exits=1)


def run_script(script, repository, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(
        command, cwd=repository.folder, env={"PATH": path} | variables, capture_output=True, text=True
    )


def test_the_actions_script_annotates_summarises_and_fails(repository, tmp_path_factory):
    steps = {step.get("id"): step for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]}
    runner = tmp_path_factory.mktemp("runner")
    variables = {
        "FILES": "contracts/a, b.yaml\n",
        "BASE": "HEAD",
        "MESHGOV_URL": "",
        "DIALECT": "",
        "MESHGOV": "meshgov",
    }
    variables |= {
        "RUNNER_TEMP": str(runner),
        "GITHUB_OUTPUT": str(runner / "out"),
        "GITHUB_STEP_SUMMARY": str(runner / "summary"),
    }
    repository.write("contracts/a, b.yaml", version("1.1.0", "a"))
    assert "::error file=" in run_script(steps["gate"]["run"], repository, **variables).stdout
    assert ("verdict=blocked" in (runner / "out").read_text(), "is blocked" in (runner / "summary").read_text()) == (
        True,
        True,
    )
    assert [run_script(steps["finish"]["run"], repository, VERDICT=v).returncode for v in ("pass", "blocked")] == [0, 1]


def test_the_gitlab_job_and_the_hooks_run(repository):
    job = yaml.safe_load((ROOT / "examples/ci/gitlab-ci.yml").read_text())["meshgov-gate"]
    hooks = {
        hook["id"]: " ".join([hook["entry"], *hook.get("args", ())])
        for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    }
    scripts = ["\n".join(job["script"]), hooks["meshgov-lint"], hooks["meshgov-gate"]]
    for number, codes in (("2.0.0", [0, 0, 0]), ("1.1.0", [1, 0, 1])):
        repository.write("contracts/a, b.yaml", version(number, "a"))
        assert [run_script(s, repository, CI_MERGE_REQUEST_DIFF_BASE_SHA="HEAD").returncode for s in scripts] == codes
    assert ElementTree.parse(repository.folder / job["artifacts"]["reports"]["junit"]).find(".//failure") is not None


def test_a_breaking_change_from_the_command_line(embedded):
    embedded.approved(columns="amount Note")
    (embedded.folder / "orders.yaml").write_text(to_yaml(embedded.contract("2.0.0", without=["amount"])))
    assert "Marketing (a1) relies on orders.amount" in embedded.cli("gate", "orders.yaml", who="max", exits=1).stdout
    assert "breaks-consumers" in embedded.cli("publish", "orders.yaml", who="max", exits=1).stderr
    opened = json.loads(
        embedded.cli("proposal", "open", "orders.yaml", "--reason", "It moves", "--format", "json", who="max").stdout
    )
    assert opened["id"] in embedded.cli("proposal", "list", "--state", "open", who="mia").stdout
    assert (
        "Too soon"
        in embedded.cli("proposal", "object", opened["id"], "--access", "a1", "--reason", "Too soon", who="mia").stdout
    )
    assert (
        "**By when:** It may ship on"
        in embedded.cli("gate", "orders.yaml", "--format", "markdown", who="max", exits=1).stdout
    )
    embedded.cli("proposal", "accept", opened["id"], "--access", "a1", who="mia")
    embedded.cli("gate", "orders.yaml", who="max")
    embedded.cli("proposal", "withdraw", opened["id"], who="max")
    embedded.cli("publish", "orders.yaml", "--emergency", "It leaks", who="max", exits=2)
    embedded.cli("publish", "orders.yaml", "--emergency", "It leaks", who="paula")

    (embedded.folder / "stock.sql").write_text("CREATE TABLE stock (sku text)")
    assert "names no id" in embedded.cli("publish", "stock.sql", who="max", exits=2).stderr
    note = "-- meshgov-contract: {id: stock, version: 1.0.0, team: {name: checkout}}\n"
    (embedded.folder / "stock.sql").write_text(note + "CREATE TABLE stock (sku text)")
    embedded.cli("publish", "stock.sql", who="max")
    assert embedded.ok("mia", "GET", "datacontracts/stock")["schema"][0]["name"] == "stock"
