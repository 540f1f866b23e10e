"""Holds the tables that really exist against the contracts that describe them."""

from collections import Counter
from datetime import datetime

from django.db import transaction

from compliance.monitors.inventory import Tables
from compliance.monitors.models import Coverage, Found
from compliance.monitors.targets import Target
from contracts.checks.fields import folded
from meshgov.core import folders
from meshgov.core.connections.models import Connection


def _in_database(tables: Tables, targets: list[Target]) -> dict[tuple[str, str], str]:
    """As a check finds a table: by its exact name, or else in another letter case."""
    by_folded = {(schema, folded(name)): (schema, name) for schema, name in tables}
    return {
        (schema, name) if (schema, name) in tables else by_folded.get((schema, folded(name)), ("", "")): one.contract.id
        for one in reversed(targets)
        for schema, name in one.tables
    }


def _in_bucket(tables: Tables, targets: list[Target]) -> dict[tuple[str, str], str]:
    def describes(location: str, path: str) -> bool:
        return folders.covers(location, path) or folders.fixed_part(location).startswith(f"{path}/")

    places = [(location, target.contract.id) for target in reversed(targets) for location, _ in target.tables]
    return {table: id for table in tables for location, id in places if describes(location, _path(table))}


def _path(table: tuple[str, str]) -> str:
    return "/".join(filter(None, table))


@transaction.atomic
def note(connection: Connection, tables: Tables, targets: list[Target], now: datetime) -> None:
    described, rows = (_in_database if connection.grants_columns else _in_bucket)(tables, targets), set()
    owners = {target.contract.id: target.contract.team_id for target in targets}
    for table in (table for table, seen in tables.items() if seen.counts):
        place, contract_id = table if connection.grants_columns else (_path(table), ""), described.get(table, "")
        teams = (team for team in connection.owners if connection.assigns(team, *place))
        if team := owners.get(contract_id) or next(teams, ""):
            rows.add((*table, team, contract_id))
    stored = Found.objects.filter(connection_id=connection.id)
    known = {tuple(row): id for id, *row in stored.values_list("id", "schema", "table", "team_id", "contract_id")}
    stored.filter(id__in=[id for row, id in known.items() if row not in rows]).delete()
    Found.objects.bulk_create(
        Found(connection_id=connection.id, schema=schema, table=name, team_id=team, contract_id=contract_id)
        for schema, name, team, contract_id in sorted(rows - known.keys())
    )
    counts, covered = Counter(row[2] for row in rows), Counter(row[2] for row in rows if row[3])
    Coverage.objects.filter(connection_id=connection.id, day=now.date()).delete()
    Coverage.objects.bulk_create(
        Coverage(day=now.date(), connection_id=connection.id, team_id=team, tables=count, covered=covered[team])
        for team, count in counts.items()
    )
