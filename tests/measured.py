"""A seeded past for the reports: what months of monitoring would have left, and grants and breaking changes.

Run `measure` on a store that has a mesh already. It moves the clock on by up to `days`, and returns where it stopped.
"""

import contextlib
import random
from datetime import timedelta

from agreements.commands import progress
from agreements.gate.proposals import ProposalBody, put_proposal
from agreements.models import Agreement
from agreements.terms import Report
from compliance.dashboard import stops
from compliance.incidents import events
from compliance.incidents.models import Incident
from compliance.levels.models import Promise, Span
from compliance.monitors.models import Coverage, Found, Look, Spent
from contracts.commands.contracts import put_contract
from contracts.formats.loading import load_value
from contracts.models import Contract
from meshgov.core import clock
from meshgov.core.actors import OPERATOR, Actor
from meshgov.core.connections.commands import ConnectionBody, put_connection
from meshgov.core.errors import Conflict
from meshgov.core.people.models import User
from meshgov.core.shapes import parse
from meshgov.core.teams.models import Membership

CHECK = events.Failure(source=events.SCHEMA, type="present", name="The column exists", model="t", field="amount")


def measure(start, days, seed=1):
    chance, contracts, time = random.Random(seed), list(Contract.objects.all()), [start]
    end = start + timedelta(days=days)
    with clock.using(lambda: time[0]):
        owners = {contract.team_id: [contract.team_id.replace("-", "_")] for contract in contracts}
        body = {"url": "postgresql://steward@127.0.0.1:1/lake", "owners": owners}
        put_connection(OPERATOR, "lake", parse(ConnectionBody, body))
        for id in Agreement.objects.filter(active=True, provisioning_status="").values_list("id", flat=True):
            if chance.random() < 0.9:
                time[0] += timedelta(minutes=chance.randrange(3))
                progress.report(OPERATOR, id, "provisioning-succeeded", Report())
        for contract in chance.sample(contracts, min(len(contracts), days // 3)):
            time[0] = min(end, time[0] + timedelta(days=chance.uniform(0, 6)))
            _break(chance, contract)
    _count_tables(chance, contracts, start, end)
    for number, contract in enumerate(contracts):
        _keep_promise(chance, contract, start, end)
        if number < days:
            _fail(chance, number, contract, start, end)
    return end


def _break(chance, contract):
    owner = Membership.objects.filter(team_id=contract.team_id, role="Owner").first()
    actor, document = Actor.of(User.objects.get(id=owner.user_id)), contract.version.document
    table = document["schema"][0]
    schema = [table | {"properties": table["properties"][1:]}]
    candidate, luck = document | {"version": "2.0.0", "schema": schema}, chance.random()
    with stops.counting(), contextlib.suppress(Conflict):
        put_contract(actor, contract.id, load_value(candidate | {"version": "1.1.0"}))
    if luck < 0.4:
        body = ProposalBody(data_contract_id=contract.id, candidate=candidate, reason="The key moves")
        put_proposal(actor, f"proposal-{contract.id}", body)
    elif luck < 0.55:
        put_contract(actor, contract.id, load_value(candidate | {"version": "1.2.0"}), emergency="The column leaked")


def _count_tables(chance, contracts, start, end):
    Look.objects.update_or_create(connection_id="lake", defaults={"tried_at": end, "reached_at": end})
    Spent.objects.create(connection_id="lake", day=end.date(), seconds=chance.uniform(100, 900))
    for team in sorted({contract.team_id for contract in contracts}):
        ids = [contract.id for contract in contracts if contract.team_id == team] + [""] * (chance.random() < 0.4)
        Found.objects.bulk_create(
            Found(connection_id="lake", schema=team, table=id or "scratch", team_id=team, contract_id=id) for id in ids
        )
        covered, day = sum(map(bool, ids)), end
        while day > start:
            Coverage.objects.create(
                day=day.date(), connection_id="lake", team_id=team, tables=len(ids), covered=covered
            )
            covered, day = max(0, covered - (chance.random() < 0.03)), day - timedelta(days=1)


def _keep_promise(chance, contract, start, end):
    at = start + (end - start) * chance.random() ** 3
    whose = {"contract_id": contract.id, "team_id": contract.team_id, "server": "prod"}
    promise, spans = Promise.objects.create(**whose, kind="latency", target="1 day", objective=99, began_at=at), []
    while at < end:
        luck = chance.random()
        until = min(end, at + timedelta(hours=chance.uniform(1, 20) if luck < 0.12 else 200))
        if luck > 0.04:
            spans.append(Span(promise=promise, is_met=luck >= 0.12, start=at, end=until))
        at = until
    Span.objects.bulk_create(spans)


def _fail(chance, number, contract, start, end):
    if chance.random() < 0.4:
        return
    opened = start + (end - start) * chance.random()
    is_open = chance.random() < 0.5 and end - opened < (end - start) / 8
    readers = list(Agreement.objects.filter(contract_id=contract.id, active=True).values_list("id", flat=True))
    Incident.objects.create(
        id=f"incident-{number}",
        position=int(opened.timestamp()),
        kind=events.CHECKS,
        contract_id=contract.id,
        team_id=contract.team_id,
        checks=[CHECK],
        affected=readers,
        ever_affected=readers,
        began_at=opened - timedelta(seconds=chance.uniform(60, 400)) if chance.random() < 0.9 else None,
        opened_at=opened,
        resolved_at=None if is_open else min(end, opened + timedelta(hours=chance.uniform(0.2, 9))),
        cause="" if is_open else chance.choice([events.REPAIRED] * 4 + [events.CLOSED]),
    )
