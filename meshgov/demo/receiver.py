"""A webhook receiver that keeps a list of permissions true to meshgov's agreements.

The demo runs it in place of a platform. To serve your own, copy this file and make `apply` call that platform.

    WEBHOOK_SECRET=whsec_... MESHGOV_URL=... MESHGOV_API_KEY=... python -m meshgov.demo.receiver 8100
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import quote

import httpx
from standardwebhooks import Webhook, WebhookVerificationError

ACTIVATED = "com.datamesh-manager.events.AccessActivatedEvent"
DEACTIVATED = "com.datamesh-manager.events.AccessDeactivatedEvent"
MAX_BODY = 10 * 1024 * 1024
# Takes an agreement's id and a step such as provisioning-succeeded.
Report = Callable[[str, str], None]


class Permissions:
    def __init__(self, report: Report, serves: Callable[[dict[str, Any]], bool] = bool) -> None:
        """`serves` takes the contract's server, and says whether it is this platform."""
        self.report, self.serves = report, serves
        self._lock = threading.Lock()
        self._columns: dict[tuple[str, str], list[str]] = {}
        # In a real receiver this belongs in a database, so that it outlives a restart.
        self._newest: dict[tuple[str, str], int] = {}

    def handle(self, event: dict[str, Any]) -> None:
        data = event["data"]
        if (
            event["type"] not in (ACTIVATED, DEACTIVATED)
            or not data["principal"]
            or not self.serves(data["server"] or {})
        ):
            return
        key = data["principal"], f"{data['dataProductId']}/{data['outputPortId']}"
        with self._lock:
            # Events may come twice, and those of two agreements in either order. `readable` is the
            # whole truth as of its event, so applying only the newest is right in every case.
            if event["sequence"] > self._newest.get(key, 0):
                self.apply(*key, data["readable"])
                self._newest[key] = event["sequence"]
        self.report(data["id"], "provisioning-succeeded" if event["type"] == ACTIVATED else "deprovisioning-succeeded")

    def apply(self, principal: str, port: str, columns: list[str]) -> None:
        """Make it so that the principal reads exactly these columns of the port. Raise if that fails."""
        self._columns[principal, port] = columns

    def current(self) -> list[tuple[str, str, list[str]]]:
        with self._lock:
            return [(*key, columns) for key, columns in sorted(self._columns.items()) if columns]


def reporter(url: str, key: str) -> Report:
    """Tells meshgov, which then shows the consumer that access is there. It takes a connector's key."""
    client = httpx.Client(headers={"x-api-key": key}, trust_env=False)

    def report(agreement_id: str, step: str) -> None:
        route = f"{url}/api/access/{quote(agreement_id, safe='')}/provisioning/{step}"
        response = client.post(route, json={"executor": "The sample receiver"})
        # A 409 means that meshgov has no use for this report, and sending it again would not change that.
        if response.status_code != 409:
            response.raise_for_status()

    return report


def listen(permissions: Permissions, secret: str, port: int = 0) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                body = self.rfile.read(min(abs(int(self.headers["Content-Length"] or 0)), MAX_BODY))
                event = Webhook(secret).verify(body, dict(self.headers))
            except (WebhookVerificationError, ValueError):
                return self.answer(401, {"error": "The signature is missing, wrong or too old."})
            try:
                permissions.handle(event)
            except Exception as error:
                # Anything but a 2xx makes meshgov send the event again.
                return self.answer(500, {"error": str(error)})
            return self.answer(200, {})

        def do_GET(self) -> None:
            self.answer(
                200,
                [{"principal": who, "port": port, "columns": columns} for who, port, columns in permissions.current()],
            )

        def answer(self, status: int, value: object) -> None:
            body = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Quiet."""

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    report = reporter(os.environ["MESHGOV_URL"], os.environ["MESHGOV_API_KEY"])
    listen(Permissions(report), os.environ["WEBHOOK_SECRET"], int(sys.argv[1])).serve_forever()
