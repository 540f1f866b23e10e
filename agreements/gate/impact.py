"""Whom a change would break, and whether their consent or their notice has cleared it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from agreements.gate.models import OPEN, Notice, Proposal
from agreements.models import BINDING, Agreement
from contracts.changes.catalogue import BREAKING
from contracts.changes.comparison import Columns
from contracts.events import Finding
from contracts.spec import service_levels
from contracts.spec.model import ServiceLevel
from meshgov.core.words import spaced


@dataclass(frozen=True)
class Hit:
    agreement: Agreement
    findings: list[Finding]
    notice: Notice | None

    @property
    def _ends(self) -> list[datetime | None]:
        """For each finding without consent, when its notice ends. None where it was never announced."""
        announced = {item.finding.id: item for item in self.notice.announced} if self.notice else {}
        items = (announced.get(finding.id) for finding in self.findings)
        return [item.notice_ends_at if item else None for item in items if not (item and item.accepted)]

    @property
    def paths(self) -> list[str]:
        """What of the change this agreement relies on, in a few words each."""
        others = ("serviceLevel", "role", "server")
        subjects = (
            f.path
            or next((f"the {spaced(key).lower()} {f.about[key]}" for key in others if key in f.about), "the contract")
            for f in self.findings
        )
        return list(dict.fromkeys(subjects))

    @property
    def is_announced(self) -> bool:
        return None not in self._ends

    @property
    def has_consent(self) -> bool:
        return not self._ends

    @property
    def clears_at(self) -> datetime | None:
        """When it stops blocking, if nobody does anything. The end of the agreement does that too."""
        if self.notice and self.has_consent:
            return self.notice.answered_at or min(item.notice_ends_at for item in self.notice.announced)
        by_notice = max(filter(None, self._ends), default=None) if self.is_announced else None
        return min(filter(None, [by_notice, self.agreement.ends_at]), default=None)

    def is_cleared(self, now: datetime) -> bool:
        return self.has_consent or (self.clears_at is not None and self.clears_at <= now)


def open_proposal(contract_id: str) -> Proposal | None:
    return Proposal.objects.defer("candidate").filter(contract_id=contract_id, state=OPEN).first()


def readers(contract_id: str, now: datetime) -> QuerySet[Agreement]:
    return Agreement.objects.filter(contract_id=contract_id, state__in=BINDING).exclude(ends_at__lte=now)


def findings_on(agreement: Agreement, findings: Iterable[Finding]) -> list[Finding]:
    columns = Columns(agreement.basis.paths)
    return [
        finding
        for finding in findings
        if finding.level == BREAKING
        and finding.about.get("server") in (None, agreement.basis.server["server"])
        and finding.about.get("role") in (None, agreement.deal.terms.role)
        and columns.are_touched(finding.path, finding.about)
        and not _was_promised_less(agreement, finding)
    ]


def _was_promised_less(agreement: Agreement, finding: Finding) -> bool:
    """A service level that was negotiated takes the place of the contract's."""
    if "value" not in finding.about:
        return False
    offered = ServiceLevel(
        {"value": finding.about["value"], "unit": finding.about["unit"], "property": finding.about["serviceLevel"]}
    )
    agreed = [
        promise.level()
        for promise in agreement.deal.terms.sla_properties
        if service_levels.canonical(promise.property) == offered.property
        and promise.element in (None, "", finding.about["element"])
    ]
    kept = (service_levels.SAME, service_levels.STRONGER)
    return bool(agreed) and all(service_levels.compare(level, offered) in kept for level in agreed)


def hits(contract_id: str, findings: list[Finding], now: datetime) -> list[Hit]:
    if not (breaking := [finding for finding in findings if finding.level == BREAKING]):
        return []
    standing = Notice.objects.filter(proposal__contract_id=contract_id, proposal__state=OPEN)
    notices = {notice.agreement_id: notice for notice in standing}
    return [
        Hit(agreement, found, notices.get(agreement.position))
        for agreement in readers(contract_id, now)
        if (found := findings_on(agreement, breaking))
    ]


def announced(proposal: Proposal) -> list[Hit]:
    """As the proposal has them. While it is open, those who no longer read anything are left out."""
    notices = proposal.notices.select_related("agreement")
    kept = (n for n in notices if proposal.state != OPEN or n.agreement.is_binding or n.agreement.is_waiting)
    return [Hit(notice.agreement, notice.findings, notice) for notice in kept]
