"""Lets the registry's pages show agreements, of which the registry itself knows nothing."""

from django import template
from django.db.models import Q

from agreements import leavers, queries
from agreements.assessment import standard_terms
from agreements.gate import inbox as gate
from agreements.models import BINDING, Agreement
from agreements.naming import Named, named
from agreements.review import service as review
from agreements.views.inbox import tasks
from contracts.spec.model import Column, Contract
from meshgov.core.actors import Actor
from meshgov.core.people.models import User

register = template.Library()


@register.simple_tag
def inbox_size(actor: Actor) -> int:
    return sum(map(len, tasks(actor).values())) + gate.size(actor) + review.is_asked(actor)


@register.simple_tag
def remainder(person: User) -> list[str]:
    return leavers.in_words(leavers.remainder(person))


@register.simple_tag
def readers(**where: str) -> list[Named]:
    return named(Agreement.objects.filter(state__in=BINDING, **where))


@register.simple_tag
def my_agreements(actor: Actor, product_id: str) -> list[Named]:
    return named(queries.live().filter(queries.consumed_by(actor), product_id=product_id))


@register.simple_tag
def my_products(actor: Actor) -> set[str]:
    """The products that this person can read today."""
    real = Q(provisioning_status="provisioned") | Q(inherited=True)
    return set(
        Agreement.objects.filter(queries.consumed_by(actor), real, active=True).values_list("product_id", flat=True)
    )


@register.simple_tag
def team_agreements(team_id: str) -> list[Named]:
    return named(queries.live().filter(Q(consumer_team=team_id) | Q(provider_team=team_id)))


@register.filter
def price(contract: Contract) -> str:
    return str(standard_terms(contract).price or "Free")


@register.filter
def traits(column: Column) -> str:
    marks = {"key": column.primary_key, "unique": column.unique, "never empty": column.required}
    return ", ".join(
        filter(None, [column.logical_type or column.physical_type, *(mark for mark, holds in marks.items() if holds)])
    )


@register.filter
def script(statements: list[str]) -> str:
    return "\n".join(f"{statement};" for statement in statements)
