from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import cache

from django.db.models import QuerySet

from contracts import queries as registry
from contracts.models import Contract, Port
from contracts.runs.masking import Mask
from contracts.runs.models import Run
from contracts.runs.report import Report
from meshgov.core.actors import Actor
from meshgov.core.errors import NotFound

KEEP = timedelta(days=90)


def runs(contract_id: str = "") -> QuerySet[Run]:
    """Newest first."""
    return Run.objects.filter(contract_id=contract_id) if contract_id else Run.objects.all()


def summaries(contract_id: str) -> QuerySet[Run]:
    return runs(contract_id).defer("report")


def run(run_id: str) -> Run:
    if found := Run.objects.filter(key=run_id).first():
        return found
    raise NotFound("unknown-run", f"There is no test run {run_id}. Runs are kept for {KEEP.days} days.")


def is_served(server: str | None, contract: Contract) -> bool:
    """Whether it is the contract's only server, or one that a port offers. No name stands for that one."""
    known = [one.server for one in contract.version.spec.servers]
    if not server or known == [server]:
        return True
    return server in known and Port.objects.filter(contract_id=contract.id, server=server).exists()


def mask(contract: Contract, number: str | None) -> Mask:
    """By the live version, and by the one that was tested if the registry has it."""
    tested = contract.versions.filter(number=number or "").exclude(position=contract.version.position)
    return Mask(version.spec for version in (contract.version, *tested))


def reports(actor: Actor, rows: Iterable[Run]) -> Iterator[Report]:
    """What this actor may see of each run. They are masked again, since a classification may have risen."""
    contract_of, mask_of = cache(registry.contract), cache(mask)
    for row in rows:
        contract = contract_of(row.contract_id)
        current = mask_of(contract, row.version)
        yield current.for_owners(row.report) if actor.belongs_to(contract.team_id) else current.for_others(row.report)
