from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import Field

from compliance.incidents import commands, queries, story
from meshgov.core.errors import NotFound
from meshgov.core.log.events import stamp
from meshgov.core.shapes import Shape, Text, parse
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import OBJECT, lists, query
from meshgov.core.words import listed

ACTIONS = {"acknowledge": commands.acknowledge, "comment": commands.comment, "close": commands.close}


class Incidents(Endpoint):
    @lists(
        None,
        query("dataContractId", "Only those of this contract."),
        query("status", "open or resolved."),
        query("accessId", "Only those that affect this agreement."),
    )
    def get(self, _: object) -> HttpResponse:
        """Broken promises, oldest first."""
        rows = queries.filtered(self.param("status"), self.param("dataContractId"))
        found = queries.affecting(access_id, rows) if (access_id := self.param("accessId")) else rows
        return self.page(found, lambda some: map(queries.as_json, some))


class OneIncident(Endpoint):
    @extend_schema(responses=OBJECT)
    def get(self, _: object, id: str) -> HttpResponse:
        """With its comments, and the products further `downstream`."""
        incident = queries.incident(id)
        moments = [moment for moment in story.timeline(incident) if moment.comment]
        comments = [{"time": stamp(one.time), "by": one.name, "comment": one.comment} for one in moments]
        return reply(queries.as_json(incident) | {"comments": comments, "downstream": list(story.downstream(incident))})


class Remark(Shape):
    comment: Text = ""
    reason: Text = Field("", description="Another name for `comment`.")


class IncidentAction(Endpoint):
    @extend_schema(
        parameters=[OpenApiParameter("action", str, "path", enum=list(ACTIONS))], request=Remark, responses=OBJECT
    )
    def post(self, _: object, id: str, action: str) -> HttpResponse:
        """The provider acknowledges, everyone concerned comments, and compliance closes."""
        if action not in ACTIONS:
            raise NotFound("unknown-action", f"The actions are {listed(ACTIONS)}.")
        body = parse(Remark, self.body())
        return reply(queries.as_json(ACTIONS[action](self.actor, id, body.comment or body.reason)))
