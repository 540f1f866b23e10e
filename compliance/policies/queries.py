from compliance.policies.catalogue import CATALOGUE
from compliance.policies.events import POLICY, PolicyOverridden
from compliance.policies.models import WARN, Policy
from meshgov.core.errors import NotFound
from meshgov.core.log import queries as log
from meshgov.core.log.events import Event, Recorded, stamp
from meshgov.core.log.models import Entry
from meshgov.core.values import Json


def find(policy_id: str) -> Policy | None:
    return Policy.objects.filter(id=policy_id).first()


def policy(policy_id: str) -> Policy:
    if found := find(policy_id):
        return found
    raise NotFound("unknown-policy", f"There is no policy {policy_id}.")


def ready_made(policy_id: str) -> Policy:
    """As it is before anybody switches it on. It is not stored."""
    entry = CATALOGUE[policy_id]
    words = {key: entry[key] for key in ("name", "rule", "message")}
    subject = entry["appliesTo"]
    return Policy(id=policy_id, applies_to=subject, subject=subject, effect=WARN, enabled=False, **words)


def stored_or_ready(policy_id: str) -> Policy:
    return (find(policy_id) or ready_made(policy_id)) if policy_id in CATALOGUE else policy(policy_id)


def overrides(of: Policy, most: int = 20) -> list[Recorded[Event]]:
    """The newest first."""
    entries = Entry.objects.filter(resource=POLICY, subject=of.id, name=PolicyOverridden.__name__)
    return list(log.events(entries.filter(position__gt=of.position or 0).reverse()[:most]))


def as_json(row: Policy) -> Json:
    return {
        "id": row.id,
        "name": row.name,
        "appliesTo": row.applies_to,
        "rule": row.rule,
        "message": row.message,
        "effect": row.effect,
        "enabled": row.enabled,
        "updatedAt": stamp(row.saved_at) if row.saved_at else None,
    }
