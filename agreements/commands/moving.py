"""Carries an agreement along when its data moves to another database.

Grants must be removed at the old place and made at the new, and each is proved apart. So the agreement ends there,
and goes on here under the same id, as its next generation.
"""

from agreements import events, queries
from agreements.commands import lifecycle
from agreements.models import TERMINATING, Agreement
from agreements.terms import CONSUMER, Basis, Deal
from contracts.spec.classification import INTERNAL, above
from contracts.spec.model import Server
from meshgov.core.actors import SYSTEM
from meshgov.core.connections.queries import covering, is_uncovered
from meshgov.core.log.commands import Tx
from meshgov.core.people.models import ADMIN
from meshgov.core.values import Json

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
    dates: Json = {"starts_at": old.starts_at, "ends_at": old.ends_at, "reassess_on": old.reassess_on}
    if above(basis.exposure, old.basis.exposure):
        dates["reassess_on"] = tx.now.date()
    new = lifecycle.note(tx, new, events.AccessMoved, SYSTEM, revision=old.revision, ceiling=old.ceiling, **dates)
    if old.state == TERMINATING:
        new = lifecycle.note(tx, new, events.AccessCanceled, SYSTEM, ends_at=old.ends_at)
    lifecycle.advance(tx, new)


def may_settle_on(agreement: Agreement, server: Server) -> bool:
    """Whether an agreement that was made without a server holds on this one."""
    return not agreement.inherited and (
        ADMIN in agreement.basis.needs or not is_uncovered(server.platform, server.address)
    )


def _approval_holds(old: Agreement, basis: Basis) -> bool:
    """Not if nobody gave one, if the new place needs another, or if it was given only because the old was a sandbox."""
    there, here = covering(old.address), covering(basis.address)
    leaves_sandbox = bool(there and there.is_sandbox) and not (here and here.is_sandbox)
    is_too_high = leaves_sandbox and above(basis.exposure, INTERNAL)
    # Compliance learns of a rise by the reassessment, here as anywhere.
    return not old.inherited and not is_too_high and (ADMIN in old.basis.needs or ADMIN not in basis.needs)
