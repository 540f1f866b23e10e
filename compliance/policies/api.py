from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from compliance.policies import commands, queries
from compliance.policies.catalogue import CATALOGUE
from compliance.policies.commands import PolicyBody
from compliance.policies.models import Policy
from compliance.policies.survey import survey
from meshgov.core import clock
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.values import as_dict
from meshgov.core.web.api import PAGE_SIZE, Endpoint, reply
from meshgov.core.web.openapi import OBJECT, deletes, lists


class Policies(Endpoint):
    @lists(PolicyBody)
    def get(self, _: object) -> HttpResponse:
        """All policies, those that are switched off included."""
        return self.page(Policy.objects.all(), lambda rows: map(queries.as_json, rows))


class OnePolicy(Endpoint):
    @extend_schema(responses=PolicyBody)
    def get(self, _: object, id: str) -> HttpResponse:
        """One policy."""
        return reply(queries.as_json(queries.policy(id)))

    @extend_schema(request=PolicyBody, responses=PolicyBody)
    def put(self, _: object, id: str) -> HttpResponse:
        """Compliance writes a policy. Under a ready-made one's id, `effect` alone switches that on."""
        commands.require_author(self.actor)
        return self.saved(queries.as_json(commands.put_policy(self.actor, id, self.body())), "policy", id)

    @deletes
    def delete(self, _: object, id: str) -> HttpResponse:
        """Compliance deletes a policy."""
        commands.delete_policy(self.actor, id)
        return reply({"id": id})


class PolicyCatalogue(Endpoint):
    @lists(PolicyBody)
    def get(self, _: object) -> HttpResponse:
        """The ready-made policies."""
        return self.page(({"id": id} | entry for id, entry in CATALOGUE.items()), list)


class PolicyPreview(Endpoint):
    roles = (COMPLIANCE,)

    @extend_schema(request=PolicyBody, responses=OBJECT)
    def post(self, _: object) -> HttpResponse:
        """Counts what would not meet a policy today, and lists the first 1,000. It stores nothing."""
        body = self.body()
        policy = commands.drafted(str(as_dict(body).get("id") or "preview"), body)
        (tally,) = survey([policy], self.actor, clock.now())
        return reply(tally.counts | {"failures": [failure.dump() for failure in tally.failures[:PAGE_SIZE]]})
