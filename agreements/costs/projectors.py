from datetime import datetime

from agreements import events, queries
from agreements.costs.models import Charge
from agreements.models import Agreement
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import projects


@projects(events.Switched, events.AccessRebased)
def keep_charges(recorded: Recorded[events.AccessEvent]) -> None:
    agreement = Agreement.objects.get(id=recorded.event.id, generation=recorded.event.generation)
    price = agreement.deal.terms.price
    # Nobody agreed to the price of inherited access.
    if not (price and price.amount) or agreement.inherited:
        return
    parties = {name: getattr(agreement, name) for name in ("provider_team", "consumer_team", "consumer_user")}
    running = agreement.charges.filter(ends_at=None)
    if agreement.active and running.filter(**parties).exists():
        return
    running.update(ends_at=_end(agreement, recorded.time))
    if agreement.active:
        earlier = Charge.objects.filter(agreement__in=filter(None, [agreement, queries.replaced(agreement)]))
        Charge.objects.create(
            position=recorded.position,
            agreement=agreement,
            price=price,
            starts_at=_start(agreement, recorded.time),
            is_continuation=any(charge.price == price for charge in earlier),
            **parties,
        )


def _start(agreement: Agreement, now: datetime) -> datetime:
    """The agreed moment, since a worker that comes seconds after midnight would take cents off a whole month."""
    goes_on = agreement.replaces == agreement.id or agreement.charges.exists()
    return now if goes_on else agreement.starts_at or now


def _end(agreement: Agreement, now: datetime) -> datetime:
    # Its replacement is charged from the agreed moment too, and no time is charged twice.
    replacement = queries.amendments(agreement).filter(id=agreement.replaced_by).first()
    return min(filter(None, [now, agreement.ends_at, replacement.starts_at if replacement else None]))
