"""The tables that really exist, and whether a contract describes them."""

from collections.abc import Iterator

from compliance.monitors.models import Coverage, Found
from compliance.reports import filters
from compliance.reports.report import SHOWN, Asked, Report, concerning, of_own_teams
from meshgov.core.actors import Actor
from meshgov.core.connections.models import Connection
from meshgov.core.values import Json


def _tables(actor: Actor, asked: Asked) -> Iterator[Json]:
    found = Found.objects.filter(
        concerning(actor, asked, of_own_teams), connection_id__in=Connection.objects.values("id")
    )
    for connection, schema, table, contract, team in found.values_list(
        "connection_id", "schema", "table", "contract_id", "team_id"
    ):
        place = {"connection": connection, "schema": schema, "table": table}
        yield place | {"dataContractId": contract or None, SHOWN: {"teamId": team}}


def _days(actor: Actor, asked: Asked) -> Iterator[Json]:
    days = Coverage.objects.filter(concerning(actor, asked, of_own_teams)).order_by("-day", "connection_id", "team_id")
    if asked.get("from"):
        days = days.filter(day__gte=filters.day("from", asked["from"]))
    for day, connection, team, tables, covered in days.values_list(
        "day", "connection_id", "team_id", "tables", "covered"
    ):
        yield {"day": day.isoformat(), "connection": connection, "teamId": team, "tables": tables, "covered": covered}


_CONNECTION = filters.exactly("connection", "Connection")
COVERAGE = Report(
    ("connection", "schema", "table", "dataContractId"),
    _tables,
    (
        filters.words("Find a table", lambda row: [f"{row['schema']}.{row['table']}", row["dataContractId"]]),
        filters.flag("covered", "All tables", "With a contract", "Without a contract", lambda r: r["dataContractId"]),
        _CONNECTION,
    ),
)
TREND = Report(
    ("day", "connection", "teamId", "tables", "covered"), _days, (*filters.period("day", "From"), _CONNECTION)
)
