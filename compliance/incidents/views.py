from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agreements.models import Agreement
from agreements.naming import named
from compliance.incidents import commands, events, queries, reach, story, wording
from compliance.incidents.models import OPEN, RESOLVED, Incident
from contracts import queries as registry
from contracts.models import Contract, Product
from contracts.runs import queries as runs
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.people.queries import actor_names
from meshgov.core.teams import queries as teams
from meshgov.core.web.forms import Form, Paragraph, posted
from meshgov.core.web.pages import actor_of, done, only, paged


@dataclass(frozen=True)
class Titled:
    incident: Incident
    title: str

    @property
    def state(self) -> tuple[str, str]:
        """Its word and its tone."""
        if self.incident.resolved_at:
            return wording.CAUSES[self.incident.cause], "good" if self.incident.cause == events.REPAIRED else "plain"
        return ("Acknowledged", "warn") if self.incident.acknowledged_at else ("Open", "bad")


def titled(incidents: Iterable[Incident]) -> list[Titled]:
    rows = list(incidents)
    names = dict(Contract.objects.filter(id__in={row.contract_id for row in rows}).values_list("id", "name"))
    return [Titled(row, wording.title(row, names.get(row.contract_id, ""))) for row in rows]


def incidents(request: HttpRequest) -> HttpResponse:
    rows = queries.filtered(request.GET.get("status", ""), request.GET.get("dataContractId", ""))
    rows = rows.filter(team_id=team) if (team := request.GET.get("teamId")) else rows
    page = paged(request, rows.order_by(F("resolved_at").desc(nulls_first=True), "-position"))
    context = {
        "page": page,
        "rows": titled(page),
        "teams": teams.names(),
        "statuses": {OPEN: "Open", RESOLVED: "Resolved"},
        "contract": Contract.objects.filter(id=request.GET.get("dataContractId", "")).first(),
    }
    return render(request, "incidents/incidents.html", context)


class CommentForm(Form):
    comment = Paragraph("Comment", "It stays in the log, and goes to the provider and the consumers affected.")


def incident(request: HttpRequest, id: str) -> HttpResponse:
    found, actor, form = queries.incident(id), actor_of(request), CommentForm(posted(request))
    if form.is_valid():
        with form.refusals():
            if "acknowledge" in request.POST:
                commands.acknowledge(actor, id, form.cleaned_data["comment"])
                return done(request, "It is acknowledged.", "incident", id)
            commands.comment(actor, id, form.cleaned_data["comment"])
            return done(request, "Your comment is added.", "incident", id)
    contract, page = registry.contracts().filter(id=found.contract_id).first(), paged(request, story.agreements(found))

    def what_fails(row: Agreement) -> list[str]:
        assert contract
        hits = (one for one in found.checks if reach.reaches(one, row, contract.version.spec))
        return list(dict.fromkeys(one.place for one in hits if one.place))

    ways = story.downstream(found)
    context = {
        "one": titled([found])[0],
        "incident": found,
        "contract": contract,
        "form": form,
        "page": page,
        "affected": [(row, what_fails(row.agreement) if contract else []) for row in named(page)],
        "ways": ways,
        "products": dict(Product.objects.values_list("id", "name")) if ways else {},
        "teams": teams.names(),
        "timeline": list(story.timeline(found)),
        "taken_by": actor_names([found.acknowledged_by])[found.acknowledged_by] if found.acknowledged_by else "",
        "run": runs.summaries(found.contract_id).first() if contract and not found.resolved_at else None,
        "may_comment": commands.may_comment(actor, found),
        "may_acknowledge": not (found.acknowledged_at or found.resolved_at) and commands.answers_for(actor, found),
    }
    return render(request, "incidents/incident.html", context, status=form.http_status)


class ClosingForm(Form):
    comment = Paragraph("Why it can be closed", "It stays in the log.", required=True)


@only(COMPLIANCE)
def close(request: HttpRequest, id: str) -> HttpResponse:
    found, form = queries.incident(id), ClosingForm(posted(request))
    if form.is_valid():
        with form.refusals():
            commands.close(actor_of(request), id, form.cleaned_data["comment"])
            return done(request, f"{id} is closed.", "incident", id)
    about = f"{titled([found])[0].title}."
    about += " If a monitor still finds it so, it opens a new incident." * (found.kind != events.FORCED)
    return form.page(request, f"Close {id}?", "Close the incident", reverse("incident", args=[id]), about=about)
