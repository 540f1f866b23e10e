"""An agreement as the policies get it, and the changes that no policy may stop."""

from dataclasses import dataclass
from datetime import date

from agreements import queries
from agreements.models import Agreement
from meshgov.core.submissions import Submission


@dataclass
class AccessSubmission(Submission):
    agreement: Agreement

    @classmethod
    def of(cls, agreement: Agreement) -> "AccessSubmission":
        """What binds already is only ever warned of."""
        return cls(agreement, may_block=agreement.is_waiting and not _only_gives_up(agreement))


def adds_access(new: Agreement, old: Agreement | None) -> bool:
    """Whether it would let anybody read more, or for longer, than the agreement that it replaces."""
    return (
        old is None
        or not old.is_binding
        or not (
            set(new.basis.paths) <= set(old.basis.paths)
            and (new.deal.terms.columns is not None or old.deal.terms.columns is None)
            and (new.principal, new.deal.iam_role) == (old.principal, old.deal.iam_role)
            and (new.deal.info.end_date or date.max) <= (old.deal.info.end_date or date.max)
        )
    )


def _only_gives_up(new: Agreement) -> bool:
    """An amendment to fewer columns or an earlier end, and nothing else. Refusing it would keep the wider access."""
    old = queries.replaced(new)
    if old is None or adds_access(new, old):
        return False
    before = old.deal.with_info(next_reassessment_date=None)
    restored = new.deal.with_terms(columns=before.terms.columns).with_info(end_date=before.info.end_date)
    return restored.means(before) and not new.deal.means(before)
