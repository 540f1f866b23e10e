"""An answer with names in place of ids, as the API gives it and the page shows it."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from compliance.auditor import naming
from compliance.auditor.past.gaps import place_name
from compliance.auditor.past.ledger import consumer_named
from compliance.auditor.past.times import Stretch, joined, stamp, without
from compliance.auditor.question.answer import Agreed, Answer, Place, Unagreed
from compliance.auditor.question.lineage import Lineage, classification
from meshgov.core import names
from meshgov.core.values import Json
from meshgov.core.words import counted, listed

COLUMNS = (
    *("day", "column", "place", "finding", "who", "principal", "logins", "from", "until", "via", "accessId"),
    *("dataContractId", "purpose", "requestedAt", "requestedBy", "approvedAt", "approvedBy", "grantedAt", "endedAt"),
    *("removedAt", "note"),
)
STANDINGS = {"superuser": "Superuser", "owner": "Owner of the table", "steward": "meshgov's own account"}
_AGREED, _INHERITED, _OUTLASTED = "agreement", "inherited, never approved", "no longer agreed, not yet removed"
# Removal follows an end by moments. A grant that stood for longer than this is worth a remark.
_PROMPT_SECONDS = 60


def day_of(time: datetime) -> str:
    return f"{time.day} {time:%B} {time.year}"


def _history(lineage: Lineage, day: Stretch) -> Iterator[str]:
    first = lineage.phases[0]
    if first.stretch.start >= day.end and not lineage.on(day):
        yield f"The contract first described this column on {day_of(first.stretch.start)}."
    for old, new in pairwise(lineage.phases):
        if old.path != new.path:
            yield f"{old.path} was renamed to {new.path} on {day_of(new.stretch.start)}."
    if lineage.removed_at:
        yield f"{lineage.path} left the contract on {day_of(lineage.removed_at)}."


class Wording:
    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self.teams, self.products, self.contracts = map(naming.ever, ("team", "dataproduct", "datacontract"))
        found = [agreed for place in answer.places for agreed in place.agreed]
        ids = {id for a in found for id in (a.record.created_by, a.terms.deal["consumer"]["userId"]) if id}
        self.people = naming.people_named(ids | {given.by for a in found for given in a.record.approvals})

    def dump(self) -> Json:
        answer = self.answer
        places = [self._place(place) for place in answer.places]
        return {
            "column": answer.column,
            "dataContractId": answer.contract_id or None,
            "dataContract": self.contracts.get(answer.contract_id),
            "day": answer.on.isoformat(),
            "from": stamp(answer.day.start),
            "until": stamp(answer.day.end),
            "classification": classification(answer.lineages, answer.day),
            "history": [line for one in answer.lineages for line in _history(one, answer.day)],
            "fullyObserved": not any(place.gaps for place in answer.places),
            "summary": _summary(places),
            "places": places,
        }

    def _times(self, stretches: list[Stretch]) -> list[Json]:
        end = self.answer.day.end
        return [{"from": stamp(min(s.start, end)), "until": stamp(min(s.end, end))} for s in joined(stretches)]

    def _place(self, place: Place) -> Json:
        cells = (names.join(*filter(None, cell)) if cell.table else cell.schema for cell in place.cells)
        is_partly = place.was_looked_at or without([self.answer.day], (gap.stretch for gap in place.gaps))
        return {
            "server": place.server or None,
            "address": place_name(place.address),
            "connections": place.connections,
            "physicalNames": list(cells),
            "observed": "fully" if not place.gaps else "partly" if is_partly else "never",
            "gaps": [gap.dump() | {"why": gap.why} for gap in place.gaps],
            "agreements": [self._agreed(agreed, place) for agreed in place.agreed],
            "unmanaged": [self._unagreed(found) for found in place.unagreed if not found.standing],
            "privileged": [self._unagreed(found) for found in place.unagreed if found.standing],
        }

    def _agreed(self, agreed: Agreed, place: Place) -> Json:
        record, (_, deal, basis) = agreed.record, agreed.terms
        approvals = [
            {
                "by": None if given.by == "system" else self.people[given.by],
                "automatic": given.by == "system",
                "as": given.capacities,
                "at": stamp(given.at),
                "reason": given.reason or None,
            }
            for given in record.approvals
        ]
        product_id = deal["provider"]["dataProductId"]
        return {
            "accessId": record.id,
            "generation": record.generation,
            "consumer": consumer_named(deal["consumer"], self.people, self.teams, self.products),
            "principal": agreed.terms.principal or None,
            "provider": self.teams.get(basis["teamId"], basis["teamId"]),
            "dataProduct": self.products.get(product_id, product_id),
            "dataContractId": basis["contractId"],
            "dataContract": self.contracts.get(basis["contractId"], basis["contractId"]),
            "purpose": deal["info"]["purpose"],
            "inherited": record.inherited,
            "requestedAt": None if record.inherited else stamp(record.created_at),
            "requestedBy": None if record.inherited else self.people[record.created_by],
            "recordedBy": self.people[record.created_by] if record.inherited else None,
            "approvedAt": stamp(record.approved_at),
            "approvals": approvals,
            "inForceAt": stamp(record.in_force_at),
            "grantedAt": stamp(record.granted_at),
            "endedAt": stamp(record.ended_at),
            "endCause": record.end_cause or None,
            "endReason": record.end_reason if record.ended_at and record.end_reason else None,
            "removedAt": stamp(record.removed_at),
            "inForce": self._times(agreed.in_force),
            "times": self._times([*agreed.in_force, *agreed.lingering]),
            "through": agreed.detour or None,
            "logins": [{"login": login, "times": self._times(times)} for login, times in agreed.logins.items()],
            "notes": list(self._notes(agreed, place)),
        }

    def _notes(self, agreed: Agreed, place: Place) -> Iterator[str]:
        record, day = agreed.record, self.answer.day
        if record.carried_over:
            yield "The data moved here. The request and the approvals were for its earlier place."
        late = sum(min(s.end, day.end).timestamp() - s.start.timestamp() for s in agreed.lingering)
        if not agreed.in_force:
            yield "The agreement no longer gave this column that day, but its grant was not yet known to be gone."
        elif late > _PROMPT_SECONDS:
            yield "For part of the day the agreement did not give this column, and its grant was not known to be gone."
        is_granted = record.granted_at is not None and record.granted_at <= day.end
        if not (is_granted or record.inherited or agreed.logins):
            yield "It was agreed, but no grant is on record by the end of that day."
        elif not (agreed.logins or place.gaps):
            yield "No login was seen to read by it that day."
        if record.grant == "abandoned":
            yield "The database was declared gone. Nobody saw the grant removed."

    def _unagreed(self, found: Unagreed) -> Json:
        return {
            "login": found.login,
            "table": found.table,
            "via": found.via,
            "through": found.detour or None,
            "standing": found.standing or None,
            "certain": bool(found.times),
            "times": self._times(found.times),
            "firstSeenAt": stamp(found.first_seen),
            "endedAt": stamp(found.ended),
        }


def _finding(agreement: Json) -> str:
    return _OUTLASTED if not agreement["inForce"] else _INHERITED if agreement["inherited"] else _AGREED


def _summary(places: list[Json]) -> str:
    def logins(kind: str, certain: bool = True) -> int:
        return len({(p["address"], row["login"]) for p in places for row in p[kind] if row["certain"] == certain})

    agreements = [row for place in places for row in place["agreements"]]
    kinds = Counter(map(_finding, agreements))
    counts = {
        counted(kinds[_AGREED], "approved agreement"): kinds[_AGREED],
        f"{counted(kinds[_INHERITED], 'inherited agreement')} that nobody approved": kinds[_INHERITED],
        f"{counted(kinds[_OUTLASTED], 'former agreement')} whose access was not yet gone": kinds[_OUTLASTED],
        f"{counted(logins('unmanaged'), 'login')} with no agreement": logins("unmanaged"),
        counted(logins("privileged"), "privileged login"): logins("privileged"),
    }
    found = listed(words for words, count in counts.items() if count)
    text = f"It could be read through {found}." if found else "No access to it is on record."
    observed = {place["observed"] for place in places}
    if observed == {"fully"}:
        return text
    how = "not observed" if observed == {"never"} else "only partly observed"
    return f"{text} The platform was {how} that day, so {'others' if found else 'somebody'} may have had access."


def rows(answer: Json) -> Iterator[Json]:
    """One for each finding. A gap is one too, so that no spreadsheet looks more complete than it is."""
    for place in answer["places"]:
        where = {"day": answer["day"], "column": answer["column"], "place": place["address"]}
        for gap in place["gaps"]:
            yield where | {"finding": "not observed", "from": gap["from"], "until": gap["until"], "note": gap["why"]}
        for row in place["agreements"]:
            by = [given["by"] or "automatic approval" for given in row["approvals"]]
            finding = _finding(row)
            said = {"finding": finding, "who": row["consumer"], "via": row["through"], "note": " ".join(row["notes"])}
            said |= {"approvedBy": by, "logins": [seen["login"] for seen in row["logins"]]}
            yield from (row | where | said | time for time in row["times"])
        for row in (*place["unmanaged"], *place["privileged"]):
            via = f"{row['via']}, on {row['through']}" if row["through"] else row["via"]
            said = {"finding": STANDINGS.get(row["standing"], "no agreement").lower(), "who": row["login"], "via": via}
            doubt = {"note": f"First seen after a gap, at {row['firstSeenAt']}. It may have begun earlier."}
            yield from (where | said | time for time in row["times"] or [doubt])
