"""Each service level in each month."""

from collections.abc import Iterator

from django.db.models import Q

from agreements.models import BINDING, Agreement
from agreements.queries import consumed_by
from compliance.levels import attainment
from compliance.levels.models import MET, MISSED, UNKNOWN, Promise
from compliance.reports import filters
from compliance.reports.consumers import Consumed
from compliance.reports.report import Asked, Report, concerning
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.values import Json

RESULTS = {MISSED: "Missed", UNKNOWN: "Unknown", MET: "Met"}


def _gives_or_was_given(party: Actor) -> Q:
    """A contract's own promises are given to whoever has an agreement on it."""
    consumed = Agreement.objects.filter(consumed_by(party))
    standard = Q(access_id="", contract_id__in=consumed.filter(state__in=BINDING).values("contract_id"))
    maybe = Promise.objects.filter(consumer_team="", access_id__in=consumed.filter(consumer_team="").values("id"))
    own = Consumed(party)
    personal = Q(id__in=[p.id for p in maybe.defer("memory") if own.any_of([p.access_id], p.began_at, p.ended_at)])
    return Q(team_id__in=party.teams) | Q(consumer_team__in=party.teams) | standard | personal


def _rows(actor: Actor, asked: Asked) -> Iterator[Json]:
    now, wanted = clock.now(), asked.get("month", "")
    promises = Promise.objects.filter(concerning(actor, asked, _gives_or_was_given))
    for month in attainment.months(promises, now):
        if wanted in ("", month):
            rows = (found.dump() for found in attainment.of_month(promises, month, now))
            yield from sorted(rows, key=lambda row: list(RESULTS).index(row["result"]))


SLA = Report(
    attainment.COLUMNS,
    _rows,
    (filters.MONTH, filters.choice("result", "Any result", RESULTS), filters.exactly("dataContractId", "Contract")),
)
