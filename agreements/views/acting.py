"""The pages on which people ask for access, and answer."""

from typing import Any
from uuid import uuid4

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from agreements import approvals, assessment, queries, rules
from agreements.commands import negotiation
from agreements.commands.actions import ACTIONS
from agreements.commands.lifecycle import REASSESS_AFTER
from agreements.commands.negotiation import Answer
from agreements.commands.submissions import AccessSubmission
from agreements.models import Agreement
from agreements.naming import named
from agreements.projectors import take_deal
from agreements.representation import lacks_role
from agreements.terms import PROVIDER, AccessBody, Approval, Consumer, Deal
from agreements.views.terms_form import TermsForm
from contracts import queries as registry
from contracts.models import Product
from contracts.queries import Outlet
from meshgov.core import clock
from meshgov.core.actors import SYSTEM, Actor
from meshgov.core.connections.queries import covering
from meshgov.core.errors import MeshError, NotFound
from meshgov.core.people.models import ADMIN
from meshgov.core.people.queries import emails, with_role
from meshgov.core.shapes import Labels, parse
from meshgov.core.teams import queries as teams
from meshgov.core.teams.models import team_name
from meshgov.core.templatetags.portal import last_day, on_day
from meshgov.core.web.forms import Form, Paragraph, day, posted
from meshgov.core.web.pages import actor_of, done, warn
from meshgov.core.words import listed


def _consumers(actor: Actor, outlet: Outlet) -> dict[str, tuple[str, Consumer]]:
    """For whom this person may ask, the likeliest first."""
    names, provider, connection = teams.writable(actor), outlet.product, covering(outlet.server.address)
    with_roles = connection.team_principals if connection else {}
    order = sorted(
        names, key=lambda team: (not actor.belongs_to(team), team == provider.team_id, not with_roles.get(team))
    )
    found = {f"team:{team}": (names[team], Consumer(team_id=team)) for team in order}
    for product in Product.objects.filter(team_id__in=actor.teams).exclude(id=provider.id).defer("document"):
        found[f"product:{product.id}"] = (
            f"{names[product.team_id]}, for the product {product}",
            Consumer(data_product_id=product.id),
        )
    return found | {"me": ("Only myself", Consumer(user_id=emails([actor.id])[actor.id]))}


def request_access(request: HttpRequest, id: str) -> HttpResponse:
    actor, product = actor_of(request), registry.product(id)
    first = product.ports.first()
    outlet = registry.outlet(id, request.GET.get("port") or (first.name if first else ""))
    consumers = _consumers(actor, outlet)
    chosen = request.POST["consumer"] if request.POST.get("consumer") in consumers else next(iter(consumers))
    stated = consumers[chosen][1]
    consumer = assessment.consumer_of(stated)
    # The id is made with the form, so that sending it twice makes one request.
    form = TermsForm(
        request, posted(request), outlet, consumer, assessment.standard_terms(outlet.spec), id=str(uuid4())
    )
    form.fields["id"] = forms.CharField(widget=forms.HiddenInput)
    form.fields["consumer"] = forms.ChoiceField(
        label="Who is it for?", choices=[(key, pair[0]) for key, pair in consumers.items()]
    )
    parties = {"provider": {"dataProductId": id, "outputPortId": outlet.port.name}, "consumer": stated.dump()}
    is_preview = "HX-Request" in request.headers
    # The page still offers the roles of the consumer that was chosen before.
    switched = is_preview and request.POST.get("principal_of") != chosen
    if switched:
        form.data = request.POST.copy()
        form.data["principal"] = form.initial["principal"] or ""
    if form.is_valid_with(form.promises) and not is_preview:
        with form.refusals():
            agreement = negotiation.put_access(
                actor, form.cleaned_data["id"], parse(AccessBody, parties | form.offer())
            )
            return _sent(request, agreement)
    context = {
        "form": form,
        "outlet": outlet,
        "forecast": _forecast(actor, form, parties | {"consumer": consumer.dump()}),
        "existing": named(queries.live().filter(queries.consumed_by(actor), product_id=id, port=outlet.port.name)),
        "provider": team_name(product.team_id),
        "chosen": chosen,
        "switched": switched,
    }
    if is_preview:
        return render(request, "agreements/preview.html", context)
    return render(request, "agreements/request.html", context, status=form.http_status)


def _forecast(actor: Actor, form: TermsForm, parties: dict[str, Any]) -> dict[str, Any]:
    """Who would have to approve the form as it stands, worked out by the rules that will judge it."""
    if not form.is_bound or "columns" in form.errors:
        return {}
    offer, now = form.offer(), clock.now()
    offer["info"]["purpose"] = offer["info"]["purpose"] or "-"
    try:
        deal, basis = assessment.assess(parse(Deal, parties | offer), now.date())
    except MeshError as error:
        return {"problem": error.detail}
    draft = Agreement(id=form.data.get("id", ""), revision=1, labels=Labels(), requesters=[actor.id])
    take_deal(draft, deal, basis)
    breaches = AccessSubmission.of(draft).breaches()
    if automatic := assessment.approves_itself(deal, basis, now.date() + REASSESS_AFTER):
        draft.approvals.append(Approval(by=SYSTEM.id, at=now, capacities=[PROVIDER]))
    restricted = [reading.path for reading in basis.readings if reading.classification == "restricted"]
    return {
        "automatic": automatic,
        "breaches": breaches,
        "is_blocked": any(breach.blocks for breach in breaches),
        "seats": approvals.Directory().seats(draft),
        "restricted": restricted,
        "lacks_role": lacks_role(draft),
        "admins": with_role(ADMIN),
        "deal": deal,
        "count": len(basis.readings),
    }


def _sent(request: HttpRequest, agreement: Agreement) -> HttpResponse:
    response = done(request, _outcome(agreement), "agreement", agreement.id)
    # The page of a request that waits shows them itself.
    if agreement.is_binding:
        warn(request, AccessSubmission.of(agreement).breaches())
    return response


def _outcome(agreement: Agreement) -> str:
    if agreement.state == "requested":
        return (
            f"It now waits for {listed(approvals.title(need, agreement) for need in approvals.outstanding(agreement))}."
        )
    if agreement.state == "terminating" and agreement.ends_at:
        return f"Notice is given. Access lasts until {on_day(last_day(agreement.ends_at))}."
    said = {"countered": "Your offer now waits for the consumer.", "terminated": "The agreement has ended."}
    return said.get(agreement.state, f"The request is {agreement.state}.")


class AnswerForm(Form):
    revision = forms.IntegerField(widget=forms.HiddenInput)
    reason = Paragraph("Reason", "The other side sees it, and it stays in the log.")
    next_reassessment_date = day("Next reassessment", "Empty: in a year.")


def _question(action: str, agreement: Agreement) -> tuple[str, str, str]:
    """The title, the consequence and the button."""
    (row,), now = named([agreement]), clock.now()
    notice_ends = min(filter(None, (agreement.deal.terms.notice.after(now), agreement.ends_at)))
    what = f"access to {row.product} for {row.consumer}"
    return {
        "reject": (
            f"Reject {what}?",
            "They can ask again. If other terms would do, go back and offer those.",
            "Reject",
        ),
        "withdraw": (f"Withdraw the request for {row.product}?", "You can ask again at any time.", "Withdraw"),
        "cancel": (
            f"Give notice on {what}?",
            f"Access lasts until {on_day(last_day(notice_ends))}, and is then removed. Notice cannot be taken back.",
            "Give notice",
        ),
        "revoke": (
            f"Revoke {what}?",
            "Access is removed at once, with no notice. Whatever reads it stops working.",
            "Revoke now",
        ),
        "reassess": (
            f"Is {what} still needed?",
            f"It was agreed for this purpose: {agreement.deal.info.purpose}",
            "Confirm that it is",
        ),
    }[action]


def act(request: HttpRequest, id: str, action: str) -> HttpResponse:
    if action not in ACTIONS:
        raise NotFound("unknown-action", "There is nothing at this address.")
    actor, agreement = actor_of(request), queries.agreement(id)
    # A form that was sent is shown again whatever has happened since, so that nothing typed is lost.
    (rules.require_right if request.method == "POST" else rules.require)(actor, agreement, action)
    if action in ("revise", "counter", "amend"):
        return _offer(request, agreement, action)
    if action in ("approve", "accept") and request.method != "POST":
        return redirect("agreement", id)
    form = AnswerForm(posted(request), initial={"revision": agreement.revision})
    form.fields["reason"].required = action in ("reject", "revoke")
    if action != "reassess":
        del form.fields["next_reassessment_date"]
    if form.is_valid():
        with form.refusals():
            data = form.cleaned_data
            info = {"nextReassessmentDate": data["next_reassessment_date"]} if action == "reassess" else {}
            agreement = ACTIONS[action](actor, id, Answer(revision=data["revision"], reason=data["reason"], info=info))
            return done(
                request, "The access is confirmed." if action == "reassess" else _outcome(agreement), "agreement", id
            )
    if action in ("approve", "accept"):
        # Nothing was typed, and what they need to see is the agreement as it is now.
        messages.error(request, " ".join(["Nothing was decided.", *map(str, form.non_field_errors())]))
        return redirect("agreement", id)
    title, about, button = _question(action, agreement)
    return form.page(
        request,
        title,
        button,
        reverse("agreement", args=[id]),
        about=about,
        danger=action in ("reject", "revoke", "cancel"),
    )


def _offer(request: HttpRequest, agreement: Agreement, action: str) -> HttpResponse:
    deal = agreement.deal.with_info(next_reassessment_date=None) if action == "amend" else agreement.deal
    form = TermsForm(
        request,
        posted(request),
        assessment.outlet_of(deal),
        deal.consumer,
        deal.terms,
        deal.info,
        revision=agreement.revision,
    )
    form.fields |= {name: field for name, field in AnswerForm().fields.items() if name in ("revision", "reason")}
    if form.is_valid_with(form.promises):
        with form.refusals():
            answer = Answer(
                revision=form.cleaned_data["revision"],
                reason=form.cleaned_data["reason"],
                whole_port=form.cleaned_data["whole_port"],
                **form.offer(),
            )
            agreement = ACTIONS[action](actor_of(request), agreement.id, answer)
            return _sent(request, agreement)
    side = rules.side_of(actor_of(request), agreement, action)
    context = {"form": form, "row": named([agreement])[0], "action": action, "as_provider": side == PROVIDER}
    return render(request, "agreements/offer.html", context, status=form.http_status)
