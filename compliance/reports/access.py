"""The agreements: all that there ever were, those to be reassessed, and how long each took to be granted."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from agreements.models import APPROVED, Agreement
from agreements.naming import Named, named
from agreements.queries import consumed_by
from compliance.reports import filters
from compliance.reports.milestones import Milestones, milestones
from compliance.reports.report import SHOWN, Asked, Report, concerning, seconds_of, time_of
from contracts.spec.classification import LEVELS
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.people.queries import emails
from meshgov.core.values import Json

IN_FORCE, UNREMOVED, PENDING, OVER = "in-force", "unremoved", "pending", "over"
STANDINGS = {IN_FORCE: "In force", UNREMOVED: "Ended, not yet removed", PENDING: "Not yet in force", OVER: "Over"}
STAGES = {
    "waiting": "Waiting for approval",
    "approved": "Waiting for the grant",
    "granted": "Granted",
}
# Each with its words and the seconds below which it ends.
TOOK = {
    "minutes": ("Under 1 hour", 3600.0),
    "hours": ("1 to 24 hours", 86400.0),
    "days": ("1 to 7 days", 7 * 86400.0),
    "weeks": ("Over a week", float("inf")),
}
_PARTIES = (
    *("accessId", "dataProductId", "outputPortId", "dataContractId", "providerTeamId"),
    *("consumerTeamId", "consumerDataProductId", "consumerUserId"),
)


def _of(actor: Actor, asked: Asked) -> QuerySet[Agreement]:
    theirs = concerning(actor, asked, lambda party: Q(provider_team__in=party.teams) | consumed_by(party))
    return Agreement.objects.filter(theirs).defer("labels", "requesters")


def _with_parties(agreements: QuerySet[Agreement]) -> Iterator[tuple[Agreement, Json]]:
    # A link by id would lead to the later one.
    later = Agreement.objects.filter(id=OuterRef("id"), generation__gt=OuterRef("generation"))
    rows = named(agreements.annotate(is_superseded=Exists(later)))
    addresses = emails(row.agreement.consumer_user for row in rows)
    for row in rows:
        yield row.agreement, _parties(row, addresses)


def _parties(row: Named, addresses: dict[str, str]) -> Json:
    a = row.agreement
    ids = (a.id, a.product_id, a.port, a.contract_id, a.provider_team, a.consumer_team, a.consumer_product)
    values = (*(id or None for id in ids), addresses.get(a.consumer_user))
    return dict(zip(_PARTIES, values, strict=True)) | {SHOWN: row}


def _standing(agreement: Agreement) -> str:
    if agreement.active:
        return IN_FORCE
    if agreement.is_waiting or agreement.is_binding:
        return PENDING
    return OVER if agreement.provisioning_status in ("", "deprovisioned") else UNREMOVED


def _access(actor: Actor, asked: Asked) -> Iterator[Json]:
    agreements = _of(actor, asked)
    rows, reached = list(_with_parties(agreements)), milestones(agreements)
    addresses = emails(approval.by for agreement, _ in rows for approval in agreement.approvals)
    for a, row in rows:
        times = reached[a.id, a.generation]
        yield row | {
            "principal": a.principal or None,
            "purpose": a.deal.info.purpose,
            "columns": a.basis.paths,
            "classification": a.basis.exposure,
            "state": a.state,
            "standing": _standing(a),
            "provisioning": a.provisioning.status if a.provisioning else None,
            "inherited": a.inherited,
            "deleted": a.deleted,
            "approvedBy": [addresses.get(approval.by, approval.by) for approval in a.approvals],
            "requestedAt": time_of(a.created_at),
            "approvedAt": time_of(times.approved),
            "grantedAt": time_of(times.granted),
            "endsAt": time_of(a.ends_at),
            "removedAt": time_of(times.removed),
        }


def _reassessments(actor: Actor, asked: Asked) -> Iterator[Json]:
    today = clock.now().date()
    due = Q(reassess_on__lte=today) if asked.get("overdue") == "true" else Q()
    for a, row in _with_parties(_of(actor, asked).filter(due, state=APPROVED).order_by("reassess_on", "position")):
        if a.reassess_on:
            yield row | {
                "purpose": a.deal.info.purpose,
                "classification": a.basis.exposure,
                "inherited": a.inherited,
                "nextReassessmentDate": a.reassess_on.isoformat(),
                "overdue": a.reassessment_is_due(today),
                "daysOverdue": max(0, (today - a.reassess_on).days),
            }


def _time_to_grant(agreement: Agreement, times: Milestones) -> timedelta | None:
    """Without the wait for a start date, which the consumer chose."""
    if not (times.approved and times.granted and agreement.starts_at):
        return None
    return times.approved - agreement.created_at + max(timedelta(), times.granted - agreement.starts_at)


def _grants(actor: Actor, asked: Asked) -> Iterator[Json]:
    agreements = _of(actor, asked).defer("deal", "basis", "approvals", "provisioning")
    rows, reached = list(_with_parties(agreements)), milestones(agreements)
    for a, row in rows:
        times = reached[a.id, a.generation]
        # Inherited and moved agreements were never asked for, and one that ended without a grant took no time to get.
        if a.is_waiting or (times.approved and (times.granted or a.is_binding)):
            yield row | {
                "stage": "granted" if times.granted else "approved" if times.approved else "waiting",
                "requestedAt": time_of(a.created_at),
                "approvedAt": time_of(times.approved),
                "grantedAt": time_of(times.granted),
                "secondsToApprove": seconds_of(times.approved - a.created_at if times.approved else None),
                "secondsToGrant": seconds_of(_time_to_grant(a, times)),
            }


def _took(row: Json) -> str | None:
    seconds = row["secondsToGrant"]
    return None if seconds is None else next(name for name, (_, below) in TOOK.items() if seconds < below)


def _said(row: Json) -> list[str | None]:
    return [str(row[SHOWN]), row["accessId"], row["purpose"], row.get("principal"), *row.get("columns", ())]


_CLASSIFICATION = filters.choice("classification", "Any classification", {level: level.title() for level in LEVELS})
ACCESS = Report(
    (
        *_PARTIES,
        *("principal", "purpose", "columns", "classification", "state", "standing", "provisioning", "inherited"),
        *("deleted", "approvedBy", "requestedAt", "approvedAt", "grantedAt", "endsAt", "removedAt"),
    ),
    _access,
    (
        filters.words("Party, purpose, column", _said),
        _CLASSIFICATION,
        filters.choice("standing", "Any standing", STANDINGS),
        filters.flag("inherited", "Inherited or not", "Inherited", "Not inherited"),
        filters.exactly("dataContractId", "Contract"),
    ),
)
REASSESSMENTS = Report(
    (*_PARTIES, "purpose", "classification", "inherited", "nextReassessmentDate", "overdue", "daysOverdue"),
    _reassessments,
    (
        filters.flag("overdue", "Overdue or not", "Overdue", "Still to come"),
        _CLASSIFICATION,
        *filters.period("nextReassessmentDate", "Due from"),
    ),
)
GRANTS = Report(
    (*_PARTIES, "stage", "requestedAt", "approvedAt", "grantedAt", "secondsToApprove", "secondsToGrant"),
    _grants,
    (
        filters.choice("stage", "Any stage", STAGES),
        filters.choice("took", "Any time", {name: words for name, (words, _) in TOOK.items()}, _took),
        *filters.period("grantedAt", "Granted from"),
    ),
)
