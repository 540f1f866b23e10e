"""Lets the pages of contracts, products and agreements show the policies that they do not meet."""

from django import template

from agreements.commands.submissions import AccessSubmission
from agreements.models import Agreement
from contracts.commands.submissions import ContractSubmission, ProductSubmission
from contracts.models import Product, Version
from contracts.spec.model import RETIRED
from meshgov.core.submissions import Breach

register = template.Library()


@register.simple_tag
def policy_breaches(of: Agreement | Product | Version) -> list[Breach]:
    """None for what has ended."""
    if isinstance(of, Agreement):
        return AccessSubmission.of(of).breaches() if of.is_waiting or of.is_binding else []
    if of.status == RETIRED:
        return []
    return (ProductSubmission.stored(of) if isinstance(of, Product) else ContractSubmission.stored(of)).breaches()


@register.filter
def blocking(breaches: list[Breach]) -> bool:
    return any(breach.blocks for breach in breaches)
