"""The gate's answer, as the API gives it."""

from datetime import datetime

from agreements.gate import impact, unmanaged
from agreements.gate.impact import Hit
from agreements.gate.models import Proposal
from agreements.naming import named
from agreements.representation import consumer_json
from contracts.candidates import Candidate
from contracts.changes import guide
from contracts.changes.adapting import adapting_sql
from contracts.changes.comparison import Columns, Finding
from contracts.changes.guide import BLOCKED, PASS
from contracts.changes.matching import Matching
from contracts.commands.contracts import require_own_tables
from contracts.commands.ownership import named_team
from contracts.commands.submissions import ContractSubmission
from meshgov.core.actors import Actor
from meshgov.core.errors import MeshError
from meshgov.core.log.events import stamp
from meshgov.core.people.queries import emails
from meshgov.core.submissions import with_breaches
from meshgov.core.values import Json
from meshgov.core.words import counted, listed


def consumers(hits: list[Hit], now: datetime, matching: Matching | None = None) -> list[Json]:
    """With the two versions at hand, each also gets the SQL that adapts to the new one."""
    agreements = [hit.agreement for hit in hits]
    addresses = emails(agreement.consumer_user for agreement in agreements)
    return [
        {
            "accessId": hit.agreement.id,
            "consumer": consumer_json(hit.agreement, addresses.get(hit.agreement.consumer_user)),
            "consumerName": row.consumer,
            "findings": [finding.dump() for finding in hit.findings],
            "reliesOn": hit.paths,
            "notice": str(hit.agreement.deal.terms.notice),
            "announced": hit.is_announced,
            "clearsAt": stamp(hit.clears_at) if hit.clears_at else None,
            "cleared": hit.is_cleared(now),
            "answer": hit.notice.answer or None if hit.notice and hit.is_announced else None,
            "reason": hit.notice.reason if hit.notice and hit.notice.answer else "",
        }
        | ({"sql": sql_for(hit, matching)} if matching else {})
        for hit, row in zip(hits, named(agreements), strict=True)
    ]


def sql_for(hit: Hit, matching: Matching) -> str:
    findings = (Finding(**finding.model_dump()) for finding in hit.findings)
    return adapting_sql(matching, findings, Columns(hit.agreement.basis.paths))


def decided(diff: Json, hits: list[Hit], now: datetime, matching: Matching | None = None) -> Json:
    """`affected` holds those who block, and `cleared` those who are hit and no longer do."""
    everyone = consumers(hits, now, matching)
    affected, cleared = ([one for one in everyone if one["cleared"] == wanted] for wanted in (False, True))
    verdict = PASS if diff["versionOk"] and not affected else BLOCKED
    reason = " ".join(filter(None, [guide.summary(diff), _who(affected, cleared, diff)]))
    return diff | {"verdict": verdict, "reason": reason, "affected": affected, "cleared": cleared}


def _who(affected: list[Json], cleared: list[Json], diff: Json) -> str:
    if affected:
        names = listed(dict.fromkeys(one["consumerName"] for one in affected))
        is_known = all(one["announced"] for one in affected)
        advice = "It waits for their consent, or the end of their notice." if is_known else "Announce it in a proposal."
        return f"It would break {counted(len(affected), 'agreement')}, of {names}. {advice}"
    if cleared:
        return "Every consumer that it hits has agreed, or has had their notice."
    return "No consumer relies on what breaks." if any(f["level"] == "breaking" for f in diff["findings"]) else ""


def verdict_on(candidate: Candidate, now: datetime, actor: Actor | None = None) -> Json:
    """What publishing it would meet now. A draft is judged as the version that it is to become."""
    contract, comparison = candidate.spec, candidate.comparison
    if comparison is None or candidate.change is None:
        answer = guide.nothing_compared(contract.id, contract.version, "No version of this contract is published yet.")
    else:
        hits = impact.hits(contract.id, candidate.change.findings, now)
        answer = decided(comparison.heading() | candidate.diff.dump(), hits, now, comparison.matching)
    obstacle = candidate.obstacle()
    if why := obstacle.detail if obstacle else _not_theirs(candidate):
        reason = " ".join(filter(None, [why, _who(answer["affected"], [], answer) if answer["affected"] else ""]))
        answer |= {"verdict": BLOCKED, "reason": reason} | ({"versionOk": False} if obstacle else {})
    answer, proposal = (
        _policed(unmanaged.warned(answer, candidate, actor), candidate),
        impact.open_proposal(contract.id),
    )
    return answer | {"proposalId": proposal.id if proposal else None, "line": contract.line("version") or 1}


def _policed(answer: Json, candidate: Candidate) -> Json:
    try:
        team_id = named_team(candidate.spec.data).id
    except MeshError:
        team_id = ""
    breaches = ContractSubmission.once_live(candidate, team_id).breaches()
    verdict = BLOCKED if any(breach.blocks for breach in breaches) else answer["verdict"]
    reason = " ".join([answer["reason"], *map(str, breaches)])
    return with_breaches(answer | {"verdict": verdict, "reason": reason}, breaches)


def _not_theirs(candidate: Candidate) -> str:
    """Why nobody could publish it for the team that it names."""
    try:
        require_own_tables(named_team(candidate.spec.data).id, candidate.spec)
    except MeshError as error:
        return error.detail
    return ""


def proposal_json(proposal: Proposal, now: datetime) -> Json:
    return {
        "id": proposal.id,
        "dataContractId": proposal.contract_id,
        "state": proposal.state,
        "revision": proposal.revision,
        "version": proposal.version,
        "baseVersion": proposal.base_version,
        "reason": proposal.reason,
        "createdAt": stamp(proposal.created_at),
        "closedAt": stamp(proposal.closed_at) if proposal.closed_at else None,
        "findings": [finding.dump() for finding in proposal.findings],
        "affected": consumers(impact.announced(proposal), now),
        "candidate": proposal.candidate,
    }
