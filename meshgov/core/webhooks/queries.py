from django.db.models import QuerySet

from meshgov.core.errors import NotFound
from meshgov.core.values import Json
from meshgov.core.webhooks.models import Delivery, Webhook


def webhook(webhook_id: str) -> Webhook:
    if found := Webhook.objects.filter(id=webhook_id).first():
        return found
    raise NotFound("unknown-webhook", f"There is no webhook {webhook_id}.")


def deliveries(of: Webhook) -> QuerySet[Delivery]:
    return of.deliveries.select_related("entry").defer("entry__body").prefetch_related("attempts").order_by("id")


def as_json(row: Webhook) -> Json:
    return {"id": row.id, "url": row.url, "types": row.types, "disabled": bool(row.disabled_reason)}


def delivery_json(row: Delivery) -> Json:
    return {
        "id": row.id,
        "eventId": str(row.entry.uuid),
        "event": row.entry.name,
        "subject": row.subject,
        "status": row.status,
        "attempts": [{"at": attempt.at.isoformat(), "outcome": attempt.outcome} for attempt in row.attempts.all()],
    }
