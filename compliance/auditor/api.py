import tempfile
from collections.abc import Mapping

from django.http import FileResponse, HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema

from compliance.auditor import trail
from compliance.auditor.evidence import pack
from compliance.auditor.question import answer, words
from compliance.auditor.telling import Teller
from meshgov.core import clock
from meshgov.core.actors import Actor
from meshgov.core.errors import Invalid
from meshgov.core.log import integrity
from meshgov.core.log.signatures import Checkpoint
from meshgov.core.people.models import ADMIN, COMPLIANCE
from meshgov.core.sheets import to_csv
from meshgov.core.values import Json
from meshgov.core.web.api import Endpoint, reply
from meshgov.core.web.openapi import OBJECT, lists, query

_FIRST, _LAST = query("from", "The first day, as 2027-01-01, in UTC."), query("to", "The last day.")


def attachment(text: str, name: str, content_type: str = "text/csv; charset=utf-8") -> HttpResponse:
    return HttpResponse(text, content_type, headers={"Content-Disposition": f'attachment; filename="{name}"'})


def answered(asked: Mapping[str, str]) -> Json:
    return words.Wording(answer.ask(asked, clock.now())).dump()


def answer_sheet(found: Json) -> HttpResponse:
    return attachment(to_csv(words.COLUMNS, words.rows(found)), f"who-could-read-{found['day']}.csv")


def pack_file(actor: Actor, asked: Mapping[str, str]) -> FileResponse:
    # On disk, since a pack can be as large as the log. The response closes it.
    stream = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        name = pack.write(actor, asked.get("from", "").strip(), asked.get("to", "").strip(), stream)
    except BaseException:
        stream.close()
        raise
    stream.seek(0)
    return FileResponse(stream, as_attachment=True, filename=name, content_type="application/zip")


class ForAuditors(Endpoint):
    roles = (ADMIN, COMPLIANCE)

    def wants_csv(self) -> bool:
        if self.param("format") not in ("", "json", "csv"):
            raise Invalid("invalid-filter", "format must be json or csv.", field="format")
        return self.param("format") == "csv"


class Trail(ForAuditors):
    @lists(
        None,
        _FIRST,
        _LAST,
        query("person", "An e-mail address or an id: what they did, and what was done to them."),
        query("team", "A team's id: whatever it owned, provided or consumed."),
        query("kind", "decisions, grants, overrides, or a resource such as access or datacontract."),
        query("subject", "An id, or part of the name of a product, contract or team."),
        query("format", "json, or csv for all rows at once."),
    )
    def get(self, _: object) -> HttpResponse:
        """Every event as a sentence, oldest first."""
        found = trail.entries(self.request.query_params.dict())
        if self.wants_csv():
            return attachment(trail.download(found), "audit-trail.csv")
        return self.page(found, lambda entries: map(trail.as_json, Teller().lines(entries)))


class WhoCouldRead(ForAuditors):
    @extend_schema(
        parameters=[
            query("dataContractId", "The contract, also if it has been deleted."),
            query("connection", "In place of a contract, for a column that none describes."),
            query("column", "table.column, by any name that it ever had. On a connection, schema.table.column."),
            query("on", "The day, in UTC. By default, today."),
            query("format", "json or csv."),
        ],
        responses=OBJECT,
    )
    def get(self, _: object) -> HttpResponse:
        """Who could read a column at any time of a day, who approved it and why, and when nobody looked."""
        present = answer_sheet if self.wants_csv() else reply
        return present(answered(self.request.query_params.dict()))


class Evidence(ForAuditors):
    @extend_schema(parameters=[_FIRST, _LAST], responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, _: object) -> FileResponse:
        """The signed evidence pack for a period. 409 if the log is damaged."""
        return pack_file(self.actor, self.request.query_params.dict())


class SignedCheckpoint(ForAuditors):
    @extend_schema(responses=Checkpoint)
    def get(self, _: object) -> HttpResponse:
        """The end of the log, signed, for the auditor to keep. 409 if the log is damaged."""
        return reply(integrity.checkpoint(clock.now()).dump())
