"""Scans on request: from the portal, or from a job that has just loaded data."""

import threading
import time
from uuid import uuid4

from django.db import transaction

from compliance.monitors import targets
from compliance.monitors.models import Ticket
from contracts import queries as registry
from contracts.models import Contract
from contracts.runs.models import Run
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.connections import queries as connections
from meshgov.core.errors import Conflict, Invalid, Refused
from meshgov.core.teams.models import team_name
from meshgov.core.words import listed
from meshgov.core.work import schedule

WAIT_SECONDS = 50
# Each caller who waits holds one of the web server's threads.
_waiting = threading.BoundedSemaphore(4)


def may_ask(actor: Actor, contract: Contract) -> bool:
    return actor.writes_for(contract.team_id) or actor.is_compliance


@transaction.atomic
def ask(actor: Actor, contract_id: str, server: str) -> str:
    """Returns the id that the run will have. Requests that have not begun share one scan."""
    contract = registry.contract(contract_id)
    if not may_ask(actor, contract):
        detail = f"A scan costs query time, so only {team_name(contract.team_id)} and compliance may ask for one."
        raise Refused("not-a-member", detail)
    _require_watched(contract, server)
    ticket = Ticket.objects.select_for_update().filter(contract_id=contract.id, server=server, has_begun=False).first()
    ticket = ticket or Ticket.objects.create(
        id=uuid4().hex, contract_id=contract.id, server=server, asked_at=clock.now()
    )
    schedule.now("monitor-ticket", ticket.id)
    return ticket.id


def _require_watched(contract: Contract, name: str) -> None:
    if not contract.is_offered:
        raise Conflict("not-monitored", f"{contract} is {contract.state}, so it has no live data to check.")
    servers = contract.version.spec.servers
    if name and name not in (known := [server.server for server in servers]):
        detail = f"{contract} has no server {name}." + f" It has {listed(known)}." * bool(known)
        raise Invalid("unknown-server", detail, field="server")
    asked = [server for server in servers if name in ("", server.server)]
    obstacles = [targets.obstacle(contract, server, connections.covering(server.address)) for server in asked]
    if all(obstacles):
        why = f"{asked[0].server}: {obstacles[0]}" if asked else "It names no server."
        advice = "Run `meshgov test --publish` where the data can be read."
        raise Conflict("not-monitored", f"meshgov cannot check {contract}. {why} {advice}")


def answer(run_id: str, seconds: float) -> Run | None:
    """None if the run has not ended in that time, or too many others are waiting."""
    if not _waiting.acquire(blocking=False):
        return None
    try:
        deadline = time.monotonic() + seconds
        while not (run := Run.objects.filter(key=run_id).first()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return run
    finally:
        _waiting.release()
