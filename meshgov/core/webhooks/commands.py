import base64
import contextlib
import difflib
import secrets

import httpx
from pydantic import Field, field_validator

from meshgov.core import clock, crypto, puts
from meshgov.core.actors import Actor
from meshgov.core.errors import Invalid, NotFound, Unavailable
from meshgov.core.log.commands import Tx, command
from meshgov.core.log.events import CATALOGUE, OURS, SHARED
from meshgov.core.people.models import ADMIN
from meshgov.core.shapes import Name, Shape, require_same_id
from meshgov.core.webhooks import addresses, events, queries
from meshgov.core.webhooks.models import Delivery, Webhook
from meshgov.core.work import schedule


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class WebhookBody(Shape):
    id: str | None = None
    url: str = Field(max_length=2000)
    secret: str | None = Field(
        None, description="whsec_ and base64. Never returned. Leave it out to keep the stored one."
    )
    types: list[Name] = Field([], description="CloudEvent types. None means all.")

    @field_validator("url")
    @classmethod
    def _web_address(cls, text: str) -> str:
        return addresses.web_address(text)

    @field_validator("secret")
    @classmethod
    def _signing_secret(cls, text: str) -> str:
        with contextlib.suppress(ValueError):
            encoded = text.removeprefix("whsec_").rstrip("=")
            size = len(base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True))
            if text.startswith("whsec_") and 16 <= size <= 128:
                return text
        raise ValueError("must be whsec_ followed by 16 to 128 random bytes in base64")


def _require_event_type(name: str) -> None:
    """Another tool's set-up may list a type that we never send, which is harmless. A misspelt one loses events."""
    bare = name.rpartition(".")[2].removesuffix("Event")
    near = [CATALOGUE[known].cloud_type for known in difflib.get_close_matches(bare, CATALOGUE, n=1, cutoff=0.85)]
    if (near and near != [name]) or not (name.startswith((SHARED, OURS)) and name.endswith("Event")):
        hint = f"Did you mean {near[0]}?" if near else f"A type looks like {SHARED}.AccessActivatedEvent."
        raise Invalid("unknown-event-type", f"No event has the type {name}. {hint}", field="types")


def put_webhook(actor: Actor, webhook_id: str, body: WebhookBody) -> Webhook:
    actor.require_role(ADMIN, to="manage webhooks")
    for name in body.types:
        _require_event_type(name)
    # Only a courtesy, outside the lock: every delivery checks again, so a name may also start to resolve later.
    with contextlib.suppress(Unavailable):
        addresses.admitted(httpx.URL(body.url).raw_host.decode())
    return _save(actor, webhook_id, body)


@command
def _save(tx: Tx, webhook_id: str, body: WebhookBody) -> Webhook:
    require_same_id(webhook_id, body.id)
    current = Webhook.objects.filter(id=webhook_id).first()
    if puts.repeats("webhook", webhook_id, body.dump() | {"id": webhook_id}) and current:
        return current
    if not (current or body.secret):
        raise Invalid("invalid-content", "secret is required for a new webhook.", field="secret")
    webhook = current or Webhook(id=webhook_id, created_at=tx.now)
    webhook.encrypted_url, webhook.types = crypto.encrypt(body.url), body.types
    if body.secret:
        webhook.encrypted_secret = crypto.encrypt(body.secret)
    _switch_on(webhook)
    kind = events.WebhookUpdated if current else events.WebhookCreated
    tx.record(kind(id=webhook_id, host=httpx.URL(body.url).host, types=body.types))
    return webhook


def _switch_on(webhook: Webhook) -> None:
    webhook.disabled_reason, webhook.quiet_until = "", None
    webhook.save()
    webhook.deliveries.filter(status=Delivery.PENDING).update(due_at=clock.now())
    schedule.now("webhook", webhook.id)


@command
def enable(tx: Tx, webhook_id: str) -> Webhook:
    """Sends what waits without more delay, including what gathered while the webhook was disabled."""
    tx.actor.require_role(ADMIN, to="manage webhooks")
    webhook = queries.webhook(webhook_id)
    if webhook.disabled_reason:
        tx.record(events.WebhookEnabled(id=webhook_id))
    _switch_on(webhook)
    return webhook


@command
def disable(tx: Tx, webhook_id: str, reason: str) -> None:
    if Webhook.objects.filter(id=webhook_id).update(disabled_reason=reason):
        tx.record(events.WebhookDisabled(id=webhook_id))


@command
def resend(tx: Tx, webhook_id: str, delivery_id: int) -> int:
    """Sends an event again, and then its subject's later ones: alone, an old Activated would undo a Deactivated."""
    tx.actor.require_role(ADMIN, to="manage webhooks")
    deliveries = queries.webhook(webhook_id).deliveries
    first = deliveries.filter(id=delivery_id).first()
    if first is None:
        raise NotFound("unknown-delivery", f"The webhook {webhook_id} has no delivery {delivery_id}.")
    schedule.now("webhook", webhook_id)
    again = deliveries.filter(subject=first.subject, id__gte=first.id)
    return again.update(status=Delivery.PENDING, due_at=clock.now(), failures=0)


@command
def delete_webhook(tx: Tx, webhook_id: str) -> None:
    tx.actor.require_role(ADMIN, to="manage webhooks")
    queries.webhook(webhook_id).delete()
    puts.forget("webhook", webhook_id)
    tx.record(events.WebhookDeleted(id=webhook_id))
