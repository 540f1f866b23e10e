"""What each team owes and earns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal

from django.db.models import Q

from agreements.costs import billing
from agreements.costs.billing import Line
from agreements.costs.models import Charge
from compliance.reports import filters
from compliance.reports.report import Report, sees_all
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.people.queries import emails
from meshgov.core.values import Json


def _lines(actor: Actor, asked: Mapping[str, str]) -> list[Line]:
    now = clock.now()
    theirs = Q(provider_team__in=actor.teams) | Q(consumer_team__in=actor.teams) | Q(consumer_user=actor.id)
    charges = Charge.objects.filter(Q() if sees_all(actor) else theirs).select_related("agreement")
    if team := asked.get("teamId"):
        charges = charges.filter(Q(provider_team=team) | Q(consumer_team=team))
    found = (
        line for charge in charges.defer("agreement__basis", "agreement__deal") for line in billing.lines(charge, now)
    )
    return sorted(found, key=lambda line: line.month, reverse=True)


def by_agreement(actor: Actor, asked: Mapping[str, str]) -> Iterator[Json]:
    lines = _lines(actor, asked)
    addresses = emails(line.charge.consumer_user for line in lines)
    for line in lines:
        charge = line.charge
        yield {
            "month": line.month,
            "accessId": charge.agreement.id,
            "dataProductId": charge.agreement.product_id,
            "providerTeamId": charge.provider_team,
            "consumerTeamId": charge.consumer_team or None,
            "consumerUserId": addresses.get(charge.consumer_user),
            "price": str(charge.price),
            "currency": line.currency or None,
            "amount": None if line.amount is None else f"{line.amount:f}",
        }


def by_team(actor: Actor, asked: Mapping[str, str]) -> Iterator[Json]:
    sides: defaultdict[tuple[str, str, str, str], tuple[list[Line], list[Line]]] = defaultdict(lambda: ([], []))
    for line in _lines(actor, asked):
        sides[line.month, line.charge.consumer_team, line.charge.consumer_user, line.currency][0].append(line)
        sides[line.month, line.charge.provider_team, "", line.currency][1].append(line)
    addresses = emails(key[2] for key in sides)
    for month, team, user, currency in sorted(sorted(sides), key=lambda key: key[0], reverse=True):
        owed, earned = sides[month, team, user, currency]
        if (sees_all(actor) or team in actor.teams or user == actor.id) and asked.get("teamId", "") in ("", team):
            zero = sum((0 * line.amount for line in (*owed, *earned) if line.amount is not None), Decimal(0))
            yield {
                "month": month,
                "teamId": team or None,
                "userId": addresses.get(user),
                "currency": currency or None,
                "owes": f"{sum((line.amount or 0 for line in owed), zero):f}",
                "earns": f"{sum((line.amount or 0 for line in earned), zero):f}",
                "unmetered": sorted({line.charge.agreement.id for line in (*owed, *earned) if line.amount is None}),
            }


def _is_metered(row: Json) -> bool:
    return row["amount"] is not None


COSTS = Report(("month", "teamId", "userId", "currency", "owes", "earns", "unmetered"), by_team, [filters.MONTH])
CHARGES = Report(
    (
        "month",
        "accessId",
        "dataProductId",
        "providerTeamId",
        "consumerTeamId",
        "consumerUserId",
        "price",
        "currency",
        "amount",
    ),
    by_agreement,
    (
        filters.MONTH,
        filters.exactly("currency", "Currency"),
        filters.flag("metered", "Amount", "known", "not metered", _is_metered).fixed(),
    ),
)
