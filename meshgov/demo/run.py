"""`meshgov demo`: a store, a receiver and perhaps a warehouse, all thrown away at the end."""

import os
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from meshgov.cli.output import note
from meshgov.core.errors import Unavailable
from meshgov.demo import loading, postgres
from meshgov.demo.warehouse import Warehouse
from meshgov.store import open_store


def run(port: int, *, open_browser: bool, with_warehouse: bool) -> None:
    with ExitStack() as cleanup:
        # A real installation's settings must never reach a store that anybody can sign in to.
        for name in [name for name in os.environ if name.startswith("MESHGOV_")]:
            del os.environ[name]
        os.environ["MESHGOV_HOME"] = cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="meshgov-demo-", ignore_cleanup_errors=True)
        )
        os.environ["MESHGOV_WEBHOOK_ALLOW"] = "127.0.0.1"
        os.environ["MESHGOV_MONITOR_SECONDS"] = "10"
        note("Making the sample mesh…")
        programs = postgres.programs() if with_warehouse else None
        warehouse = Warehouse(programs) if programs else None
        if warehouse:
            cleanup.callback(warehouse.close)
        # PostgreSQL takes about as long to start as the store takes to fill, so they go side by side.
        opening = cleanup.enter_context(ThreadPoolExecutor(1)).submit(warehouse.open if warehouse else lambda: None)

        def await_warehouse() -> None:
            try:
                opening.result()
            except (Unavailable, OSError) as error:
                raise Unavailable("no-postgres", f"{error} The demo also runs with --no-warehouse.") from None

        open_store()
        _serve(port, warehouse, await_warehouse, open_browser)


def _serve(port: int, warehouse: Warehouse | None, await_warehouse: Callable[[], None], open_browser: bool) -> None:
    from django.conf import settings
    from django.urls import clear_url_caches

    from meshgov import urls
    from meshgov.core.actors import OPERATOR
    from meshgov.core.people.commands import issue_key
    from meshgov.core.people.queries import person
    from meshgov.core.webhooks.commands import new_secret
    from meshgov.demo import receiver, sample, views
    from meshgov.demo.history import CONNECTOR, History
    from meshgov.server import Server

    history, secret = History(warehouse), new_secret()
    permissions = receiver.Permissions(
        report=lambda *report: history.reports.append(report),
        serves=lambda server: not warehouse or server.get("type") != "postgres",
    )
    listener = receiver.listen(permissions, secret)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    webhook = {
        "url": f"http://127.0.0.1:{listener.server_port}/",
        "secret": secret,
        "types": [receiver.ACTIVATED, receiver.DEACTIVATED],
    }
    history.make(webhook, await_warehouse)

    settings.MESHGOV_DEMO, settings.LOGIN_URL = True, "demo"
    # By name too, or any web page could reach the demo by pointing its own name at 127.0.0.1.
    settings.ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
    urls.urlpatterns += views.routes(permissions, warehouse)
    clear_url_caches()
    server = Server("127.0.0.1", port)
    _, key = issue_key(OPERATOR, label="Reports on grants", user_id=person(sample.email(CONNECTOR)).id)
    permissions.report = receiver.reporter(server.url, key)
    note("Grants go to a throwaway PostgreSQL." if warehouse else "Grants go to the bundled webhook receiver.")
    print(f"The demo is at {server.url}")
    note("Ctrl-C ends it, and nothing is kept.")
    if warehouse:
        threading.Thread(target=loading.keep_loading, args=[warehouse], daemon=True).start()
    if open_browser:
        threading.Thread(target=_open_window, args=[server.url], daemon=True).start()
    server.run()


def _open_window(url: str) -> None:
    # With no screen, Python would start a text browser in this terminal.
    if (
        os.name != "posix"
        or os.uname().sysname == "Darwin"
        or os.environ.get("DISPLAY")
        or os.environ.get("WAYLAND_DISPLAY")
    ):
        webbrowser.open(url)
