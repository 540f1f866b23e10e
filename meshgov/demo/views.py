"""One-click sign-in, and the permissions as the platforms have them. Only `meshgov demo` routes to these."""

from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path

from meshgov.core.errors import Refused
from meshgov.core.people.commands import require_active
from meshgov.core.people.queries import person
from meshgov.demo import sample
from meshgov.demo.receiver import Permissions
from meshgov.demo.warehouse import Warehouse

PARTS = (
    (
        "carl",
        "Consumer",
        "leads Marketing",
        "Find Orders in the catalog, and ask for a few columns. An offer and a change also wait in your inbox.",
        "catalog",
    ),
    (
        "paula",
        "Provider",
        "leads Checkout",
        "Decide on the requests for Orders. Then open its contract in the editor, and see whom a change would break.",
        "inbox",
    ),
    (
        "olga",
        "Compliance officer",
        "works in compliance",
        "Decide on restricted columns, look at any day in the past, and verify the log.",
        "inbox",
    ),
    (
        "admin",
        "Administrator",
        "runs the platform",
        "Test the connection, read the webhook's delivery log, and invite someone.",
        "connections",
    ),
)


@login_not_required
def welcome(request: HttpRequest) -> HttpResponse:
    if request.META["REMOTE_ADDR"] != "127.0.0.1":
        raise Refused("loopback-only", "The demo can be used only from the machine that it runs on.")
    for name, *_, page in PARTS:
        if request.POST.get("email") == sample.email(name):
            auth.login(request, require_active(person(sample.email(name))))
            return redirect(page)
    parts = [
        {
            "email": sample.email(name),
            "title": title,
            "who": f"{sample.mesh()['people'][name][0]} {job}",
            "suggestion": suggestion,
        }
        for name, title, job, suggestion, _ in PARTS
    ]
    return render(request, "demo/welcome.html", {"parts": parts})


def routes(received: Permissions, warehouse: Warehouse | None) -> list[URLPattern]:
    @login_not_required
    def permissions(request: HttpRequest) -> HttpResponse:
        context: dict[str, object] = {"received": received.current()}
        if warehouse:
            context |= {
                "warehouse": warehouse.url("marketing_ro", warehouse.reader_password),
                "granted": warehouse.readable(),
            }
        return render(request, "demo/permissions.html", context)

    return [path("demo", welcome, name="demo"), path("demo/permissions", permissions, name="demo-permissions")]
