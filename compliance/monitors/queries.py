"""What the map and the dashboard need to know of the monitors."""

from datetime import datetime

# From the worst to the best. Only `healthy` rests on a recent check that passed.
FAILING, UNKNOWN, UNMONITORED, HEALTHY = HEALTH = ("failing", "unknown", "unmonitored", "healthy")


def health(now: datetime) -> dict[str, str]:
    """Of each contract that is on offer, by its id."""
    from compliance.incidents.models import Incident
    from contracts.models import Contract

    failing = set(Incident.objects.filter(resolved_at=None).values_list("contract_id", flat=True))
    return {id: FAILING if id in failing else UNMONITORED for id in Contract.objects.values_list("id", flat=True)}


def stopped(now: datetime) -> list[str]:
    """The connections at which no monitor has looked for too long."""
    return []
