"""`meshgov search` and `meshgov reconcile`."""

import time
from typing import Annotated, Any

import typer

from meshgov.cli import output
from meshgov.cli.client import Client
from meshgov.cli.output import Format, FormatOption, note, plain
from meshgov.core.errors import Unavailable


def search(words: Annotated[list[str], typer.Argument(metavar="WORDS...")], format: FormatOption = Format.text) -> None:
    """Find products and contracts by name, description, tag or column."""
    from contracts.spec.model import owner_of

    client = Client()
    found = [
        {"kind": kind, "id": document["id"], "name": _name(document), "team": owner_of(document)}
        for kind in ("dataproduct", "datacontract")
        for document in client.every(f"{kind}s", q=" ".join(words))
    ]
    if format is Format.json:
        output.show_json(found)
    else:
        output.table(
            (list(row.values()) for row in found), ("KIND", "ID", "NAME", "TEAM"), "Nothing matches all of these words."
        )


def _name(document: dict[str, Any]) -> str:
    info = document.get("info")
    return str(document.get("name") or (isinstance(info, dict) and info.get("title")) or document["id"])


def reconcile(
    connection: Annotated[str, typer.Argument(metavar="CONNECTION")],
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for the pass.")] = 300,
    format: FormatOption = Format.text,
) -> None:
    """Have the server reconcile a connection now, and wait. Exits 1 if an agreement is still not met."""
    client, route = Client(), ("connections", connection, "reconcile")
    ticket, started = client.call("POST", *route)["ticket"], time.monotonic()
    while (state := client.call("GET", *route))["answered"] < ticket:
        waited = time.monotonic() - started
        if waited > timeout:
            raise Unavailable("timed-out", f"No pass ended within {timeout:g} seconds. Is a worker running?")
        time.sleep(min(1, 0.05 + waited / 10))
    if format is Format.json:
        output.show_json(state)
    elif state["unmet"]:
        for agreement in state["unmet"]:
            print(plain(f"{agreement['id']}: {agreement['status']}. {agreement.get('diagnostics') or ''}"))
            print("".join(f"  {plain(statement)};\n" for statement in agreement.get("statements", [])), end="")
    elif not state["error"]:
        print(f"Every agreement on {connection} is met.")
    if state["error"]:
        note(f"Error: {plain(state['error'])}")
    raise typer.Exit(1 if state["unmet"] else 2 if state["error"] else 0)
