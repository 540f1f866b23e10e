"""Lets the registry's pages show agreements, of which the registry itself knows nothing."""

from django import template
from django.db.models import Q

from agreements import queries
from agreements.models import BINDING, Agreement
from agreements.views.inbox import tasks
from agreements.views.naming import Named, named
from meshgov.core.actors import Actor

register = template.Library()


@register.simple_tag
def inbox_size(actor: Actor) -> int:
    return sum(map(len, tasks(actor).values()))


@register.simple_tag
def readers(**where: str) -> list[Named]:
    return named(Agreement.objects.filter(state__in=BINDING, **where))


@register.simple_tag
def my_agreements(actor: Actor, product_id: str) -> list[Named]:
    return named(queries.live().filter(queries.consumed_by(actor), product_id=product_id))


@register.simple_tag
def my_products(actor: Actor) -> set[str]:
    """The products that this person can read today."""
    return set(Agreement.objects.filter(queries.consumed_by(actor), active=True).values_list("product_id", flat=True))


@register.simple_tag
def team_agreements(team_id: str) -> list[Named]:
    return named(queries.live().filter(Q(consumer_team=team_id) | Q(provider_team=team_id)))
