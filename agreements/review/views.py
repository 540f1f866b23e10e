from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agreements.naming import named
from agreements.review import service
from contracts.models import Product
from contracts.spec.classification import RESTRICTED
from meshgov.core.web.pages import actor_of, paged
from meshgov.core.words import counted

_DONE = {"keep": "Kept", "notice": "Gave notice on", "remove": "Ended"}
_CONSEQUENCES = {
    "notice": ("Give notice on {}?", "Each ends when its notice period has run out, and its consumer is told now."),
    "remove": ("End {} now?", "They end at once, and their consumers are told."),
}


def review(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _decide(request)
    actor = actor_of(request)
    everything = service.list_for(actor)
    product, word = request.GET.get("product", ""), request.GET.get("q", "").strip()
    chosen = everything.filter(Q(product_id=product) if product else Q())
    chosen = chosen.filter(Q(principal__icontains=word) | Q(consumer_team__icontains=word))
    page = paged(request, chosen.order_by("product_id", "principal", "position"), size=100)
    rows = [
        {
            "row": row,
            "restricted": [r.path for r in row.agreement.basis.readings if r.classification == RESTRICTED],
            "is_open": service.may_keep(actor, row.agreement) or service.may_remove(actor, row.agreement),
        }
        for row in named(page)
    ]
    context = {
        "page": page,
        "rows": rows,
        "may_decide": any(row["is_open"] for row in rows),
        "products": dict(Product.objects.filter(id__in=everything.values("product_id")).values_list("id", "name")),
        "scripts": [
            (
                connection,
                sum(not grant.cautions for grant in grants),
                grants,
                service.script(connection.address, grants),
            )
            for connection, grants in service.to_revoke(actor).items()
        ],
    }
    return render(request, "agreements/review.html", context)


def _decide(request: HttpRequest) -> HttpResponse:
    ids, decision = request.POST.getlist("ids")[: service.MOST_AT_ONCE], request.POST.get("decision", "")
    if not ids or decision not in _DONE:
        messages.error(request, "Tick the agreements first.")
    elif decision in _CONSEQUENCES and "reason" not in request.POST:
        title, about = _CONSEQUENCES[decision]
        rows = named(service.list_for(actor_of(request)).filter(id__in=ids))
        context = {"title": title.format(counted(len(rows), "agreement")), "about": about, "decision": decision}
        return render(request, "agreements/review_confirm.html", context | {"rows": rows})
    else:
        reason, purpose = (request.POST.get(name, "") for name in ("reason", "purpose"))
        _report(request, service.decide(actor_of(request), ids, decision, reason, purpose), decision)
    return redirect(request.get_full_path())


def _report(request: HttpRequest, results: list[service.Result], decision: str) -> None:
    done = [result.agreement for result in results if result.agreement]
    if done:
        waiting = sum(agreement.is_waiting for agreement in done)
        more = f" {waiting} of them must also be approved by somebody else, who has been asked." * bool(waiting)
        messages.success(request, f"{_DONE[decision]} {counted(len(done), 'agreement')}.{more}")
    refused = [f"{result.id}: {result.error.detail}" for result in results if result.error]
    for line in [*refused[:5], *[f"{len(refused) - 5} more were refused."] * (len(refused) > 5)]:
        messages.error(request, line)
