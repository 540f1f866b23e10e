import contextlib
from datetime import date

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agreements.provisioning.models import Pass
from compliance.reports.api import report
from contracts.models import Product
from meshgov.core import clock
from meshgov.core.connections.models import Connection
from meshgov.core.teams import queries as teams
from meshgov.core.web.pages import actor_of, paged

TITLES = {"drift": "Unexplained access", "readers": "Who can read what", "costs": "Costs", "charges": "Charges"}


def show(request: HttpRequest, name: str = "drift") -> HttpResponse:
    found, actor, asked, day = report(name), actor_of(request), request.GET.dict(), None
    with contextlib.suppress(ValueError):
        day = date.fromisoformat(asked.get("on", ""))
        asked["asOf"] = f"{day}T23:59:59.999999Z"
    if asked.get("format") == "csv":
        return found.download(name, actor, asked)
    context = {
        "name": name,
        "title": TITLES[name],
        "titles": TITLES,
        "page": paged(request, list(found.rows(actor, asked))),
    }
    if name in ("costs", "charges"):
        names = {"teams": teams.names(), "products": dict(Product.objects.values_list("id", "name"))}
        return render(request, f"compliance/{name}.html", context | names | {"this_month": f"{clock.now():%Y-%m}"})
    connections = list(Connection.objects.values_list("id", flat=True))
    passes = Pass.objects.filter(connection_id__in=connections).defer("principals")
    return render(
        request, "compliance/readers.html", context | {"connections": connections, "passes": passes, "day": day}
    )
