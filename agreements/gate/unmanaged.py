"""Readers that a change would break, and that are known from the platform alone. They warn, and never block."""

from collections.abc import Iterator

from agreements.provisioning import drift
from agreements.provisioning.platform import ALL_COLUMNS
from contracts.candidates import Candidate
from contracts.changes.catalogue import BREAKING
from contracts.changes.comparison import Columns
from meshgov.core import folders
from meshgov.core.actors import Actor
from meshgov.core.connections.queries import covering
from meshgov.core.values import Json
from meshgov.core.words import counted, listed


def _hit(candidate: Candidate) -> Iterator[Json]:
    breaking = [f for f in candidate.change.findings if f.level == BREAKING] if candidate.change else []
    if not (breaking and candidate.current):
        return
    live = candidate.current.version.spec
    for server in live.servers:
        if not (connection := covering(server.address)):
            continue
        # Nobody promised them a role or a service level.
        here = [
            f
            for f in breaking
            if f.about.get("server") in (None, server.server) and not {"role", "serviceLevel"} & f.about.keys()
        ]
        paths: dict[tuple[str, str], dict[str, str]] = {}
        for found in live.columns:
            paths.setdefault(server.locate(found.table), {})[found.column.physical] = found.path
        where = {"schema__in": {schema for schema, _ in paths}} if connection.grants_columns else {}
        for reader in drift.today(connection, standing="", **where).unexplained():
            if list(reader.columns) == [ALL_COLUMNS] and not reader.table:
                read = [p for t, known in paths.items() if folders.covers(reader.schema, t[0]) for p in known.values()]
            else:
                known = next((paths[table] for table in reader.tables if table in paths), {})
                read = [known[column] for column in reader.columns if column in known]
            columns = Columns(read)
            if read and (findings := [f for f in here if columns.are_touched(f.path, f.about)]):
                relied_on = list(dict.fromkeys(finding.path or "the contract" for finding in findings))
                yield {"connection": connection.id, "reliesOn": relied_on} | reader.dump()


def warned(answer: Json, candidate: Candidate, actor: Actor | None) -> Json:
    """Their names are for those who may see them in the drift report."""
    rows = list(_hit(candidate))
    logins = sorted({row["principal"] for row in rows})
    team_id = candidate.current.team_id if candidate.current else None
    may_see = actor is not None and (actor.writes_for(team_id) or actor.is_compliance)
    warning = f" It may also break {counted(len(logins), 'login')} with access and no agreement"
    warning += f": {listed(logins)}." if may_see else "."
    return answer | {"reason": answer["reason"] + warning * bool(rows), "unmanaged": rows if may_see else []}
