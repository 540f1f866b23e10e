"""Turns stored events into lines that people can read, with as many queries for a thousand as for one."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from django.urls import reverse

from agreements.gate.models import Proposal
from compliance.auditor import naming, sentences
from compliance.auditor.past.ledger import consumer_named
from compliance.incidents.models import Incident
from meshgov.core.errors import MeshError
from meshgov.core.log.events import read
from meshgov.core.log.models import Entry
from meshgov.core.values import Json
from meshgov.core.words import spaced

_NOUNS = {"dataproduct": "the product", "datacontract": "the contract"}
# The pages that everybody who reads the trail may open.
_PAGES = {
    "access": "agreement",
    "datacontract": "contract",
    "dataproduct": "product",
    "incident": "incident",
    "proposal": "proposal",
    "team": "team",
}
# Whatever a damaged event can raise. The trail must still open, since that is where the log is verified.
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, MeshError)


@dataclass(frozen=True)
class Line:
    entry: Entry
    actor_id: str
    actor: str
    sentence: str
    remark: str = ""
    link: str = ""

    @property
    def time(self) -> datetime:
        return self.entry.time


class Teller:
    """It remembers the names of teams, products and contracts, so use one for a whole answer."""

    def __init__(self) -> None:
        self._current, self._deleted = cache(naming.current), cache(naming.deleted)
        self._names = cache(lambda resource: self._deleted(resource) | self._current(resource))
        self._position = 0

    def lines(self, entries: Sequence[Entry]) -> list[Line]:
        def subjects(resource: str) -> set[str]:
            return {entry.subject for entry in entries if entry.resource == resource}

        self._proposals = dict(Proposal.objects.filter(id__in=subjects("proposal")).values_list("id", "contract_id"))
        incidents = Incident.objects.filter(id__in=subjects("incident"))
        self._incidents = {id: rest for id, *rest in incidents.values_list("id", "contract_id", "connection_id")}
        agreements = subjects("access")
        for entry in (entry for entry in entries if entry.resource == "proposal"):
            with suppress(*_UNREADABLE):
                agreements.add(json.loads(entry.body)["data"]["accessId"])
        bodies = [entry.body for entry in entries] + self._learn_parties(agreements)
        self._people = naming.people_named({"system", "operator"}.union(*map(naming.PERSON.findall, bodies)))
        return [self._line(entry) for entry in entries]

    def _learn_parties(self, ids: set[str]) -> list[str]:
        """From the log, since a product may have been handed to another team after the event."""
        self._deals: dict[tuple[str, int], list[tuple[int, Json]]] = {}
        self._inherited: set[tuple[str, int]] = set()
        names = ("AccessCreated", "AccessUpdated", "AccessHandedOver", "AccessInherited")
        entries = Entry.objects.filter(resource="access", subject__in=ids, name__in=names)
        bodies = list(entries.values_list("body", flat=True))
        for body in bodies:
            with suppress(*_UNREADABLE):
                event = json.loads(body)
                key = event["data"]["id"], event["data"]["generation"]
                if event["name"] == "AccessInherited":
                    self._inherited.add(key)
                else:
                    self._deals.setdefault(key, []).append((event["position"], event["data"]["deal"]))
        return bodies

    def of(self, resource: str, id: str) -> str:
        return (self._people if resource == "user" else self._names(resource)).get(id, id)

    def agreement(self, id: str, generation: int) -> str:
        deals = [deal for position, deal in self._deals.get((id, generation), ()) if position <= self._position]
        if not deals:
            return f"the agreement {id}"
        consumer = consumer_named(deals[-1]["consumer"], self._people, self._names("team"), self._names("dataproduct"))
        return f"the access of {consumer} to {self.of('dataproduct', deals[-1]['provider']['dataProductId'])}"

    def _it(self, resource: str, id: str, data: Json) -> str:
        match resource:
            case "access":
                return self.agreement(id, data["generation"])
            case "proposal":
                return self._it("datacontract", self._proposals.get(id, id), data)
            case "testresults":
                return self._it("datacontract", data["dataContractId"], data)
            case "incident":
                contract_id, connection_id = self._incidents.get(id, (id, ""))
                return self._it("datacontract" if contract_id else "connection", contract_id or connection_id, data)
            case "user":
                return self.of("user", id)
            case "key":
                return self.of("user", id).replace("A key of", "an API key for", 1)
            case "team" | "dataproduct" | "datacontract":
                return f"{_NOUNS.get(resource, 'the team')} {self.of(resource, id)}"
        return f"the {resource} “{data['name']}”" if "name" in data else f"the {resource} {id}"

    def _line(self, entry: Entry) -> Line:
        self._position = entry.position
        try:
            recorded = read(entry.body)
            data, who = recorded.event.dump(), self.of("user", recorded.actor)
            is_inherited = (entry.subject, data.get("generation")) in self._inherited
            data |= {"actor": recorded.actor, "isInherited": is_inherited}
            it = self._it(entry.resource, entry.subject, data)
            if recorded.name in sentences.SENTENCES:
                text = sentences.sentence(recorded.name, data, self, who=who, it=it)
            else:
                text = f"{spaced(recorded.name)}: {it}, by {who}."
            return Line(entry, recorded.actor, who, text, sentences.remark(recorded.name, data), self._link(entry))
        except _UNREADABLE:
            return Line(entry, "", "", "This event cannot be read. Verify the log.")

    def _link(self, entry: Entry) -> str:
        is_gone = entry.resource in ("team", *_NOUNS) and entry.subject not in self._current(entry.resource)
        return "" if is_gone or entry.resource not in _PAGES else reverse(_PAGES[entry.resource], args=[entry.subject])
