"""Carries an agreement along when its data moves to another database.

Grants must be removed at the old place and made at the new, and each is proved apart. So the agreement ends there,
and goes on here under the same id, as its next generation.
"""

from agreements import events, queries
from agreements.commands import lifecycle
from agreements.models import TERMINATING, Agreement
from agreements.terms import CONSUMER, Basis, Deal
from contracts.spec.classification import INTERNAL, above
from meshgov.core.actors import SYSTEM
from meshgov.core.connections.queries import covering
from meshgov.core.log.commands import Tx

_WHY = "The data moved to another place."


def move(tx: Tx, old: Agreement, deal: Deal, basis: Basis) -> None:
    for amendment in queries.amendments(old):
        lifecycle.close(tx, amendment, "contract-changed", _WHY)
    holds = _approval_holds(old, basis)
    if old.state == TERMINATING and not holds:
        lifecycle.terminate(tx, old, "contract-changed", by=SYSTEM, reason=_WHY)
        return
    lifecycle.terminate(tx, old, "moved", by=SYSTEM, reason=_WHY)
    link = {"id": old.id, "generation": old.generation + 1, "replaces": old.id, "replaces_generation": old.generation}
    offer = {"revision": old.revision + (not holds), "deal": deal, "basis": basis, "labels": old.labels}
    tx.record(events.AccessCreated.model_validate(link | offer | {"side": CONSUMER, "reason": _WHY}), by=SYSTEM)
    new = queries.agreement(old.id)
    if not holds:
        lifecycle.settle(tx, lifecycle.note(tx, new, events.AccessRequested, SYSTEM), new_terms=True)
        return
    dates = {"starts_at": old.starts_at, "ends_at": old.ends_at, "reassess_on": old.reassess_on}
    new = lifecycle.note(tx, new, events.AccessMoved, SYSTEM, revision=old.revision, ceiling=old.ceiling, **dates)
    if old.state == TERMINATING:
        new = lifecycle.note(tx, new, events.AccessCanceled, SYSTEM, ends_at=old.ends_at)
    lifecycle.advance(tx, new)


def _approval_holds(old: Agreement, basis: Basis) -> bool:
    """Not if nobody gave one, if the new place needs another, or if it was given only because the old was a sandbox."""
    there, here = covering(old.address), covering(basis.address)
    leaves_sandbox = bool(there and there.is_sandbox) and not (here and here.is_sandbox)
    is_too_high = leaves_sandbox and above(basis.level, INTERNAL)
    return not old.inherited and not is_too_high and set(basis.needs) <= set(old.basis.needs)
