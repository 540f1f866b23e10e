"""dbt itself, in an environment of its own, since it needs an older protobuf than protoc does."""

import json
import os
import random
import subprocess
import sys

import pytest

from contracts.formats.exporting import export
from contracts.formats.loading import load_value
from tests.engine import generate, test_exports
from tests.engine.helpers import HEAD, diff, read
from tests.support.servers import PASSWORD


@pytest.mark.install
def test_dbt_parses_and_builds_what_we_export_and_we_read_its_manifest(tmp_path, warehouse):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run(
        [tmp_path / "venv/bin/pip", "install", "--quiet", "dbt-core>=1.10.5,<1.12", "dbt-postgres"], check=True
    )
    tables = [
        table | {"name": f"{table['name'][:20]} {seed}", "relationships": []}
        for seed in range(12)
        for table in generate.contract(random.Random(seed))["schema"]
    ]
    plain = {
        "name": "t",
        "properties": [c for c in test_exports.RULED["schema"][0]["properties"] if '"' not in c["name"]],
    }
    text = export(load_value(HEAD | {"schema": [*tables, plain]}).usable().contract, "dbt").text
    ours, project = read(text, "schema.yml"), tmp_path / "project"
    (project / "models").mkdir(parents=True)
    (project / "models/schema.yml").write_text(text)
    for line in (line for line in text.splitlines() if line.startswith("  - name: ")):
        (project / f"models/{line.removeprefix('  - name: ')}.sql").write_text("select 1")
    row = """'A1' id, 1::smallint as class, 1.0 price,
        current_date as day, 'ab' note, array['a'] tags"""
    (project / "models/t.sql").write_text(f"select {row}")
    (project / "dbt_project.yml").write_text("{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}")
    target = {"type": "postgres", "host": "127.0.0.1", "port": warehouse.port, "user": "etl", "password": PASSWORD}
    profile = {"target": "t", "outputs": {"t": target | {"dbname": "shop", "schema": "sales"}}}
    (project / "profiles.yml").write_text(json.dumps({"shop": profile}))

    def dbt(*arguments):
        environment = os.environ | {"DO_NOT_TRACK": "1", "HOME": str(tmp_path)}
        done = subprocess.run(
            [tmp_path / "venv/bin/dbt", *arguments], cwd=project, env=environment, capture_output=True, text=True
        )
        assert (done.returncode, "WARNING" in done.stdout) == (0, False), done.stdout[-3000:]

    dbt("parse")
    theirs = read((project / "target/manifest.json").read_text(), "manifest.json", stem="shop")
    # A name that holds Jinja is rendered for the column, and not for its tests.
    differences = [finding for finding in diff(ours, theirs, "both").findings if "{ x }}" not in finding.message]
    assert [finding for finding in differences if finding.level != "safe"] == []
    dbt("build", "--select", "t")
    assert warehouse.run("SELECT class FROM sales.t") == [(1,)]
