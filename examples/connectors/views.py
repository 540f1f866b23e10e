"""Serves Snowflake, BigQuery or Databricks from meshgov's event feed. Copy it, and make `run` call your platform.

Each principal gets one view of each table, with the columns that it may read, and a grant on that view alone.
As it is, it prints the statements, and neither reports nor keeps its place:

    MESHGOV_URL=... MESHGOV_API_KEY=... python views.py snowflake
"""

import hashlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

import httpx

Json = dict[str, Any]
# The schema or dataset that holds the views. Nobody else may write to it.
VIEWS = "agreed"
# Which team may offer what. meshgov checks that only where it has a connection, so here it is your job.
OWNERS = {"checkout": [("shop", "sales")]}

# The server's keys for the two upper parts of a table's name, and how to make, grant and drop a view.
PLATFORMS = {
    "snowflake": (
        ("database", "schema"),
        "CREATE OR REPLACE SECURE VIEW {view} COPY GRANTS AS SELECT {columns} FROM {table}",
        "GRANT SELECT ON VIEW {view} TO ROLE {principal}",
    ),
    "bigquery": (
        ("project", "dataset"),
        "CREATE OR REPLACE VIEW {view} AS SELECT {columns} FROM {table}",
        "GRANT `roles/bigquery.dataViewer` ON VIEW {view} TO {principal}",
    ),
    "databricks": (
        ("catalog", "schema"),
        "CREATE OR REPLACE VIEW {view} AS SELECT {columns} FROM {table}",
        "GRANT SELECT ON VIEW {view} TO {principal}",
    ),
}


def quoted(platform: str, *names: str, mark: str = "`") -> str:
    """Names come from contracts and requests, which anybody in a team can write."""
    if odd := [name for name in names if not re.fullmatch(r"[\w .:@-]+", name)]:
        raise ValueError(f"The name {odd[0]!r} holds a character that this connector does not take.")
    mark = '"' if platform == "snowflake" else mark
    return ".".join(f"{mark}{name}{mark}" for name in names)


def statements(platform: str, team: str, data: Json) -> Iterator[str]:
    """Sets the principal's views to `readable`, so it is the same for a grant and for a removal."""
    (top, middle), create, grant = PLATFORMS[platform]
    server, principal, tables = data["server"], data["principal"], defaultdict(list)
    for path, place in data["physical"].items():
        kept = [place["column"]] if path in data["readable"] else []
        tables[server[top], place["schema"] or server[middle], place["table"]] += kept
    for table, columns in tables.items():
        # Two ports may offer one table, and each agreement ends on its own.
        reader = hashlib.sha256(repr((principal, data["dataProductId"], data["outputPortId"], table)).encode())
        view = quoted(platform, table[0], VIEWS, f"{table[2]}_{reader.hexdigest()[:10]}")
        if not columns:
            yield f"DROP VIEW IF EXISTS {view}"
        elif table[:2] not in OWNERS.get(team, ()):
            raise ValueError(f"{'.'.join(table[:2])} does not belong to {team}.")
        else:
            names = ", ".join(quoted(platform, column) for column in dict.fromkeys(columns))
            yield create.format(view=view, columns=names, table=quoted(platform, *table))
            who = quoted(platform, principal, mark='"' if platform == "bigquery" else "`")
            yield grant.format(view=view, principal=who)


def follow(api: httpx.Client, platform: str, run: Callable[[str], object], *, is_dry: bool = False) -> None:
    """Applies what has happened since the last call. An error of the platform's stops it, to go on there next time."""
    bookmark = f"connectors/{platform}-views"
    stored = api.get(bookmark)
    last = "" if stored.status_code == 404 else stored.raise_for_status().json()["state"]["lastEventId"]
    while events := api.get("events", params={"lastEventId": last}).raise_for_status().json():
        for event in events:
            step = {"AccessActivatedEvent": "provisioning", "AccessDeactivatedEvent": "deprovisioning"}.get(
                event["type"].rpartition(".")[2]
            )
            data = event["data"]
            if step and data["principal"] and (data["server"] or {}).get("type") == platform:
                outcome, report = apply(platform, data, run)
                if not is_dry:
                    # A 409 means that the agreement has changed again since, and that event is still to come.
                    path = f"access/{quote(event['subject'], safe='')}/provisioning/{step}-{outcome}"
                    api.post(path, json=report | {"platform": platform, "executor": "views.py"})
                    api.put(bookmark, json={"state": {"lastEventId": event["id"]}}).raise_for_status()
            last = event["id"]
        if not is_dry:
            api.put(bookmark, json={"state": {"lastEventId": last}}).raise_for_status()


def apply(platform: str, data: Json, run: Callable[[str], object]) -> tuple[str, Json]:
    try:
        planned = list(statements(platform, data["teamId"], data))
    except (ValueError, KeyError) as error:
        return "failed", {"diagnostics": str(error)}
    for statement in planned:
        run(statement)
    views = re.findall(r"VIEW (\S.*?) (?:COPY GRANTS )?AS SELECT", "\n".join(planned))
    return "succeeded", {"note": f"Read it through {', '.join(views)}."} if views else {}


if __name__ == "__main__":
    key = {"x-api-key": os.environ["MESHGOV_API_KEY"]}
    with httpx.Client(base_url=f"{os.environ['MESHGOV_URL']}/api/", headers=key) as client:
        follow(client, sys.argv[1], lambda statement: print(f"{statement};"), is_dry=True)
