"""A version in any of the export formats."""

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from contracts.formats import exporting
from contracts.views.browse import chosen_version


def attachment(text: str, name: str, version: str, suffix: str, media_type: str) -> HttpResponse:
    file = f"{slugify(name.replace(':', '-')) or 'contract'}-{version}"
    # Python cannot import a module whose name holds a dot or a dash.
    file = file.replace("-", "_").replace(".", "_") if suffix == ".py" else file
    headers = {"Content-Disposition": content_disposition_header(True, file + suffix) or ""}
    return HttpResponse(text, f"{media_type}; charset=utf-8", headers=headers)


def download(request: HttpRequest, id: str) -> HttpResponse:
    version, to = chosen_version(request, id), request.GET.get("to") or "odcs"
    text, target = exporting.export(version.spec, to).text, exporting.TARGETS[to]
    return attachment(text, id, version.number, target.suffix, target.media_type)
