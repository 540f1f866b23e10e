"""Adopting a database from its connection's page."""

import io
import zipfile
from dataclasses import dataclass, field

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agreements.adoption import service
from agreements.adoption.models import Adoption
from agreements.documents import file_name
from meshgov.core import names
from meshgov.core.connections import queries
from meshgov.core.connections.models import Connection
from meshgov.core.errors import Invalid, MeshError
from meshgov.core.people.models import ADMIN
from meshgov.core.teams import queries as teams
from meshgov.core.web.pages import actor_of, only


@dataclass
class Schema:
    tables: int = 0
    described: int = 0
    owners: set[str] = field(default_factory=set)
    readers: set[str] = field(default_factory=set)
    readers_of_personal: set[str] = field(default_factory=set)


def _schemas(connection: Connection) -> dict[str, Schema]:
    survey, known, team_names = service.survey(connection), service.known(connection.address), teams.names()
    found = {table.schema: Schema() for table in survey.description.tables}
    for table in survey.description.tables:
        schema = found[table.schema]
        schema.tables += 1
        schema.described += names.join(*table[:2]) in known.tables
        schema.owners |= {team_names.get(team, team) for team in known.owners_of(*table[:2])[:1]}
    for reader in (reader for reader in survey.readers if reader.schema in found):
        found[reader.schema].readers.add(reader.principal)
        found[reader.schema].readers_of_personal |= {reader.principal} if reader.personal else set()
    return found


def _archive(connection: Connection, schemas: list[str]) -> HttpResponse:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in service.plan(connection, schemas).files:
            archive.writestr(f"{file_name(connection.id)}/{file.path}", file.text)
    disposition = f'attachment; filename="{file_name(connection.id)}.zip"'
    return HttpResponse(data.getvalue(), "application/zip", headers={"Content-Disposition": disposition})


@only(ADMIN)
def adopt(request: HttpRequest, id: str) -> HttpResponse:
    connection, chosen = queries.connection(id), request.POST.getlist("schemas")
    context: dict[str, object] = {"connection": connection, "chosen": chosen}
    status = 200
    try:
        if request.method == "POST" and not chosen:
            raise Invalid("invalid-content", "Choose at least one schema.")
        if "download" in request.POST:
            return _archive(connection, chosen)
        if request.method == "POST":
            service.start(actor_of(request), connection, chosen)
            return redirect("adopt", id)
    except MeshError as error:
        context["problem"], status = error.detail, 422
    context["last"] = last = Adoption.objects.filter(connection_id=id).first()
    try:
        context["schemas"] = _schemas(connection) if last is None or last.finished_at else {}
    except MeshError as error:
        context["problem"] = error.detail
    return render(request, "connections/adopt.html", context, status=status)
