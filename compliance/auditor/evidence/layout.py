"""What a pack holds. A table is a function of the other files, so that whoever verifies can work it out again.

Packs are kept for years. Whatever changes a table for the same events needs a new `FORMAT`, beside this one.
"""

from collections.abc import Iterator
from datetime import date

from pydantic import AwareDatetime

from compliance.auditor.past import gaps
from compliance.auditor.past.ledger import Ledger, Record, consumer_named
from compliance.auditor.past.times import Stretch, days, stamp
from contracts.spec.classification import highest
from meshgov.core.shapes import Shape
from meshgov.core.sheets import to_csv
from meshgov.core.values import Json

FORMAT = "meshgov evidence 1"
MANIFEST, SIGNATURE, CHECKPOINT, README = "manifest.json", "manifest.sig", "checkpoint.json", "README.txt"
EARLIER, EVENTS, STATED = "earlier-events.jsonl", "events.jsonl", "stated.json"
AGREEMENTS, GAPS, TRAIL = "agreements.csv", "gaps.csv", "trail.csv"
SIGNED = (README, AGREEMENTS, GAPS, TRAIL, EVENTS, EARLIER, STATED, CHECKPOINT)

AGREEMENT_COLUMNS = (
    *("accessId", "generation", "consumer", "principal", "provider", "dataProduct", "dataContractId", "place"),
    *("columns", "classification", "purpose", "status", "requestedAt", "requestedBy", "approvedAt", "approvedBy"),
    *("inForceAt", "grantedAt", "endedAt", "endCause", "endReason", "removedAt", "grant", "replaces", "note"),
)
GAP_COLUMNS = ("of", "place", "connection", "from", "until", "seconds", "cause", "detail")
# All but the last are worked out again. The sentence is a reading aid, and only signed.
TRAIL_COLUMNS = ("position", "time", "event", "kind", "subject", "actorId", "actor", "hash", "sentence")


class Manifest(Shape):
    format: str
    first_day: date
    last_day: date
    made_at: AwareDatetime
    made_by: str
    public_key: str
    # The SHA-256 of each file.
    files: dict[str, str]

    @property
    def period(self) -> Stretch:
        return days(self.first_day, self.last_day)


class Stated(Shape):
    """What the log does not hold, and so rests on the signature alone."""

    people: dict[str, str]
    passes: list[gaps.Passes]
    service_levels: list[gaps.Watched]


def trail_facts(event: Json, hash: str, people: dict[str, str]) -> Json:
    return {
        "position": event["position"],
        "time": event["time"],
        "event": event["name"],
        "kind": event["resource"],
        "subject": event["data"]["id"],
        "actorId": event["actor"],
        "actor": people.get(event["actor"], event["actor"]),
        "hash": hash,
    }


def _belongs(record: Record, period: Stretch) -> bool:
    life = Stretch(record.terms[0].since, record.ended_at) if record.ended_at else Stretch(record.terms[0].since)
    return any(stretch.end >= period.start for stretch in (life, *record.holds))


def _agreement(record: Record, ledger: Ledger, people: dict[str, str]) -> Json:
    def named(resource: str, id: str) -> str:
        return ledger.names[resource].get(id, id)

    def person(id: str) -> str:
        return people.get(id, id)

    _, deal, basis = terms = record.terms[-1]
    # Every column that it gave at any time, since a later version of the contract may have taken some away.
    bases = [each.basis for _, each in record.eras()] or [basis]
    readings = [reading for each in bases for reading in (*each["readings"], *each.get("beyond", ()))]
    levels = {reading["classification"] for reading in readings}
    approvers = [
        f"{'automatic approval' if given.by == 'system' else person(given.by)} ({' or '.join(given.capacities)})"
        for given in record.approvals
    ]
    notes = {
        "Inherited access: never requested or approved.": record.inherited,
        "The data moved. The request and the approval are those of the generation before.": record.carried_over,
        "No grant is on record.": record.in_force_at and not (record.granted_at or record.inherited),
        "No removal is on record.": record.in_force_at and record.ended_at and not record.removed_at,
    }
    return {
        "accessId": record.id,
        "generation": record.generation,
        "consumer": consumer_named(deal["consumer"], people, ledger.names["team"], ledger.names["dataproduct"]),
        "principal": terms.principal,
        "provider": named("team", basis["teamId"]),
        "dataProduct": named("dataproduct", deal["provider"]["dataProductId"]),
        "dataContractId": basis["contractId"],
        "place": gaps.place_name(basis["address"]),
        "columns": list(dict.fromkeys(reading["path"] for reading in readings)),
        "classification": highest(levels) if levels else "",
        "purpose": deal["info"]["purpose"],
        "status": record.outcome,
        "requestedAt": None if record.inherited else stamp(record.created_at),
        "requestedBy": None if record.inherited else person(record.created_by),
        "approvedAt": stamp(record.approved_at),
        "approvedBy": approvers if record.approved_at else None,
        "inForceAt": stamp(record.in_force_at),
        "grantedAt": stamp(record.granted_at),
        "endedAt": stamp(record.ended_at),
        "endCause": record.end_cause,
        "endReason": record.end_reason,
        "removedAt": stamp(record.removed_at),
        "grant": record.grant,
        "replaces": record.replaces,
        "note": " ".join(note for note, applies in notes.items() if applies),
    }


def tables(manifest: Manifest, ledger: Ledger, stated: Stated) -> Iterator[tuple[str, str]]:
    """From a ledger that has taken every event up to the end of the period."""
    period, now = manifest.period, manifest.made_at
    records = (record for record in ledger.agreements.values() if _belongs(record, period))
    yield AGREEMENTS, to_csv(AGREEMENT_COLUMNS, (_agreement(record, ledger, stated.people) for record in records))
    passed = Stretch(period.start, min(period.end, now))
    found = gaps.in_period(ledger, stated.passes, stated.service_levels, passed, now)
    yield GAPS, to_csv(GAP_COLUMNS, (gap.dump() for gap in found))
