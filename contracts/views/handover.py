from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from contracts import queries
from contracts.commands import handover
from meshgov.core.people.models import ADMIN
from meshgov.core.teams import queries as teams
from meshgov.core.web.forms import Form, choose, posted
from meshgov.core.web.pages import actor_of, done, only
from meshgov.core.words import listed


class HandoverForm(Form):
    team_id = forms.ChoiceField(
        label="New owner",
        help_text="It also gets the tables on their connections. Each contract gets a new version that names it. "
        "Automatic approval is switched off, and requests that wait must be approved anew.",
    )


@only(ADMIN)
def hand_over(request: HttpRequest, id: str) -> HttpResponse:
    product, form, names = queries.product(id), HandoverForm(posted(request)), teams.names()
    choose(form.fields["team_id"], {"": "Choose a team"} | {k: v for k, v in names.items() if k != product.team_id})
    if form.is_valid():
        with form.refusals():
            handover.hand_over(actor_of(request), id, form.cleaned_data["team_id"])
            return done(request, f"{product} now belongs to {names[form.cleaned_data['team_id']]}.", "product", id)
    moving = handover.bundle(product)
    along = [
        *(f"the contract {one}" for one in moving.contracts),
        *(f"the product {one}" for one in moving.products[1:]),
    ]
    about = f"With it go {listed([*along, 'all its agreements'], most=20)}. Nobody's access changes."
    return form.page(
        request, f"Hand {product} to another team", "Hand it over", reverse("product", args=[id]), about=about
    )
