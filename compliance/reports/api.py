from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import quote

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter

from compliance.reports import monitoring, readers
from compliance.reports.catalogue import REPORTS, report
from compliance.reports.report import SHOWN, Asked
from meshgov.core.actors import Actor
from meshgov.core.errors import Invalid
from meshgov.core.values import Json
from meshgov.core.web.api import Endpoint
from meshgov.core.web.openapi import lists, query
from meshgov.core.words import listed

_ABOUT = {"date": "a UTC day, which counts", "month": "as 2027-01", "search": "words", "fixed": "only this one"}


def _parameters() -> Iterator[OpenApiParameter]:
    # What a report applies while it gathers its rows, and so does not list among its filters.
    uses = defaultdict[str, dict[str, list[str]]](dict)
    uses["connection"][_ABOUT["fixed"]], uses["q"][_ABOUT["search"]] = ["readers", "drift"], ["readers", "drift"]
    uses["asOf"]["an instant in the past"] = ["readers", "drift"]
    for name, entry in REPORTS.items():
        for one in entry.report.filters:
            about = listed(one.options, most=10, joint="or") or _ABOUT[one.kind]
            uses[one.name].setdefault(about, []).append(name)
    for name, meanings in uses.items():
        yield query(name, " ".join(f"{listed(names, most=20)}: {about}." for about, names in meanings.items()))


def _public(rows: list[Json]) -> Iterator[Json]:
    return ({key: value for key, value in row.items() if key != SHOWN} for row in rows)


def _stale(name: str, actor: Actor, asked: Asked) -> list[str]:
    if name in ("readers", "drift"):
        return [one.connection_id for one in readers.observations(actor, asked) if not one.is_current]
    return [row["connection"] for row in monitoring.not_current(actor, asked)] if name == "coverage" else []


class OneReport(Endpoint):
    @lists(
        None,
        OpenApiParameter("name", str, "path", enum=list(REPORTS)),
        query("format", "json, or csv for all rows at once."),
        query("teamId", "Only what concerns this team."),
        *_parameters(),
    )
    def get(self, _: object, name: str) -> HttpResponse:
        """Compliance and administrators see all rows, others those of their own teams.

        For `coverage`, `readers` and `drift`, the header `stale-connections` names those that were not read lately.
        """
        found, asked = report(name), self.request.query_params.dict()
        if self.param("format") not in ("", "json", "csv"):
            raise Invalid("invalid-filter", "format must be json or csv.", field="format")
        if self.param("format") == "csv":
            response = found.download(name, self.actor, asked)
        else:
            response = self.page(found.select(self.actor, asked), _public)
        if stale := _stale(name, self.actor, asked):
            response["stale-connections"] = ", ".join(quote(id, safe="") for id in stale)
        return response
