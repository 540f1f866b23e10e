"""The gate in the portal: the editor's live check, a proposal's page, and what one can do there."""

from collections.abc import Callable
from typing import Any
from uuid import uuid4

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from agreements.gate import impact, proposals, verdict
from agreements.gate.impact import Hit
from agreements.gate.models import OPEN, Proposal
from agreements.naming import named
from contracts import queries as registry
from contracts.candidates import Candidate, with_head
from contracts.changes import guide
from contracts.changes.comparison import Comparison
from contracts.commands.contracts import put_contract, require_owner_for_emergency
from contracts.commands.ownership import require_editor
from contracts.formats.loading import READERS, Loaded, load, load_value
from contracts.formats.markdown import escaped
from contracts.models import Contract, Version
from contracts.spec import findings
from contracts.spec.model import ACTIVE, DRAFT
from contracts.spec.reading import to_yaml
from contracts.views.compare import side_by_side
from contracts.views.downloads import attachment
from contracts.views.editor import editor
from meshgov.core import clock
from meshgov.core.errors import Invalid, MeshError
from meshgov.core.people.queries import actor_names
from meshgov.core.shapes import parse
from meshgov.core.teams.models import team_name
from meshgov.core.values import Json
from meshgov.core.web.forms import Form, Paragraph, posted
from meshgov.core.web.pages import actor_of, done

MAX_SHOWN = 50


def standings(hits: list[Hit]) -> list[dict[str, Any]]:
    now, people = clock.now(), actor_names(hit.notice.answered_by for hit in hits if hit.notice and hit.notice.answer)
    return [
        {
            "hit": hit,
            "row": row,
            "is_cleared": hit.is_cleared(now),
            "by": hit.notice and people.get(hit.notice.answered_by),
        }
        for hit, row in zip(hits, named(hit.agreement for hit in hits), strict=True)
    ]


def judged(candidate: Candidate) -> dict[str, Any]:
    hits = impact.hits(candidate.spec.id, candidate.change.findings, clock.now()) if candidate.change else []
    answer = verdict.verdict_on(candidate, clock.now())
    return {
        "answer": answer,
        "changes": answer["findings"][:MAX_SHOWN],
        "standings": standings(hits),
        "is_unannounced": any(not consumer["announced"] for consumer in answer["affected"]),
        "is_draft": candidate.is_draft,
        "contract": candidate.current,
    }


@require_POST
def check(request: HttpRequest, id: str = "") -> HttpResponse:
    """What the editor shows beside the text."""
    text, context = request.POST.get("text", ""), dict[str, Any]()
    problems: list[findings.Finding] = []
    try:
        if text.strip():
            loaded = load(text.encode(), stem=id)
            problems = list(loaded.reviewed())
            context["read_as"] = "" if loaded.report.is_native else READERS[loaded.format][0]
            if not loaded.report.obstacles and loaded.has_id:
                context |= judged(Candidate.of(id or loaded.contract.id, loaded))
    except MeshError as error:
        problems.append(findings.of_refusal(error))
    problems.sort(key=lambda problem: problem.rule.level != findings.ERROR)
    may_force = bool(context.get("contract")) and actor_of(request).owns(context["contract"].team_id)
    context |= {"problems": problems[:MAX_SHOWN], "total": len(problems), "is_empty": not text.strip()}
    return render(request, "gate/check.html", context | {"may_force": may_force})


class CandidateForm(Form):
    text = forms.CharField(widget=forms.HiddenInput, strip=False)
    reason = Paragraph("Why?", required=True)


def _candidate_form(request: HttpRequest, contract: Contract, reason: str = "") -> tuple[CandidateForm, Loaded]:
    """The candidate comes from the editor, or is a draft. Either way it is carried in the form, as a live version."""
    number = request.GET.get("version", "")
    if not (text := request.POST.get("text") or (number and to_yaml(registry.version(contract, number).document))):
        raise Invalid("no-candidate", "Write the new version in the editor first, or save it as a draft.")
    loaded = _as_live(load(text.encode(), stem=contract.id))
    data = request.POST if "reason" in request.POST else None
    return CandidateForm(data, initial={"text": text, "reason": reason}), loaded


def _as_live(loaded: Loaded) -> Loaded:
    return load_value(with_head(loaded.document, status=ACTIVE)) if loaded.contract.state == DRAFT else loaded


def _confirmation(request: HttpRequest, form: Form, contract: Contract, loaded: Loaded, **words: Any) -> HttpResponse:
    context = judged(Candidate.of(contract.id, loaded)) | {"form": form} | words
    return render(request, "gate/confirm.html", context, status=form.http_status)


def propose(request: HttpRequest, id: str) -> HttpResponse:
    require_editor(actor := actor_of(request), contract := registry.contract(id))
    standing = impact.open_proposal(id)
    form, loaded = _candidate_form(request, contract, standing.reason if standing else "")
    if form.is_valid():
        with form.refusals():
            body = {"dataContractId": id, "candidate": loaded.document, "reason": form.cleaned_data["reason"]}
            body["baseVersion"] = contract.version.number
            saved = proposals.put_proposal(
                actor, standing.id if standing else str(uuid4()), parse(proposals.ProposalBody, body)
            )
            return done(request, "The change is announced, and the consumers' notice runs.", "proposal", saved.id)
    about = "Each consumer that it breaks finds it in their inbox. Publish once they agree, or their notice ends."
    about += " This replaces the open proposal: what was announced keeps its notice." * bool(standing)
    title = f"Announce version {loaded.contract.version} of {contract}"
    return _confirmation(request, form, contract, loaded, title=title, about=about, button="Announce it")


def force(request: HttpRequest, id: str) -> HttpResponse:
    require_owner_for_emergency(actor := actor_of(request), contract := registry.contract(id))
    form, loaded = _candidate_form(request, contract)
    if form.is_valid():
        with form.refusals():
            version = put_contract(actor, id, loaded, emergency=form.cleaned_data["reason"])
            return done(request, f"Version {version.number} is published, and its consumers are told.", "contract", id)
    about = "These consumers break now, without notice. They are told at once, and your reason stays in the log."
    title = f"Publish version {loaded.contract.version} of {contract} in an emergency"
    return _confirmation(request, form, contract, loaded, title=title, about=about, button="Publish now", danger=True)


def _comparison(proposal: Proposal) -> Comparison | None:
    """From the version that it was announced against. That is gone if the contract was deleted."""
    base = Version.objects.filter(contract_id=proposal.contract_id, number=proposal.base_version).first()
    return Comparison(base.spec, load_value(proposal.candidate).contract) if base else None


def _as_candidate(proposal: Proposal) -> Candidate:
    return Candidate.of(proposal.contract_id, _as_live(load_value(proposal.candidate)))


def proposal(request: HttpRequest, id: str) -> HttpResponse:
    actor, found = actor_of(request), proposals.proposal(id)
    contract, comparison = registry.contracts().filter(id=found.contract_id).first(), _comparison(found)
    everyone = standings(impact.announced(found))
    mine = [one for one in everyone if proposals.may_answer(actor, one["hit"].agreement)]
    for one in mine:
        one["sql"] = verdict.sql_for(one["hit"], comparison.matching) if comparison else ""
    context: Json = {
        "proposal": found,
        "contract": contract,
        "provider": team_name(contract.team_id) if contract else "",
        "author": actor_names([found.created_by])[found.created_by],
        "standings": everyone,
        "mine": mine,
        "changes": found.findings[:MAX_SHOWN],
        "sides": side_by_side(comparison) if comparison else [],
    }
    if contract and found.state == OPEN:
        context["answer"] = verdict.verdict_on(_as_candidate(found), clock.now())
        context["may_edit"] = actor.writes_for(contract.team_id)
    return render(request, "gate/proposal.html", context)


def migration_guide(request: HttpRequest, id: str) -> HttpResponse:
    found, comparison = proposals.proposal(id), _comparison(proposals.proposal(id))
    consumers = verdict.consumers(impact.announced(found), clock.now(), comparison.matching if comparison else None)
    result: Json = {
        "reason": found.reason,
        "findings": [finding.dump() for finding in found.findings],
        "affected": consumers,
    }
    title = escaped(f"Migration guide: {found.contract_id} {found.base_version} to {found.version}")
    return attachment(
        guide.markdown(result, f"# {title}"), f"{found.contract_id} migration", found.version, ".md", "text/markdown"
    )


def revise(request: HttpRequest, id: str) -> HttpResponse:
    found = proposals.proposal(id)
    return editor(request, found.contract_id, proposed=found.candidate)


def _attempt(request: HttpRequest, id: str, message: str, act: Callable[[], object]) -> HttpResponse:
    """For a lone button, which has no form to show a refusal in."""
    try:
        act()
    except MeshError as error:
        if error.status != 409:
            raise
        messages.error(request, error.detail)
        return redirect("proposal", id)
    return done(request, message, "proposal", id)


@require_POST
def publish(request: HttpRequest, id: str) -> HttpResponse:
    found = proposals.proposal(id)

    def act() -> None:
        proposals.require_proposer(actor_of(request), id, None)
        proposals.require_as_read(found, _revision(request))
        put_contract(actor_of(request), found.contract_id, _as_live(load_value(found.candidate)))

    return _attempt(request, id, f"Version {found.version} is published.", act)


def _revision(request: HttpRequest) -> int:
    text = request.GET.get("revision", "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0


def _answer(request: HttpRequest, reason: str = "") -> proposals.AnswerBody:
    return parse(
        proposals.AnswerBody, {"accessId": request.GET.get("access"), "revision": _revision(request), "reason": reason}
    )


@require_POST
def accept(request: HttpRequest, id: str) -> HttpResponse:
    message = "You have agreed. The change may now be published at any time."
    return _attempt(request, id, message, lambda: proposals.accept(actor_of(request), id, _answer(request)))


class ReasonForm(Form):
    reason = Paragraph("Why?", required=True)


def object_to(request: HttpRequest, id: str) -> HttpResponse:
    found, form = proposals.proposal(id), ReasonForm(posted(request))
    proposals.answerable(actor_of(request), _answer(request).access_id)
    if form.is_valid():
        with form.refusals():
            proposals.object_to(actor_of(request), id, _answer(request, form.cleaned_data["reason"]))
            return done(request, "Your objection is on the proposal, for all to see.", "proposal", id)
    about = "The provider and the other consumers see it. Your notice runs on, so be ready for the change all the same."
    return form.page(
        request, f"Object to version {found.version}", "Object", reverse("proposal", args=[id]), about=about
    )


def withdraw(request: HttpRequest, id: str) -> HttpResponse:
    proposals.require_proposer(actor_of(request), id, None)
    found, form = proposals.proposal(id), ReasonForm(posted(request))
    if form.is_valid():
        with form.refusals():
            proposals.withdraw(actor_of(request), id, form.cleaned_data["reason"])
            return done(request, "The proposal is withdrawn.", "proposal", id)
    about = "Consent and notice that were given for it no longer count. To change it and keep them, edit it instead."
    title, back = f"Withdraw the proposal for version {found.version}", reverse("proposal", args=[id])
    return form.page(request, title, "Withdraw", back, about=about, danger=True)
