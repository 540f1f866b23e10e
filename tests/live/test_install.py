"""The package as users get it: in an environment of its own, away from the checkout."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.stack import Stack

ROOT = Path(__file__).parents[2]


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_demo(tmp_path, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs, package = tmp_path / "venv" / "bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([programs / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("meshgov-*.whl")
    subprocess.run(
        [programs / "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", package], check=True
    )

    with contextlib.closing(Stack(tmp_path, command=str(programs / "meshgov"))) as stack:
        http = stack.start("demo").http
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', http.get("/demo").text)[1]
        catalog = http.post(
            "/demo", data={"csrfmiddlewaretoken": token, "email": "carl@example.com"}, follow_redirects=True
        )
        assert "Customer Profiles" in catalog.text
        files = re.findall(r'"(/static/[^"]+)"', catalog.text + http.get("/api/docs").text)
        assert len(files) > 4
        assert {http.get(file).status_code for file in files} == {200}
