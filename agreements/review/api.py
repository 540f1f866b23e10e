from dataclasses import asdict
from typing import Literal

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from pydantic import Field

from agreements.representation import Access, as_json
from agreements.review import service
from meshgov.core.shapes import Id, Shape, Text, parse
from meshgov.core.values import Json
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import OBJECT, OBJECTS, lists


class Decision(Shape):
    decision: Literal["keep", "notice", "remove"]
    access_ids: list[Id] = Field(min_length=1, max_length=service.MOST_AT_ONCE)
    reason: Text = ""
    purpose: Text = Field("", description="For inherited access that is kept.")


def _result(result: service.Result) -> Json:
    if result.error or not result.agreement:
        return {"id": result.id, "done": False} | (
            {"code": result.error.code, "detail": result.error.detail} if result.error else {}
        )
    return {"id": result.id, "done": True, "accessId": result.agreement.id, "state": result.agreement.state}


class Review(Endpoint):
    @lists(Access)
    def get(self, _: object) -> HttpResponse:
        """The inherited and overdue agreements that are the caller's to keep or remove."""
        return self.page(service.list_for(self.actor), as_json)

    @extend_schema(request=Decision, responses=OBJECT)
    def post(self, _: object) -> HttpResponse:
        """Keeps, gives notice on or revokes many agreements. Each is decided, or refused, on its own."""
        body = parse(Decision, self.body())
        results = service.decide(self.actor, body.access_ids, body.decision, body.reason, body.purpose)
        return reply({"results": list(map(_result, results))})


class OldGrants(Endpoint):
    @extend_schema(responses={200: OBJECTS})
    def get(self, _: object) -> HttpResponse:
        """For each connection, the old grants that kept or removed access has left, and a script to revoke them."""
        return reply(
            [
                {"connection": c.id, "grants": list(map(asdict, grants)), "script": service.script(c.address, grants)}
                for c, grants in service.to_revoke(self.actor).items()
            ]
        )
