from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from meshgov.core.connections import commands, queries
from meshgov.core.connections.commands import ConnectionBody
from meshgov.core.connections.models import Connection
from meshgov.core.people.models import ADMIN
from meshgov.core.shapes import parse
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import deletes, lists


class Connections(Endpoint):
    roles = (ADMIN,)

    @lists(ConnectionBody)
    def get(self, _: object) -> HttpResponse:
        """All connections, without their passwords."""
        return self.page(Connection.objects.all(), lambda rows: map(queries.as_json, rows))


class OneConnection(Endpoint):
    roles = (ADMIN,)

    @extend_schema(responses=ConnectionBody)
    def get(self, _: object, id: str) -> HttpResponse:
        """One connection, without its password."""
        return reply(queries.as_json(queries.connection(id)))

    @extend_schema(request=ConnectionBody, responses=ConnectionBody)
    def put(self, _: object, id: str) -> HttpResponse:
        """Creates or edits a connection."""
        saved = commands.put_connection(self.actor, id, parse(ConnectionBody, self.body()))
        return self.saved(queries.as_json(saved), "connection", id)

    @deletes
    def delete(self, _: object, id: str) -> HttpResponse:
        """Deletes a connection on which no agreement or grant rests."""
        commands.delete_connection(self.actor, id)
        return reply({"id": id})
