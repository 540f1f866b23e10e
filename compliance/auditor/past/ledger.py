"""What the log says of agreements, connections and outages, read from the events as they are stored."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from compliance.auditor.past.times import FOREVER, Stretch, joined, within
from meshgov.core import names
from meshgov.core.values import Json

_CLOSED = {"AccessRejected": "rejected", "AccessWithdrawn": "withdrawn"}
_CONNECTED = ("ConnectionCreated", "ConnectionUpdated")
CONNECTION_EVENTS = (*_CONNECTED, "ConnectionDeleted")


class Approval(NamedTuple):
    by: str
    at: datetime
    capacities: list[str]
    reason: str


class Terms(NamedTuple):
    """As they stood from one time on."""

    since: datetime
    deal: Json
    basis: Json

    @property
    def principal(self) -> str:
        return self.deal["terms"]["principal"] or ""


def consumer_named(consumer: Json, people: dict[str, str], teams: dict[str, str], products: dict[str, str]) -> str:
    if user_id := consumer["userId"]:
        return str(people.get(user_id, user_id))
    team, product = teams.get(consumer["teamId"], consumer["teamId"]), consumer["dataProductId"]
    return f"{team} ({products.get(product, product)})" if product else str(team)


@dataclass
class Record:
    """The life of one agreement."""

    id: str
    generation: int
    created_at: datetime
    created_by: str
    replaces: str | None
    outcome: str = "waiting"
    revision: int = 0
    terms: list[Terms] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    inherited: bool = False
    # The data moved, and the request and the approvals are those of the generation before.
    carried_over: bool = False
    approved_at: datetime | None = None
    in_force_at: datetime | None = None
    granted_at: datetime | None = None
    ended_at: datetime | None = None
    end_cause: str = ""
    end_reason: str = ""
    removed_at: datetime | None = None
    # The last word on its grant: a provisioning status, `abandoned`, or nothing.
    grant: str = ""
    # When it was in force, or had a grant that was not known to be gone.
    holds: list[Stretch] = field(default_factory=list)
    # Which of the terms were agreed. The later ones follow new versions of the contract.
    _agreed: int | None = None

    @property
    def in_force(self) -> list[Stretch]:
        return [Stretch(self.in_force_at, self.ended_at or FOREVER)] if self.in_force_at else []

    def eras(self) -> list[tuple[Stretch, Terms]]:
        ends = [*(terms.since for terms in self.terms[1:]), FOREVER]
        found = [(Stretch(terms.since, end), terms) for terms, end in zip(self.terms, ends, strict=True)]
        # What was only asked for gave nothing, even if it was answered in the same instant.
        return found[self._agreed :] if self._agreed is not None else []

    def take(self, name: str, data: Json, time: datetime, actor: str) -> None:
        if "deal" in data:
            if data["revision"] != self.revision:
                self.revision, self.approvals = data["revision"], []
            self.terms.append(Terms(time, data["deal"], data["basis"]))
        elif "status" in data:
            self._take_report(data["status"], time)
        elif name == "AccessApprovalGiven":
            self.approvals.append(Approval(actor, time, data["capacities"], data["reason"]))
        elif name in ("AccessApproved", "AccessMoved", "AccessInherited"):
            self._agreed, self.outcome, self.inherited = len(self.terms) - 1, "approved", name == "AccessInherited"
            self.approved_at = time if name == "AccessApproved" else self.approved_at
        elif name in _CLOSED or name == "AccessTerminated":
            self.outcome, self.ended_at = _CLOSED.get(name, "ended"), time
            self.end_cause, self.end_reason = data.get("cause", ""), data["reason"] or self.end_reason
        elif name == "AccessCanceled":
            self.end_reason = data["reason"]
        elif name == "AccessAbandoned":
            self.grant = "abandoned"
        if name in ("AccessActivated", "AccessInherited"):
            self.outcome, self.in_force_at = "in force", self.in_force_at or time
        self._note_hold(time)

    def _take_report(self, status: str, time: datetime) -> None:
        if status == "provisioned":
            self.granted_at = self.granted_at or time
        was_gone = self.grant == "deprovisioned"
        self.removed_at = (self.removed_at if was_gone else time) if status == "deprovisioned" else None
        self.grant = status

    def _note_hold(self, time: datetime) -> None:
        is_open = bool(self.holds) and self.holds[-1].end == FOREVER
        holds = self.outcome == "in force" or self.grant not in ("", "deprovisioned", "abandoned")
        if holds and not is_open:
            self.holds = joined([*self.holds, Stretch(time)])
        elif is_open and not holds:
            self.holds[-1] = Stretch(self.holds[-1].start, time)

    def carry_on(self, earlier: "Record") -> None:
        self.created_at, self.created_by, self.carried_over = earlier.created_at, earlier.created_by, True
        self.approvals, self.approved_at = earlier.approvals, earlier.approved_at


@dataclass
class Link:
    """The time for which a connection pointed at one platform."""

    connection_id: str
    address: str
    stretch: Stretch
    # It pointed elsewhere before, and the readers on record are those of that place until its next pass.
    is_repointed: bool


@dataclass
class Outage:
    incident_id: str
    connection_id: str
    stretch: Stretch


class Ledger:
    """Feed it events in the order of the log."""

    def __init__(self) -> None:
        self.agreements: dict[tuple[str, int], Record] = {}
        self.links: list[Link] = []
        self.outages: dict[str, Outage] = {}
        # A thing that was deleted keeps its last name.
        self.names: dict[str, dict[str, str]] = {"team": {}, "dataproduct": {}}

    def take(self, event: Json) -> None:
        name, data, time = event["name"], event["data"], datetime.fromisoformat(event["time"])
        if event["resource"] == "access":
            self._take_access(name, data, time, event["actor"])
        elif name in CONNECTION_EVENTS:
            self._take_connection(data, time)
        elif name == "IncidentOpened" and data["kind"] == "unreachable":
            began = datetime.fromisoformat(data["beganAt"]) if data["beganAt"] else time
            self.outages[data["id"]] = Outage(data["id"], data["connection"] or "", Stretch(began))
        elif name == "IncidentResolved" and (outage := self.outages.get(data["id"])):
            outage.stretch = Stretch(outage.stretch.start, time)
        elif event["resource"] in self.names and "name" in data:
            self.names[event["resource"]][data["id"]] = data["name"]

    def _take_access(self, name: str, data: Json, time: datetime, actor: str) -> None:
        key = id, generation = data["id"], data["generation"]
        if name == "AccessCreated":
            self.agreements[key] = Record(id, generation, time, actor, data["replaces"])
        elif name == "AccessMoved":
            self.agreements[key].carry_on(self.agreements[id, generation - 1])
        self.agreements[key].take(name, data, time, actor)

    def _take_connection(self, data: Json, time: datetime) -> None:
        at = data.get("location")
        address = names.address(at["platform"], at["host"], at["port"], at["database"]) if at else None
        last = next((x for x in self.links if x.connection_id == data["id"] and x.stretch.end == FOREVER), None)
        if last and last.address == address:
            return
        if last:
            last.stretch = Stretch(last.stretch.start, time)
        if address:
            self.links.append(Link(data["id"], address, Stretch(time), is_repointed=last is not None))

    def relied_on(self) -> dict[str, list[Stretch]]:
        """Each place, with the times at which a connection or an agreement was about it."""
        found: dict[str, list[Stretch]] = {}
        for link in self.links:
            found.setdefault(link.address, []).append(link.stretch)
        for record in self.agreements.values():
            for era, terms in record.eras():
                found.setdefault(terms.basis["address"], []).extend(within(record.holds, era))
        return {address: joined(stretches) for address, stretches in found.items()}
