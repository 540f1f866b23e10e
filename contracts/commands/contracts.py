from contracts import classifications, events, queries
from contracts.commands.ownership import owning_team, require_editor
from contracts.models import Contract, Port, Version
from contracts.spec import model as spec
from contracts.spec import versions
from contracts.spec.reading import Document
from contracts.spec.validation import validated
from meshgov.core import names, puts
from meshgov.core.actors import Actor
from meshgov.core.connections.queries import covering
from meshgov.core.errors import Conflict, Refused
from meshgov.core.log.commands import Tx, command
from meshgov.core.people.models import COMPLIANCE
from meshgov.core.shapes import Json, require_same_id
from meshgov.core.teams.models import team_name


def put_contract(actor: Actor, contract_id: str, document: Document) -> Version:
    """Publishes a version, or saves a draft. Validation is slow, so it happens before the log's lock is taken."""
    value = document.mapping("A contract")
    owning_team(actor, Contract.objects.filter(id=contract_id).first(), value)
    require_same_id(contract_id, value.get("id"))
    return _store(actor, validated(document), value)


@command
def _store(tx: Tx, candidate: spec.Contract, document: Json) -> Version:
    current = queries.contracts().filter(id=candidate.id).first()
    team_id = owning_team(tx.actor, current, document)
    repeated = puts.repeats("datacontract", candidate.id, document)
    stored = current.versions.filter(number=candidate.version).first() if current else None
    if current and stored and (repeated or (stored.document == document and _is_latest(current, stored))):
        return stored
    _require_own_tables(team_id, candidate)
    if current:
        _require_successor(current, candidate, stored, document)
        _require_approver_to_move(tx.actor, current, candidate)
    marks = classifications.changes(candidate, candidate.columns, rising=True) if candidate.state != spec.DRAFT else []
    kind = events.DataContractUpdated if current else events.DataContractCreated
    tx.record(
        kind(id=candidate.id, team_id=team_id, version=candidate.version, status=candidate.state, document=document)
    )
    if marks:
        tx.record(events.ColumnsClassified(id=candidate.id, marks=marks))
    return queries.version(queries.contract(candidate.id), candidate.version)


def _is_latest(contract: Contract, version: Version) -> bool:
    return version.status == spec.DRAFT or version == contract.current


def _require_own_tables(team_id: str, candidate: spec.Contract) -> None:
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


def _require_successor(current: Contract, candidate: spec.Contract, stored: Version | None, document: Json) -> None:
    if current.state == spec.RETIRED and not (stored and stored.status != spec.DRAFT):
        raise Conflict("contract-retired", f"{current} is retired for good. Publish a new contract under another id.")
    if current.state == spec.DRAFT:
        return
    live, new = versions.Version.parse(current.version.number), versions.Version.parse(candidate.version)
    advice = f"Raise the version above {current.version.number}, for example to {live.next_minor()}."
    if new == live or (stored and stored.status != spec.DRAFT and stored.document != document):
        detail = f"Version {candidate.version} is published, and never changes. {advice}"
        raise Conflict("version-published", detail, field="version")
    if stored and stored.status != spec.DRAFT:
        detail = f"Version {candidate.version} is published already, and {current.version.number} has replaced it."
        raise Conflict("version-superseded", detail, field="version")
    if new < live:
        raise Conflict("version-goes-back", f"Version {candidate.version} is not the newest. {advice}", field="version")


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
