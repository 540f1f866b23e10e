"""One-click sign-in, the platforms' own permissions, and faults to cause. Only `meshgov demo` routes to these."""

from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path

from compliance.monitors import asking
from meshgov.core.actors import OPERATOR
from meshgov.core.errors import Refused
from meshgov.core.people.commands import require_active
from meshgov.core.people.queries import person
from meshgov.core.web.pages import done
from meshgov.demo import sample
from meshgov.demo.loading import FAULTS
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
        "Decide on the requests for Orders, and take on its incident. Then see whom a change to it would break.",
        "inbox",
    ),
    (
        "olga",
        "Compliance officer",
        "works in compliance",
        "Read the dashboard and the map, ask who could read a column on any day, and verify the log.",
        "dashboard",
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

    def faults(request: HttpRequest) -> HttpResponse:
        found = [(key, one, bool(warehouse.run(one.is_there))) for key, one in FAULTS.items()] if warehouse else []
        for key, fault, is_there in found:
            if warehouse and request.POST.get("mend" if is_there else "cause") == key:
                warehouse.run(fault.mend if is_there else fault.cause)
                # As a pipeline does after each load.
                asking.ask(OPERATOR, fault.contract_id, "")
                return done(request, "The warehouse is changed.", "contract-health", fault.contract_id)
        return render(request, "demo/faults.html", {"faults": found})

    return [
        path("demo", welcome, name="demo"),
        path("demo/permissions", permissions, name="demo-permissions"),
        path("demo/faults", faults, name="demo-faults"),
    ]
