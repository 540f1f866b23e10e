"""The log, for those who must vouch for it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from agreements.models import Agreement
from agreements.naming import named
from meshgov.core.log import integrity
from meshgov.core.log.events import read
from meshgov.core.log.models import Entry
from meshgov.core.people.models import ADMIN, COMPLIANCE
from meshgov.core.people.queries import actor_names
from meshgov.core.web.pages import done, only, paged

# Each kind of resource: its name for people, and its page if everyone here may open it.
KINDS = {
    "access": ("Agreements", "agreement"),
    "datacontract": ("Contracts", "contract"),
    "proposal": ("Proposals", "proposal"),
    "dataproduct": ("Data products", "product"),
    "incident": ("Incidents", ""),
    "testresults": ("Test runs", ""),
    "team": ("Teams", "team"),
    "user": ("People", ""),
    "key": ("Keys", ""),
    "connection": ("Connections", ""),
    "webhook": ("Webhooks", ""),
}


@only(ADMIN, COMPLIANCE)
def log(request: HttpRequest) -> HttpResponse:
    wanted = {field: value for field in ("resource", "subject") if (value := request.GET.get(field, "").strip())}
    page = paged(request, Entry.objects.filter(**wanted).reverse())
    rows = [(read(entry.body), entry.hash, KINDS[entry.resource][1]) for entry in page]
    people = [recorded.actor for recorded, _, _ in rows] + [
        r.event.id for r, _, _ in rows if r.event.resource == "user"
    ]
    agreements = named(Agreement.objects.filter(id__in=[entry.subject for entry in page if entry.resource == "access"]))
    titles = {row.agreement.id: str(row) for row in agreements}
    return render(
        request,
        "auditor/log.html",
        {
            "page": page,
            "rows": rows,
            "people": actor_names(people),
            "kinds": {resource: words for resource, (words, _) in KINDS.items()},
            "agreements": titles,
        },
    )


@require_POST
@only(ADMIN, COMPLIANCE)
def verify(request: HttpRequest) -> HttpResponse:
    verdict = integrity.verify()
    if not verdict.problem:
        return done(
            request, f"The log is whole: each of its {verdict.position:,} events follows from the one before.", "log"
        )
    messages.error(request, f"The log is damaged at position {verdict.position}: {verdict.problem}.")
    return redirect("log")
