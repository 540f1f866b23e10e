from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from compliance.policies import commands, queries
from compliance.policies.catalogue import CATALOGUE
from compliance.policies.models import BLOCK, WARN, Policy
from compliance.policies.report import COLUMNS
from compliance.policies.survey import survey
from compliance.policies.vocabulary import CONTRACT, SUBJECTS
from compliance.reports.report import Report
from contracts.models import Contract
from meshgov.core import clock
from meshgov.core.errors import Invalid
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.people.queries import actor_names
from meshgov.core.values import Json, require_storable
from meshgov.core.web.forms import Form, Paragraph, identifier, line, posted
from meshgov.core.web.pages import actor_of, deletion, done, only, paged

OFF = "off"
SETTINGS = {WARN: "Warn", BLOCK: "Block", OFF: "Off"}
MOST_PREVIEWED = 15
_OUTCOMES = {WARN: "now warns", BLOCK: "now blocks", OFF: "is switched off"}
_LABELS = {key: subject.label for key, subject in SUBJECTS.items()}
_BOX = {"rows": 6, "class": "code", "spellcheck": "false", "autocapitalize": "off"}


def _setting(policy: Policy) -> str:
    return policy.effect if policy.enabled else OFF


def policies(request: HttpRequest) -> HttpResponse:
    stored = Policy.objects.in_bulk()
    context = {
        "tallies": survey([policy for policy in stored.values() if policy.enabled], actor_of(request), clock.now()),
        "off": [
            *(policy for policy in stored.values() if not policy.enabled),
            *(queries.ready_made(id) for id in CATALOGUE if id not in stored),
        ],
        "labels": _LABELS,
    }
    return render(request, "policies/policies.html", context)


def policy(request: HttpRequest, id: str) -> HttpResponse:
    actor, found = actor_of(request), queries.stored_or_ready(id)
    (tally,) = survey([found], actor, clock.now())
    if request.GET.get("format") == "csv":
        rows = [failure.dump() for failure in tally.failures]
        return Report(COLUMNS, lambda *_: rows).download("policy", actor, {})
    overrides = queries.overrides(found)
    context = {
        "policy": found,
        "tally": tally,
        "page": paged(request, tally.failures),
        "overrides": overrides,
        "people": actor_names(filter(None, [found.saved_by, *(one.actor for one in overrides)])),
        "contracts": dict(Contract.objects.values_list("id", "name")) if overrides else {},
        "label": _LABELS[found.subject],
        "setting": _setting(found),
    }
    return render(request, "policies/policy.html", context)


@only(COMPLIANCE)
@require_POST
def switch(request: HttpRequest, id: str) -> HttpResponse:
    if (setting := request.POST.get("setting", "")) not in SETTINGS:
        raise Invalid("invalid-content", "Choose whether the policy warns, blocks or is off.")
    saved = commands.switch(actor_of(request), id, None if setting == OFF else setting)
    return done(request, f"“{saved}” {_OUTCOMES[setting]}.", "policy", id)


class PolicyForm(Form):
    name = line("Name", "Say what must hold, such as “Every product has a tag”.", required=True)
    applies_to = forms.ChoiceField(label="Applies to", choices=list(_LABELS.items()))
    rule = Paragraph(
        "Rule", "In CEL. It must come out as true for whatever is in order.", required=True, widget=forms.Textarea(_BOX)
    )
    message = Paragraph("Message", "What somebody who does not meet it should do.", rows=2, max_length=1000)
    setting = forms.ChoiceField(label="Effect", choices=list(SETTINGS.items()), widget=forms.RadioSelect)
    id = identifier("products-tagged")

    def policy(self, id: str, effect: str) -> Policy:
        data = self.cleaned_data
        is_on = data["setting"] != OFF
        return commands.drafted(id, data | {"id": id, "effect": data["setting"] if is_on else effect, "enabled": is_on})


@only(COMPLIANCE)
def edit(request: HttpRequest, id: str = "") -> HttpResponse:
    current = queries.stored_or_ready(id) if id else None
    initial = {"applies_to": CONTRACT, "setting": WARN}
    if current:
        initial = {"name": current.name, "rule": current.rule, "message": current.message}
        initial |= {"applies_to": current.subject, "setting": _setting(current)}
    form = PolicyForm(posted(request), initial=initial).for_id(id).based_on(initial)
    if form.is_valid():
        with form.refusals():
            drafted = form.policy(id or form.new_id(Policy), current.effect if current else WARN)
            saved = commands.edit(actor_of(request), drafted)
            return done(request, f"“{saved}” is saved, and {_OUTCOMES[_setting(saved)]}.", "policy", saved.id)
    context = {
        "form": form,
        "title": f"Edit “{current}”" if current else "New policy",
        "back": reverse("policy", args=[id]) if id else reverse("policies"),
        "subjects": SUBJECTS,
    }
    return render(request, "policies/edit.html", context, status=form.http_status)


@only(COMPLIANCE)
@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    """What the editor shows beside the rule."""
    # The same text as the form would save, so that both name the same place.
    rule, context = request.POST.get("rule", "").replace("\r\n", "\n").strip(), Json()
    try:
        if rule:
            require_storable(rule)
            drafted = commands.drafted("preview", {"appliesTo": request.POST.get("applies_to"), "rule": rule})
            (tally,) = survey([drafted], actor_of(request), clock.now())
            shown = tally.failures[:MOST_PREVIEWED]
            context = {"tally": tally, "failures": shown, "more": len(tally.failures) - len(shown)}
    except Invalid as error:
        context = {"mistake": error.detail}
        if error.facts:
            text, at = rule.split("\n")[error.facts["line"] - 1], error.facts["column"] - 1
            context["excerpt"] = text[max(at - 80, 0) : at], text[at : at + 1] or " ", text[at + 1 : at + 80]
    return render(request, "policies/preview.html", context)


@only(COMPLIANCE)
def delete(request: HttpRequest, id: str) -> HttpResponse:
    consequence = (
        "It stops warning and blocking at once, and stays in the log. To keep its rule, switch it off instead."
    )
    return deletion(request, queries.policy(id), commands.delete_policy, consequence, "policy", "policies")
