"""What is watched: each server of a live contract, as far as a connection assigns its tables to the team."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from compliance.monitors.models import Watch
from contracts import queries as registry
from contracts.models import Contract
from contracts.spec import model as spec
from meshgov.core import names
from meshgov.core.connections.location import POSTGRES
from meshgov.core.connections.models import Connection
from meshgov.core.teams.models import team_name

UNCOVERED = "No connection covers this server."


@dataclass(frozen=True)
class Target:
    watch: Watch
    contract: Contract
    server: spec.Server

    @property
    def spec(self) -> spec.Contract:
        return self.contract.version.spec

    @property
    def tables(self) -> list[tuple[str, str]]:
        return [located(self.server, table) for table in self.spec.tables]


def located(server: spec.Server, table: spec.Table) -> tuple[str, str]:
    schema, name = server.locate(table)
    return schema or ("public" if server.platform == POSTGRES else ""), name


def obstacle(contract: Contract, server: spec.Server, connection: Connection | None) -> str:
    """Why the server cannot be checked. It is asked again before each check, since a connection may change."""
    if not connection or connection.address != server.address:
        return UNCOVERED
    if not (tables := contract.version.spec.tables):
        return "The contract describes no table."
    if any("${" in str(value) for value in server.settings.values()):
        return "The server's settings hold a ${VARIABLE}, which only the command line fills in."
    paths = [str(server.settings.get("location", "")), *(table.physical for table in tables)]
    if not connection.grants_columns and any(".." in re.split(r"[/{}\[\]]", path) for path in paths):
        return "A path may not hold .., since it could lead out of the team's folder."
    for place in (located(server, table) for table in tables):
        if not connection.assigns(contract.team_id, *place):
            shown = names.join(*place) if connection.grants_columns else place[0]
            return f"The connection {connection.id} does not assign {shown} to {team_name(contract.team_id)}."
    return ""


def of(watches: Iterable[Watch], connection: Connection) -> list[Target]:
    """Those that can be checked now."""
    watches = list(watches)
    contracts, found = registry.contracts().in_bulk({watch.contract_id for watch in watches}), []
    for watch in watches:
        if (contract := contracts.get(watch.contract_id)) and contract.is_offered:
            server = next((one for one in contract.version.spec.servers if one.server == watch.server), None)
            found += [Target(watch, contract, server)] if server and not obstacle(contract, server, connection) else []
    return found


def on(connection: Connection) -> list[Target]:
    return of(Watch.objects.filter(connection_id=connection.id).prefetch_related("stages"), connection)
