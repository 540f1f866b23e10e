from django.http import HttpResponse

from meshgov.core.log.events import stamp
from meshgov.core.messages import service
from meshgov.core.messages.models import Message
from meshgov.core.values import Json
from meshgov.core.web.api import Endpoint
from meshgov.core.web.openapi import lists


class Messages(Endpoint):
    @lists(None)
    def get(self, _: object) -> HttpResponse:
        """What the key's holder has been told in the last 90 days."""
        return self.page(service.of(self.actor).reverse(), lambda rows: map(self._shown, rows))

    def _shown(self, message: Message) -> Json:
        return {
            "id": message.id,
            "subject": message.subject,
            "text": message.text,
            "link": self.absolute(message.path),
            "createdAt": stamp(message.created_at),
            "read": message.read_at is not None,
        }
