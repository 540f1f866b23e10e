"""What the gate's pages show of a candidate, and of the consumers that it hits."""

from typing import Any

from agreements.gate import impact, verdict
from agreements.gate.impact import Hit
from agreements.naming import named
from contracts.candidates import Candidate, with_head
from contracts.formats.loading import Loaded, load_value
from contracts.spec.model import ACTIVE, DRAFT
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.people.queries import actor_names

MAX_SHOWN = 50


def standings(hits: list[Hit]) -> list[dict[str, Any]]:
    now, people = clock.now(), actor_names(hit.notice.answered_by for hit in hits if hit.notice and hit.notice.answer)
    return [
        {
            "hit": hit,
            "row": row,
            "is_cleared": hit.is_cleared(now),
            "by": hit.notice and people.get(hit.notice.answered_by),
        }
        for hit, row in zip(hits, named(hit.agreement for hit in hits), strict=True)
    ]


def judged(candidate: Candidate, actor: Actor) -> dict[str, Any]:
    hits = impact.hits(candidate.spec.id, candidate.change.findings, clock.now()) if candidate.change else []
    answer = verdict.verdict_on(candidate, clock.now(), actor)
    return {
        "answer": answer,
        "changes": answer["findings"][:MAX_SHOWN],
        "standings": standings(hits),
        "is_unannounced": any(not consumer["announced"] for consumer in answer["affected"]),
        "is_draft": candidate.is_draft,
        "contract": candidate.current,
    }


def as_live(loaded: Loaded) -> Loaded:
    return load_value(with_head(loaded.document, status=ACTIVE)) if loaded.contract.state == DRAFT else loaded
