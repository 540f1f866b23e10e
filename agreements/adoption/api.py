from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from agreements.adoption import service
from agreements.adoption.known import Known
from meshgov.core.people.models import ADMIN
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import query


class Knowledge(Endpoint):
    roles = (ADMIN,)

    @extend_schema(parameters=[query("address", "As postgres://host:port/database.")], responses=Known)
    def get(self, _: object) -> HttpResponse:
        """What is on record for one database, which `meshgov adopt` then leaves out."""
        return reply(service.known(self.param("address")).dump())
