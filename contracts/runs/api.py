from collections.abc import Iterator

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from contracts.runs import commands, queries
from contracts.runs.models import Run
from contracts.runs.report import Report
from meshgov.core.actors import Actor
from meshgov.core.log.events import stamp
from meshgov.core.values import Json
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import OBJECT, lists, query


def shown(actor: Actor, rows: list[Run]) -> Iterator[Json]:
    for row, report in zip(rows, queries.reports(actor, rows), strict=True):
        yield report.dump() | {"postedAt": stamp(row.posted_at), "postedBy": row.posted_by}


class Runs(Endpoint):
    @lists(None, query("dataContractId", "Only the runs of this contract."))
    def get(self, _: object) -> HttpResponse:
        """Test runs, newest first. Only the owning team gets their samples and logs."""
        return self.page(queries.runs(self.param("dataContractId")), lambda rows: shown(self.actor, rows))

    @extend_schema(request=Report, responses=OBJECT)
    def post(self, _: object) -> HttpResponse:
        """Stores a run for the owning team, with the values of confidential and restricted columns masked."""
        run = commands.post_run(self.actor, self.body())
        return self.saved(next(shown(self.actor, [run])), "run", run.key)


class OneRun(Endpoint):
    @extend_schema(responses=OBJECT)
    def get(self, _: object, id: str) -> HttpResponse:
        """One test run."""
        return reply(next(shown(self.actor, [queries.run(id)])))
