"""The pages that create and change products and contracts."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import urlencode

from contracts import queries
from contracts.commands import contracts, products
from contracts.commands.ownership import require_editor
from contracts.models import Contract, Product, Version
from contracts.spec import reading
from contracts.spec.model import DRAFT
from contracts.spec.versions import Version as Number
from contracts.views.browse import chosen_version, tables_of
from contracts.views.contract_form import ContractEditor
from contracts.views.product_form import ProductEditor
from meshgov.core.actors import Actor
from meshgov.core.errors import Invalid, Refused
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.shapes import MAX_BYTES, Json
from meshgov.core.teams import queries as teams
from meshgov.core.web.forms import Form, Paragraph, choose, posted
from meshgov.core.web.pages import actor_of, deletion, done, only
from meshgov.core.words import listed


def _own_teams(actor: Actor, current: Contract | Product | None) -> dict[str, str]:
    require_editor(actor, current)
    if own := teams.writable(actor):
        return own
    raise Refused(
        "no-team", "Products and contracts belong to a team. Ask an administrator to create one, or to add you to one."
    )


def product(request: HttpRequest, id: str = "") -> HttpResponse:
    actor, current = actor_of(request), queries.product(id) if id else None
    editor = ProductEditor(request, current, _own_teams(actor, current))
    form = editor.form
    if form.is_valid_with(editor.ports):
        with form.refusals():
            product_id = id or form.new_id(Product)
            saved = products.put_product(actor, product_id, editor.document(product_id))
            return done(request, f"{saved} is saved.", "product", product_id)
    back = reverse("product", args=[id]) if id else reverse("catalog")
    return form.page(
        request, f"Edit {current}" if id else "New data product", "Save product", back, tables=[editor.ports]
    )


def _next_draft(request: HttpRequest, contract_id: str) -> Json:
    """What an editor starts from: a draft as it is, or a published version under the next number."""
    version = chosen_version(request, contract_id)
    if version.status == DRAFT:
        return version.document
    # Past the drafts too, since saving under a draft's number would replace it.
    numbers = version.contract.versions.values_list("number", flat=True)
    return version.document | {"version": max(map(Number.parse, numbers)).next_minor()}


def _stored(request: HttpRequest, version: Version) -> HttpResponse:
    outcome = "is saved as a draft" if version.status == DRAFT else "is published"
    response = done(request, f"Version {version.number} {outcome}.", "contract", version.contract_id)
    response["Location"] += f"?{urlencode({'version': version.number})}" if version.status == DRAFT else ""
    return response


def contract(request: HttpRequest, id: str = "") -> HttpResponse:
    actor, current = actor_of(request), queries.contract(id) if id else None
    editor = ContractEditor(request, current, _next_draft(request, id) if id else None, _own_teams(actor, current))
    form = editor.form
    if form.is_valid_with(*editor.tables):
        with form.refusals():
            contract_id = id or form.new_id(Contract)
            return _stored(
                request, contracts.put_contract(actor, contract_id, reading.Document(editor.document(contract_id)))
            )
    source = reverse("contract-source", args=[id]) if id else reverse("new-contract-source")
    return form.page(
        request,
        f"New version of {current}" if id else "New contract",
        "Save contract",
        reverse("contract", args=[id]) if id else reverse("contracts"),
        tables=editor.tables,
        about="Whatever this form does not show, such as quality rules, is kept as it is." if id else "",
        other_way=(f"{source}?{request.GET.urlencode()}", "Edit as YAML" if id else "Paste or upload YAML"),
    )


class SourceForm(Form):
    text = Paragraph(
        "ODCS 3.x, as YAML or JSON",
        strip=False,
        max_length=None,
        widget=forms.Textarea({"rows": 28, "class": "code", "spellcheck": "false"}),
    )
    file = forms.FileField(label="Or a file, in its place", required=False)


def source(request: HttpRequest, id: str = "") -> HttpResponse:
    actor, current = actor_of(request), queries.contract(id) if id else None
    _own_teams(actor, current)
    text = reading.to_yaml(_next_draft(request, id)) if id else ""
    form = SourceForm(posted(request), request.FILES or None, initial={"text": text}).based_on(text)
    if form.is_valid():
        with form.refusals():
            file = form.cleaned_data["file"]
            document = reading.read(file.read(MAX_BYTES + 1) if file else form.cleaned_data["text"].encode())
            if not (contract_id := id or str(document.mapping("A contract").get("id") or "")):
                raise Invalid("invalid-contract", "The contract needs an id.")
            return _stored(request, contracts.put_contract(actor, contract_id, document))
    back = reverse("contract", args=[id]) if id else reverse("contracts")
    return form.page(request, f"New version of {current}" if id else "New contract", "Save contract", back, wide=True)


class DeclassifyForm(Form):
    columns = forms.MultipleChoiceField(label="Columns", widget=forms.CheckboxSelectMultiple)
    reason = Paragraph("Why are they less sensitive now?", required=True)


@only(COMPLIANCE)
def declassify(request: HttpRequest, id: str) -> HttpResponse:
    found, form = queries.contract(id), DeclassifyForm(posted(request))
    held = [line for _, lines in tables_of(found.version.spec) for line in lines if line.is_held_higher]
    choose(
        form.fields["columns"],
        {x.found.path: f"{x.found.path}: from {x.level} to {x.found.column.level}" for x in held},
    )
    if form.is_valid():
        with form.refusals():
            levels = contracts.declassify(
                actor_of(request), id, form.cleaned_data["columns"], form.cleaned_data["reason"]
            )
            return done(request, f"{listed(f'{path} is {level}' for path, level in levels.items())}.", "contract", id)
    about = "A column keeps its highest classification ever, until you let it fall to what this contract says now."
    if not held and not form.is_bound:
        return done(request, "No column is held higher than this version says.", "contract", id)
    return form.page(
        request, f"Declassify columns of {found}", "Declassify", reverse("contract", args=[id]), about=about
    )


def delete_product(request: HttpRequest, id: str) -> HttpResponse:
    require_editor(actor_of(request), found := queries.product(id))
    return deletion(
        request, found, products.delete_product, "It leaves the catalog. Its contracts stay.", "product", "catalog"
    )


def delete_contract(request: HttpRequest, id: str) -> HttpResponse:
    require_editor(actor_of(request), found := queries.contract(id))
    consequence = "All its versions leave the registry, and stay in the log. Its columns keep their classifications."
    return deletion(request, found, contracts.delete_contract, consequence, "contract", "contracts")
