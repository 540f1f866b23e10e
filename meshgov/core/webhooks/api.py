"""Webhooks, and the records that readers of the event feed keep."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from meshgov.core import clock
from meshgov.core.errors import NotFound
from meshgov.core.people.models import ADMIN, CONNECTOR
from meshgov.core.shapes import Shape, parse, require_same_id
from meshgov.core.values import Json
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import OBJECT, deletes, lists
from meshgov.core.webhooks import commands, queries
from meshgov.core.webhooks.commands import WebhookBody
from meshgov.core.webhooks.models import Connector, Webhook


class Webhooks(Endpoint):
    roles = (ADMIN,)

    @lists(WebhookBody)
    def get(self, _: object) -> HttpResponse:
        """All webhooks, without their secrets."""
        return self.page(Webhook.objects.all(), lambda rows: map(queries.as_json, rows))


class OneWebhook(Endpoint):
    roles = (ADMIN,)

    @extend_schema(responses=WebhookBody)
    def get(self, _: object, id: str) -> HttpResponse:
        """One webhook, without its secret."""
        return reply(queries.as_json(queries.webhook(id)))

    @extend_schema(request=WebhookBody, responses=WebhookBody)
    def put(self, _: object, id: str) -> HttpResponse:
        """Creates or edits a webhook. It receives the events from now on."""
        saved = commands.put_webhook(self.actor, id, parse(WebhookBody, self.body()))
        return self.saved(queries.as_json(saved), "webhook", id)

    @deletes
    def delete(self, _: object, id: str) -> HttpResponse:
        """Deletes a webhook and its delivery log."""
        commands.delete_webhook(self.actor, id)
        return reply({"id": id})


class Enabling(Endpoint):
    roles = (ADMIN,)

    @extend_schema(request=None, responses=WebhookBody)
    def post(self, _: object, id: str) -> HttpResponse:
        """Switches a disabled webhook on, and sends what waits."""
        return reply(queries.as_json(commands.enable(self.actor, id)))


class Deliveries(Endpoint):
    roles = (ADMIN,)

    @lists(None)
    def get(self, _: object, id: str) -> HttpResponse:
        """The delivery log of the last 30 days, with each attempt."""
        return self.page(queries.deliveries(queries.webhook(id)), lambda rows: map(queries.delivery_json, rows))


class Resending(Endpoint):
    roles = (ADMIN,)

    @extend_schema(request=None, responses=OBJECT)
    def post(self, _: object, id: str, delivery: int) -> HttpResponse:
        """Sends an event again, followed by the later events of its subject."""
        return reply({"queued": commands.resend(self.actor, id, delivery)})


class ConnectorBody(Shape):
    id: str | None = None
    info: Json = {}
    state: Json = {}
    health: Json | None = None
    custom: Json | None = None


class Connectors(Endpoint):
    roles = (ADMIN, CONNECTOR)

    @lists(ConnectorBody)
    def get(self, _: object) -> HttpResponse:
        """All connectors."""
        return self.page(Connector.objects.all(), lambda rows: (row.document for row in rows))


class OneConnector(Endpoint):
    roles = (ADMIN, CONNECTOR)

    def _stored(self, id: str) -> Connector:
        if found := Connector.objects.filter(id=id).first():
            return found
        raise NotFound("unknown-connector", f"The connector {id} has stored nothing yet.")

    @extend_schema(responses=ConnectorBody)
    def get(self, _: object, id: str) -> HttpResponse:
        """What a connector stored last."""
        return reply(self._stored(id).document)

    @extend_schema(request=ConnectorBody, responses=ConnectorBody)
    def put(self, _: object, id: str) -> HttpResponse:
        """Stores a connector's state. It emits no event, or a listener would wake itself for ever."""
        body = parse(ConnectorBody, self.body())
        require_same_id(id, body.id)
        stored = {"document": body.dump() | {"id": id}}
        Connector.objects.update_or_create(stored, stored | {"created_at": clock.now()}, id=id)
        return self.saved(stored["document"], "webhooks")

    @deletes
    def delete(self, _: object, id: str) -> HttpResponse:
        """Forgets a connector."""
        self._stored(id).delete()
        return reply({"id": id})
