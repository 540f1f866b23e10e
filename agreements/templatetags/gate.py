"""Lets the registry's and the agreements' pages show what the gate knows."""

from typing import Any

from django import template

from agreements.gate import impact
from agreements.gate.models import Proposal
from agreements.gate.views.shared import judged
from contracts.candidates import Candidate
from contracts.formats.loading import load_value
from contracts.models import Version
from meshgov.core.actors import Actor

register = template.Library()
register.simple_tag(impact.open_proposal)


@register.simple_tag
def past_proposals(contract_id: str) -> list[Proposal]:
    return list(
        Proposal.objects.filter(contract_id=contract_id)
        .exclude(closed_at=None)
        .defer("candidate", "findings")
        .reverse()[:20]
    )


@register.inclusion_tag("gate/draft.html")
def draft_verdict(version: Version, may_edit: bool, actor: Actor) -> dict[str, Any]:
    candidate = Candidate(load_value(version.spec.data), version.contract)
    return judged(candidate, actor) | {"version": version, "may_edit": may_edit} if candidate.comparison else {}
