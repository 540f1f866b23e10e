"""Contracts and products as the policies get them, and the changes that no policy may stop."""

from dataclasses import dataclass, field

from contracts.candidates import Candidate
from contracts.changes import guide
from contracts.events import ProductSaved
from contracts.models import Product, Version
from contracts.spec import model as spec
from meshgov.core.submissions import Submission
from meshgov.core.values import Json, as_dict


@dataclass
class ContractSubmission(Submission):
    contract: spec.Contract
    # As it was sent, which may be in the older format.
    document: Json
    team_id: str
    emergency: str | None = None
    # The gate's fields, for a refusal to carry.
    verdict: Json = field(default_factory=dict)

    @classmethod
    def stored(cls, version: Version) -> "ContractSubmission":
        return cls(version.spec, version.document, version.contract.team_id)

    @classmethod
    def once_live(cls, candidate: Candidate, team_id: str, emergency: str | None = None) -> "ContractSubmission":
        new, live = candidate.spec, candidate.comparison.matching.old if candidate.comparison else None
        winds_down = new.state == spec.RETIRED or (
            new.state == spec.DEPRECATED and live is not None and _substance(live.data) == _substance(new.data)
        )
        verdict = guide.nothing_compared(new.id, new.version, "") | candidate.diff.dump()
        return cls(
            new,
            candidate.loaded.document,
            team_id,
            # Anybody may call a first version an emergency, though nothing is broken that it could mend.
            emergency if live else None,
            verdict | {"baseVersion": live and live.version, "verdict": guide.BLOCKED},
            may_block=not winds_down and (candidate.is_draft or not candidate.is_stored_already()),
        )


@dataclass
class ProductSubmission(Submission):
    product: ProductSaved

    @classmethod
    def stored(cls, row: Product) -> "ProductSubmission":
        names = ("name", "description", "server", "auto_approve")
        ports = [
            {name: getattr(port, name) for name in names} | {"contract_id": port.contract_id or None}
            for port in row.ports.all()
        ]
        facts = {name: getattr(row, name) for name in ProductSaved.model_fields if name != "ports"}
        return cls(ProductSaved.model_validate(facts | {"ports": ports}))

    @classmethod
    def of(cls, saved: ProductSaved, current: Product | None) -> "ProductSubmission":
        is_harmless = saved.status == spec.RETIRED or bool(
            current and _offers_no_more(saved, cls.stored(current).product)
        )
        return cls(saved, may_block=not is_harmless)


def _substance(document: Json, *aside: str) -> Json:
    def rest(mapping: Json) -> Json:
        return {key: value for key, value in mapping.items() if key not in ("version", "status", *aside)}

    return rest(document) | {"info": rest(as_dict(document.get("info")))}


def _offers_no_more(new: ProductSaved, old: ProductSaved) -> bool:
    """It only deprecates the product, removes ports, or switches automatic approval off."""
    allowed = [*old.ports, *(port.model_copy(update={"auto_approve": False}) for port in old.ports)]
    return (
        new.status in (old.status, spec.DEPRECATED)
        and (new.status, new.ports) != (old.status, old.ports)
        and all(port in allowed for port in new.ports)
        and _substance(new.document, "outputPorts") == _substance(old.document, "outputPorts")
    )
