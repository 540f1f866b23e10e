"""Adopting on the server: what it knows already, and taking a plan in as background work."""

from collections import defaultdict
from datetime import datetime

from django.db import transaction

from agreements.adoption.known import Known, Offered
from agreements.adoption.models import Adoption
from agreements.adoption.plan import Choices, Plan, Survey
from agreements.commands.negotiation import put_access
from agreements.documents import ACCESS, CONTRACTS, PRODUCTS, TEAMS, File
from agreements.models import Agreement
from agreements.terms import AccessBody
from contracts import queries as registry
from contracts.commands.contracts import put_contract
from contracts.commands.products import put_product
from contracts.formats.loading import load_value
from contracts.models import Contract, Port, Product
from meshgov.core import clock, names
from meshgov.core.actors import Actor
from meshgov.core.connections import queries as connections
from meshgov.core.connections.models import Connection
from meshgov.core.errors import Conflict, MeshError
from meshgov.core.people.models import ADMIN, User
from meshgov.core.shapes import parse
from meshgov.core.teams.commands import TeamBody, put_team
from meshgov.core.teams.models import Team
from meshgov.core.work import schedule

MOST_PROBLEMS = 100


def known(address: str) -> Known:
    agreed: defaultdict[str, set[str]] = defaultdict(set)
    for agreement in Agreement.objects.filter(address=address, starts_at__isnull=False).exclude(principal=""):
        agreed[agreement.principal].update(map(str, agreement.cells))
    ids = {
        TEAMS: Team.objects.values_list("id", flat=True),
        CONTRACTS: Contract.objects.values_list("id", flat=True),
        PRODUCTS: Product.objects.values_list("id", flat=True),
        ACCESS: Agreement.objects.values_list("id", flat=True),
    }
    facts = {
        "tables": dict(_offered(address)),
        "agreed": {principal: sorted(cells) for principal, cells in agreed.items()},
        "ids": [f"{kind}/{id}" for kind, taken in ids.items() for id in taken],
    }
    if not (connection := connections.covering(address)):
        return Known.model_validate(facts)
    gone = set(User.objects.filter(is_active=False).values_list("email", flat=True))
    principals = {who: roles for who, roles in connections.as_json(connection)["principals"].items() if who not in gone}
    own = {"owners": connection.owners, "principals": principals, "steward": connection.location.user}
    return Known.model_validate(facts | own)


def _offered(address: str) -> dict[str, Offered]:
    found: dict[str, Offered] = {}
    ports = {(port.contract_id, port.server): port for port in Port.objects.order_by("-product__position", "-rank")}
    for contract in (contract for contract in registry.contracts() if contract.is_offered):
        live = contract.version.spec
        for server in (server for server in live.servers if server.address == address):
            port = ports.get((contract.id, server.server))
            place = {"product_id": port.product_id, "port": port.name} if port else {}
            tables: defaultdict[str, dict[str, str]] = defaultdict(dict)
            for column in live.columns:
                tables[names.join(*server.locate(column.table))][column.column.physical] = column.path
            for table, paths in tables.items():
                if table not in found or (port and not found[table].port):
                    found[table] = Offered.model_validate(place | {"paths": paths})
    return found


def survey(connection: Connection) -> Survey:
    return Survey(connection.location, connections.password(connection))


def plan(connection: Connection, schemas: list[str]) -> Plan:
    return survey(connection).plan(Choices(connection.id, schemas=schemas), known(connection.address))


@transaction.atomic
def start(actor: Actor, connection: Connection, schemas: list[str]) -> None:
    actor.require_role(ADMIN, to="adopt a database")
    if Adoption.objects.filter(connection_id=connection.id, finished_at=None).exists():
        raise Conflict("adoption-running", f"{connection.id} is being adopted. Wait for that to end.")
    Adoption(connection.id, actor.id, schemas).save()
    schedule.now("adopt", connection.id)


@schedule.handler("adopt", queue=schedule.SLOW)
def adopt(connection_id: str, now: datetime) -> None:
    """After a crash it begins again, and finds known what it had taken in."""
    running = Adoption.objects.filter(connection_id=connection_id, finished_at=None)
    if (adoption := running.first()) is None:
        return
    actor, problems = Actor(adoption.user_id, is_person=True), []
    try:
        found = plan(connections.connection(connection_id), adoption.schemas)
        running.update(total=len(found.files), summary=found.summary())
        problems += found.notes
        for done, file in enumerate(sorted(found.files, key=lambda file: file.rank), 1):
            problems += _take_in(actor.refreshed(), file)
            running.update(done=done)
    except MeshError as error:
        problems.insert(0, error.detail)
    running.update(finished_at=clock.now(), problems=problems[:MOST_PROBLEMS])


def _take_in(actor: Actor, file: File) -> list[str]:
    try:
        if file.collection == TEAMS and not Team.objects.filter(id=file.id).exists():
            put_team(actor, file.id, parse(TeamBody, file.document))
        elif file.collection == CONTRACTS:
            put_contract(actor, file.id, load_value(file.document))
        elif file.collection == PRODUCTS:
            put_product(actor, file.id, file.document)
        elif file.collection == ACCESS:
            put_access(actor, file.id, parse(AccessBody, file.document))
    except MeshError as error:
        return [f"{file.id} was refused: {error.detail}"]
    return []
