from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter

from compliance.reports import costs, readers
from compliance.reports.report import Report
from meshgov.core.errors import Invalid, NotFound
from meshgov.core.web.api import Endpoint
from meshgov.core.web.openapi import lists, query
from meshgov.core.words import listed

REPORTS = {"drift": readers.DRIFT, "readers": readers.READERS, "costs": costs.COSTS, "charges": costs.CHARGES}


def report(name: str) -> Report:
    if name not in REPORTS:
        raise NotFound("unknown-report", f"The reports are {listed(REPORTS, most=20)}.")
    return REPORTS[name]


class OneReport(Endpoint):
    @lists(
        None,
        OpenApiParameter("name", str, "path", enum=list(REPORTS)),
        query("format", "json, or csv for all rows at once."),
        query("connection", "readers and drift: only this connection."),
        query("q", "readers and drift: words in the login, the table, a column or the path."),
        query("asOf", "readers and drift: an instant in the past."),
        query("month", "costs and charges: as 2027-01."),
        query("teamId", "costs and charges: only this team."),
    )
    def get(self, _: object, name: str) -> HttpResponse:
        """Compliance and administrators see all rows, others those of their own teams."""
        found, asked = report(name), self.request.query_params.dict()
        if self.param("format") not in ("", "json", "csv"):
            raise Invalid("invalid-filter", "format must be json or csv.", field="format")
        if self.param("format") == "csv":
            return found.download(name, self.actor, asked)
        return self.page(found.rows(self.actor, asked), list)
