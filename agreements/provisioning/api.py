from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from pydantic import Field

from agreements.commands import progress
from agreements.provisioning import brake, reconciler, service
from meshgov.core.connections import queries as connections
from meshgov.core.log.events import stamp
from meshgov.core.people.models import ADMIN
from meshgov.core.shapes import Shape, Text, parse
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import OBJECT


class Reconciliation(Endpoint):
    @extend_schema(responses=OBJECT)
    def get(self, _: object, id: str) -> HttpResponse:
        """The last pass, the highest ticket that it `answered`, and the agreements that are `unmet` or `held`."""
        connection = service.owned_connection(self.actor, id)
        last = service.last_pass(connection)
        unmet = [
            {"id": a.id, "status": a.provisioning_status or None}
            | (a.provisioning.model_dump(include={"diagnostics", "statements"}) if a.provisioning else {})
            for a in reconciler.unmet(connection)
        ]
        finished = stamp(last.finished_at) if last.finished_at else None
        return reply(
            {"id": id, "answered": last.answered, "finishedAt": finished, "error": last.error or None, "unmet": unmet}
            | {"held": brake.hold_of(id).waiting}
        )

    @extend_schema(request=None, responses=OBJECT)
    def post(self, _: object, id: str) -> HttpResponse:
        """Starts a pass. It has ended once GET's `answered` reaches this `ticket`."""
        return reply({"id": id, "ticket": service.reconcile_soon(service.owned_connection(self.actor, id))})


class ConfirmBody(Shape):
    access_ids: list[str] = Field(description="Exactly the agreements that are `held`.")


class Confirmation(Endpoint):
    roles = (ADMIN,)

    @extend_schema(request=ConfirmBody, responses=OBJECT)
    def post(self, _: object, id: str) -> HttpResponse:
        """Lets the next pass remove the grants that it held back."""
        body = parse(ConfirmBody, self.body())
        brake.confirm(self.actor, id, body.access_ids)
        return reply({"id": id, "confirmed": body.access_ids})


class ConnectionTest(Endpoint):
    roles = (ADMIN,)

    @extend_schema(request=None, responses=OBJECT)
    def post(self, _: object, id: str) -> HttpResponse:
        """Signs in, checks the account's rights, and gives the SQL that sets it up with the least of them."""
        trial = service.trial(connections.connection(id))
        checks = [{"passed": check.passed, "detail": check.words} for check in trial.checks]
        return reply({"id": id, "passed": trial.passed, "checks": checks, "setup": trial.setup})


class AbandonBody(Shape):
    reason: Text = Field(min_length=1)


class Abandonment(Endpoint):
    roles = (ADMIN,)

    @extend_schema(request=AbandonBody, responses=OBJECT)
    def post(self, _: object, id: str) -> HttpResponse:
        """For a database that is gone for good: stops trying to remove the grants of ended agreements."""
        return reply({"id": id, "abandoned": progress.abandon(self.actor, id, parse(AbandonBody, self.body()).reason)})
