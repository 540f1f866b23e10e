from dataclasses import replace

from contracts import classifications, events, queries
from contracts.candidates import Candidate
from contracts.commands.ownership import owning_team, require_editor
from contracts.commands.submissions import ContractSubmission
from contracts.formats.loading import Loaded, load_value
from contracts.models import Contract, Port, Version
from contracts.spec import model as spec
from meshgov.core import names, puts
from meshgov.core.actors import Actor
from meshgov.core.connections.queries import covering
from meshgov.core.errors import Conflict, Invalid, Refused
from meshgov.core.log.commands import Tx, command
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.submissions import BREACHES, without_breaches
from meshgov.core.teams.models import team_name


def put_contract(actor: Actor, contract_id: str, loaded: Loaded, *, emergency: str | None = None) -> Version:
    """Publishes a version, or saves a draft. Lint, diff and policies are slow, so they come before the log's lock."""
    current = Contract.objects.filter(id=contract_id).first()
    team_id = owning_team(actor, current, loaded.contract.data)
    if emergency is not None:
        require_owner_for_emergency(actor, current)
        if not 0 < len(emergency := emergency.strip()) <= 10_000:
            raise Invalid(
                "invalid-content", "An emergency needs a reason, of at most 10,000 characters.", field="reason"
            )
    if BREACHES in loaded.document:
        loaded = load_value(without_breaches(loaded.document))
    candidate = Candidate.of(contract_id, loaded).compared()
    submission = ContractSubmission.once_live(candidate, team_id, emergency)
    if not candidate.is_draft:
        submission.breaches()
    return command(store)(actor, candidate, emergency, submission)


def require_owner_for_emergency(actor: Actor, current: Contract | None) -> None:
    if current and not actor.owns(current.team_id):
        raise Refused(
            "not-an-owner", f"Only an owner of {team_name(current.team_id)} may pass the gate in an emergency."
        )


def store(
    tx: Tx, candidate: Candidate, emergency: str | None = None, submission: ContractSubmission | None = None
) -> Version:
    """Without a submission no policy is asked. That is for a version that only follows from something else."""
    reviewed, candidate = candidate, candidate.refreshed()
    current, new, document = candidate.current, candidate.spec, candidate.loaded.document
    team_id = owning_team(tx.actor, current, new.data)
    if emergency:
        require_owner_for_emergency(tx.actor, current)
    repeated = puts.repeats("datacontract", new.id, document)
    if (stored := candidate.stored()) and (repeated or candidate.is_stored_already()):
        return stored
    require_own_tables(team_id, new)
    if current:
        _require_approver_to_move(tx.actor, current, new)
    kind = events.DataContractUpdated if current else events.DataContractCreated
    saved = kind(
        id=new.id, team_id=team_id, version=new.version, status=new.state, document=document, odcs=candidate.odcs
    )
    if not candidate.is_draft:
        saved = saved.model_copy(update={"change": candidate.change})
    if obstacle := candidate.obstacle():
        raise _with_verdict(tx, obstacle, saved)
    if saved.change and candidate.comparison and (marks := classifications.carried(candidate.comparison.matching)):
        # First, so that a renamed column never seems less sensitive than it was.
        tx.record(events.ColumnsClassified(id=new.id, marks=marks))
    tx.record(saved.model_copy(update={"emergency": emergency}))
    if submission and not candidate.is_draft:
        if candidate is not reviewed:
            submission = replace(
                ContractSubmission.once_live(candidate, team_id, emergency), outcomes=submission.outcomes
            )
        # After the gate, whose refusal says more.
        submission.check(tx)
    if not candidate.is_draft and (marks := classifications.changes(new, new.columns, rising=True)):
        tx.record(events.ColumnsClassified(id=new.id, marks=marks))
    return queries.version(queries.contract(new.id), new.version)


def _with_verdict(tx: Tx, obstacle: Conflict, saved: events.ContractSaved) -> Conflict:
    """A number that cannot be used is refused with the gate's fields too, so that one answer says all that is wrong."""
    if saved.change:
        try:
            tx.check(saved.model_copy(update={"change": saved.change.model_copy(update={"version_ok": False})}))
        except Conflict as refusal:
            obstacle.facts = refusal.facts | {"reason": obstacle.detail}
    return obstacle


def require_own_tables(team_id: str, candidate: spec.Contract) -> None:
    for server in candidate.servers:
        if connection := covering(server.address):
            for schema, table in map(server.locate, candidate.tables):
                if not connection.assigns(team_id, schema, table):
                    detail = f"{names.join(schema, table)} is not assigned to {team_name(team_id)}"
                    raise Refused("not-your-table", f"{detail}. An administrator can change that on the connection.")


def _require_approver_to_move(actor: Actor, current: Contract, candidate: spec.Contract) -> None:
    """Moving the data behind a port that approves automatically switches that on for other data."""
    if candidate.state == spec.DRAFT or actor.decides_for(current.team_id):
        return
    for port in Port.objects.filter(contract_id=current.id, auto_approve=True):
        old, new = (contract.server_named(port.server) for contract in (current.version.spec, candidate))
        if new and not (old and (old.address, old.settings.get("schema")) == (new.address, new.settings.get("schema"))):
            detail = f"The port {port.name} approves automatically, so only an approver may move its data."
            raise Refused("not-an-approver", detail, field="servers")


@command
def delete_contract(tx: Tx, contract_id: str) -> None:
    require_editor(tx.actor, queries.contract(contract_id))
    tx.record(events.DataContractDeleted(id=contract_id))
    puts.forget("datacontract", contract_id)


@command
def declassify(tx: Tx, contract_id: str, paths: list[str], reason: str = "") -> dict[str, str]:
    """Lets columns fall to what the live version says of them. Returns their classifications afterwards."""
    tx.actor.require_role(COMPLIANCE, to="declassify columns")
    contract = queries.contract(contract_id)
    if contract.state == spec.DRAFT:
        raise Conflict("not-published", f"{contract} is only a draft. Declassify once it is published.")
    live = contract.version.spec
    columns = [queries.column(live, path, field="columns") for path in paths]
    if marks := classifications.changes(live, columns, rising=False):
        tx.record(events.ColumnsDeclassified(id=contract_id, marks=marks, reason=reason))
    return classifications.levels(live, columns)
