"""What the gate puts into a person's inbox."""

from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet

from agreements import queries
from agreements.gate import impact
from agreements.gate.impact import Hit
from agreements.gate.models import OBJECTED, OPEN, Notice, Override, Proposal
from agreements.gate.views.shared import standings
from agreements.models import BINDING, Agreement
from agreements.naming import named
from contracts.models import Contract
from meshgov.core import clock
from meshgov.core.actors import Actor

EMERGENCIES_COUNTED_FOR, EMERGENCIES_SHOWN_FOR = timedelta(days=7), timedelta(days=30)


def _mine(actor: Actor) -> QuerySet[Agreement]:
    return Agreement.objects.filter(queries.consumed_by(actor))


def _notices(actor: Actor) -> list[Notice]:
    rows = Notice.objects.filter(proposal__state=OPEN, agreement__in=_mine(actor).filter(state__in=BINDING))
    return list(rows.select_related("agreement", "proposal").defer("proposal__candidate", "proposal__findings"))


def _is_unanswered(notice: Notice) -> bool:
    return not notice.answer and not all(item.accepted for item in notice.announced)


def _overrides(actor: Actor) -> QuerySet[Override]:
    return Override.objects.filter(Q() if actor.is_compliance else Q(agreement__in=_mine(actor)))


def size(actor: Actor) -> int:
    recent = _overrides(actor).filter(at__gte=clock.now() - EMERGENCIES_COUNTED_FOR)
    return sum(map(_is_unanswered, _notices(actor))) + recent.count()


def sections(actor: Actor) -> dict[str, Any]:
    now = clock.now()
    changes = standings([Hit(notice.agreement, notice.findings, notice) for notice in _notices(actor)])
    overrides = list(
        _overrides(actor).filter(at__gte=now - EMERGENCIES_SHOWN_FOR).select_related("agreement").reverse()
    )
    own = Contract.objects.filter(team_id__in=actor.teams)
    proposed = []
    for proposal in Proposal.objects.filter(state=OPEN, contract_id__in=own.values("id")).defer("candidate"):
        hits = [hit for hit in impact.announced(proposal) if hit.agreement.is_binding]
        waiting = sum(not hit.is_cleared(now) for hit in hits)
        objections = sum(bool(hit.notice and hit.notice.answer == OBJECTED) for hit in hits)
        proposed.append(
            {
                "proposal": proposal,
                "contract": own.get(id=proposal.contract_id),
                "waiting": waiting,
                "objections": objections,
            }
        )
    return {
        "unanswered": [one for one in changes if _is_unanswered(one["hit"].notice)],
        "answered": [one for one in changes if not _is_unanswered(one["hit"].notice)],
        "emergencies": list(zip(overrides, named(override.agreement for override in overrides), strict=True)),
        "proposed": proposed,
    }
