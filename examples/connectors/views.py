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
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

Json = dict[str, Any]
# The schema or dataset that holds the views. Nobody else may write to it.
VIEWS = "agreed"
# Which team may offer what. meshgov checks that only where it has a connection, so here it is your job.
OWNERS = {"checkout": [("shop", "sales")]}
STEPS = {"AccessActivatedEvent": "provisioning", "AccessDeactivatedEvent": "deprovisioning"}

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


def wanted_views(platform: str, data: Json) -> dict[str, list[str]]:
    """The views that show `readable`, each with the statements that make it. A grant and a removal are the same."""
    (top, middle), create, grant = PLATFORMS[platform]
    server, principal, tables = data["server"], data["principal"], defaultdict(list)
    for place in (data["physical"][path] for path in data["readable"]):
        tables[server[top], place["schema"] or server[middle], place["table"]].append(place["column"])
    views = {}
    for table, columns in tables.items():
        if table[:2] not in OWNERS.get(data["teamId"], ()):
            raise ValueError(f"{'.'.join(table[:2])} does not belong to {data['teamId']}.")
        # Two ports may offer one table, and each agreement ends on its own.
        reader = hashlib.sha256(repr((principal, data["dataProductId"], data["outputPortId"], table)).encode())
        view = quoted(platform, table[0], VIEWS, f"{table[2]}_{reader.hexdigest()[:10]}")
        names = ", ".join(quoted(platform, column) for column in dict.fromkeys(columns))
        who = quoted(platform, principal, mark='"' if platform == "bigquery" else "`")
        views[view] = [
            create.format(view=view, columns=names, table=quoted(platform, *table)),
            grant.format(view=view, principal=who),
        ]
    return views


def complaint(run: Callable[[str], object], statements: list[str]) -> str:
    try:
        for statement in statements:
            run(statement)
    # Each platform's driver has errors of its own.
    except Exception as error:
        return f"{statement} failed: {error}"
    return ""


@dataclass
class Connector:
    api: httpx.Client
    platform: str
    run: Callable[[str], object]
    is_dry: bool
    last: str = ""
    # For each reader, its views. An event does not name a table that has left the contract.
    made: dict[str, list[str]] = field(default_factory=dict)
    # For each reader, the newest event of each agreement that the platform has not yet carried out.
    waiting: dict[str, list[Json]] = field(default_factory=dict)

    def load(self) -> None:
        stored = self.api.get(f"connectors/{self.platform}-views")
        if stored.status_code != 404:
            state = stored.raise_for_status().json()["state"]
            self.last, self.made, self.waiting = state["lastEventId"], state["made"], state["waiting"]

    def save(self) -> None:
        if not self.is_dry:
            state = {"lastEventId": self.last, "made": self.made, "waiting": self.waiting}
            self.api.put(f"connectors/{self.platform}-views", json={"state": state}).raise_for_status()

    def take(self, event: Json) -> None:
        data, self.last = event["data"], event["id"]
        if step_of(event) and data["principal"] and (data["server"] or {}).get("type") == self.platform:
            database = data["server"].get(PLATFORMS[self.platform][0][0])
            reader = repr((data["principal"], data["dataProductId"], data["outputPortId"], database))
            others = [other for other in self.waiting.get(reader, ()) if other["subject"] != event["subject"]]
            self.waiting[reader] = [*others, event]
            self.settle(reader)

    def settle(self, reader: str) -> None:
        events = self.waiting.pop(reader)
        try:
            views = wanted_views(self.platform, events[-1]["data"])
        except (ValueError, KeyError) as error:
            why = f"The contract's server has no {error}." if isinstance(error, KeyError) else str(error)
            self.report(events, "failed", {"diagnostics": why})
        else:
            if errors := self.apply(reader, views):
                self.waiting[reader] = events
                self.report(events, "failed", {"diagnostics": " ".join(errors)[:5000]})
            else:
                self.report(events, "succeeded", {"note": f"Read it through {', '.join(views)}."} if views else {})
        self.save()

    def apply(self, reader: str, views: dict[str, list[str]]) -> list[str]:
        drops = {view: [f"DROP VIEW IF EXISTS {view}"] for view in self.made.pop(reader, ()) if view not in views}
        errors = {view: error for view, steps in (drops | views).items() if (error := complaint(self.run, steps))}
        if left := sorted({*views, *errors}):
            self.made[reader] = left
        return list(errors.values())

    def report(self, events: list[Json], outcome: str, said: Json) -> None:
        for event in () if self.is_dry else events:
            path = f"access/{quote(event['subject'], safe='')}/provisioning/{step_of(event)}-{outcome}"
            answer = self.api.post(path, json=said | {"platform": self.platform, "executor": "views.py"})
            # A 409 means that the agreement has changed again since, and that event is still to come.
            if answer.is_server_error:
                answer.raise_for_status()


def step_of(event: Json) -> str | None:
    return STEPS.get(event["type"].rpartition(".")[2])


def follow(api: httpx.Client, platform: str, run: Callable[[str], object], *, is_dry: bool = False) -> None:
    """Applies what has happened since the last call.

    What the platform refuses is reported, and tried again by every call. It holds up no other principal's removal.
    """
    connector = Connector(api, platform, run, is_dry)
    connector.load()
    refused = list(connector.waiting)
    while events := api.get("events", params={"lastEventId": connector.last}).raise_for_status().json():
        for event in events:
            connector.take(event)
        connector.save()
    # Last, so that nothing is granted which has been revoked meanwhile.
    for reader in refused:
        if reader in connector.waiting:
            connector.settle(reader)


if __name__ == "__main__":
    key = {"x-api-key": os.environ["MESHGOV_API_KEY"]}
    with httpx.Client(base_url=f"{os.environ['MESHGOV_URL']}/api/", headers=key) as client:
        follow(client, sys.argv[1], lambda statement: print(f"{statement};"), is_dry=True)
