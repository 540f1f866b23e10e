"""Agreements with the names of their parties, since pages show names and not ids."""

from collections.abc import Iterable
from dataclasses import dataclass

from agreements.models import Agreement
from contracts.models import Product
from meshgov.core.people.queries import actor_names
from meshgov.core.teams.models import Team

STATE_WORDS = {
    "requested": "Waiting for approval",
    "countered": "Offer made",
    "approved": "In force",
    "terminating": "Under notice",
    "terminated": "Ended",
    "rejected": "Rejected",
    "withdrawn": "Withdrawn",
}
GRANT_WORDS = {
    "provisioning": "Being granted",
    "provisioned": "Granted",
    "provisioning-failed": "Grant failed",
    "deprovisioning": "Being removed",
    "deprovisioned": "Removed",
    "deprovisioning-failed": "Removal failed",
}


@dataclass(frozen=True)
class Named:
    agreement: Agreement
    product: str
    provider: str
    consumer: str

    @property
    def state(self) -> str:
        agreement = self.agreement
        if ended := {"revoked": "Revoked", "replaced": "Replaced"}.get(agreement.end_cause):
            return ended
        return (
            "Starts later" if agreement.state == "approved" and not agreement.active else STATE_WORDS[agreement.state]
        )

    @property
    def grant(self) -> str:
        status, record = self.agreement.provisioning_status, self.agreement.provisioning
        if status.endswith("ing") and record.statements:
            return "Waits for a database administrator"
        return GRANT_WORDS.get(status, "")

    def __str__(self) -> str:
        return f"{self.consumer} → {self.product}"


def named(agreements: Iterable[Agreement]) -> list[Named]:
    rows = list(agreements)
    if not rows:
        return []
    team_ids = {id for a in rows for id in (a.provider_team, a.consumer_team)}
    product_ids = {id for a in rows for id in (a.product_id, a.consumer_product)}
    teams = {id: id for id in team_ids} | dict(Team.objects.filter(id__in=team_ids).values_list("id", "name"))
    products = {id: id for id in product_ids} | dict(
        Product.objects.filter(id__in=product_ids).values_list("id", "name")
    )
    people = actor_names(a.consumer_user for a in rows if a.consumer_user)

    def consumer(agreement: Agreement) -> str:
        if agreement.consumer_user:
            return people[agreement.consumer_user]
        team = teams[agreement.consumer_team]
        return f"{team} ({products[agreement.consumer_product]})" if agreement.consumer_product else team

    return [Named(a, products[a.product_id], teams[a.provider_team], consumer(a)) for a in rows]
