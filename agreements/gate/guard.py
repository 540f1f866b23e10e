"""The gate itself: it refuses a version that would break a consumer, unless an owner declares an emergency."""

from agreements.gate import events, impact, verdict
from contracts.changes.guide import PASS
from contracts.events import DataContractUpdated
from meshgov.core.errors import Conflict
from meshgov.core.log.commands import Tx
from meshgov.core.log.hooks import guards


@guards(DataContractUpdated)
def version_breaks_nobody(tx: Tx, event: DataContractUpdated) -> None:
    if (change := event.change) is None:
        return
    hits = impact.hits(event.id, change.findings, tx.now)
    diff = {key: value for key, value in change.dump().items() if key not in ("successors", "servers")}
    answer = verdict.decided({"dataContractId": event.id, "version": event.version} | diff, hits, tx.now)
    if answer["verdict"] == PASS:
        return
    if not event.emergency:
        code, field = ("breaks-consumers", "") if answer["affected"] else ("version-too-low", "version")
        raise Conflict(code, f"Version {event.version} is blocked. {answer['reason']}", field=field, facts=answer)
    broken = [
        events.Broken(access_id=hit.agreement.id, generation=hit.agreement.generation, findings=hit.findings)
        for hit in hits
        if not hit.is_cleared(tx.now)
    ]
    versions = {"version": event.version, "base_version": change.base_version}
    tx.record(events.GateOverridden(id=event.id, reason=event.emergency, affected=broken, **versions))
