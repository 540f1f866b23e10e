import gzip
from functools import cache
from importlib.metadata import version

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers
from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]

from compliance.dashboard import governance, periods, promises
from compliance.dashboard.panels import Scope
from compliance.reports import monitoring
from compliance.reports.report import sees_all
from meshgov.core import clock
from meshgov.core.teams import queries as teams
from meshgov.core.web.pages import actor_of


def dashboard(request: HttpRequest) -> HttpResponse:
    actor, today = actor_of(request), clock.now().date()
    period, team_id = request.GET.get("period") or periods.USUAL, request.GET.get("teamId", "")
    asked = {"teamId": teams.team(team_id).id} if team_id else {}
    scope = Scope(actor, asked, periods.period(period, today), today)
    stale, contracts = monitoring.not_current(actor, asked), scope.rows("health")
    panels = [
        promises.coverage(scope, is_current=not stale),
        promises.service_levels(scope),
        promises.incidents(scope, contracts),
        governance.breaking_changes(scope),
        governance.restricted_access(scope),
        governance.time_to_grant(scope),
        governance.costs(scope),
        promises.monitors(scope, contracts),
    ]
    offered = {id: name for id, name in teams.names().items() if sees_all(actor) or id in (*actor.teams, team_id)}
    context = {
        "title": "Dashboard",
        "panels": panels,
        "stale": stale,
        "is_connected": bool(monitoring.connections_of(actor, {})),
        "teams": offered,
        "periods": periods.PERIODS,
        "period": period,
        "plotly_version": _plotly_version(),
    }
    return render(request, "dashboard/dashboard.html", context)


@cache
def _plotly_version() -> str:
    return version("plotly")


@cache
def _packed_script() -> bytes:
    return gzip.compress(get_plotlyjs().encode(), compresslevel=6)


def plotly_script(request: HttpRequest) -> HttpResponse:
    """The one in plotly's wheel. It is over 4 MB, and static files would be neither packed nor kept by the browser."""
    takes_gzip = "gzip" in request.headers.get("accept-encoding", "")
    script = _packed_script() if takes_gzip else gzip.decompress(_packed_script())
    headers = {"Content-Length": str(len(script))} | ({"Content-Encoding": "gzip"} if takes_gzip else {})
    if request.GET.get("v") == _plotly_version():
        headers["Cache-Control"] = "private, max-age=31536000, immutable"
    response = HttpResponse(script, content_type="text/javascript; charset=utf-8", headers=headers)
    patch_vary_headers(response, ["Accept-Encoding"])
    return response
