"""Real servers, on free loopback ports."""

import contextlib
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import redis

from agreements.provisioning.postgres import sql
from meshgov.demo.postgres import Postgres, free_port, programs

PASSWORD = "sample-p4ss"
COLUMNS = ("order_id", "amount", "Note", "margin", "email")


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def postgres(**options):
    assert programs(), "PostgreSQL's programs are needed; `make test` installs them"
    with contextlib.closing(Postgres(programs())) as server:
        server.create()
        server.start(**options)
        yield server


class Warehouse:
    """The database `shop`. `etl` owns its tables; meshgov signs in as `steward`, which has the least rights."""

    def __init__(self, cluster):
        self.cluster, self.port = cluster, cluster.port
        self.url = f"postgresql://steward:{PASSWORD}@127.0.0.1:{self.port}/shop"
        with cluster.connect() as server:
            server.execute("CREATE DATABASE shop")
            for role in ("steward CREATEROLE", "etl", "marketing_ro", "finance_ro", "carl"):
                server.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        self.run(
            "CREATE SCHEMA sales AUTHORIZATION etl; CREATE SCHEMA hr AUTHORIZATION etl;"
            "GRANT USAGE ON SCHEMA sales, hr TO steward WITH GRANT OPTION;"
            "ALTER DEFAULT PRIVILEGES FOR ROLE etl GRANT SELECT ON TABLES TO steward WITH GRANT OPTION"
        )
        self.run("CREATE TABLE hr.salaries (amount int)", "etl")
        self.rebuild_orders()

    def rebuild_orders(self):
        self.run(
            "DROP TABLE IF EXISTS sales.orders;"
            'CREATE TABLE sales.orders (order_id text, amount numeric, "Note" text, margin numeric, email text);'
            "INSERT INTO sales.orders VALUES ('A1', 10, 'gift', 0.4, 'kim@example.com')",
            "etl",
        )

    def connect(self, user="postgres"):
        return self.cluster.connect("shop", user, "" if user == "postgres" else PASSWORD)

    def run(self, statements, user="postgres"):
        with self.connect(user) as database:
            cursor = database.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def readable(self, user="marketing_ro", table=("sales", "orders"), columns=COLUMNS):
        """Found by really trying each SELECT."""
        found = []
        with self.connect(user) as database:
            for column in columns:
                with contextlib.suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.UndefinedColumn):
                    database.execute(f"SELECT {sql.name(column)} FROM {sql.name(*table)}".encode())
                    found.append(column)
        return found

    def our_roles(self):
        return [name for (name,) in self.run("SELECT rolname FROM pg_roles WHERE rolname LIKE 'meshgov%' ORDER BY oid")]

    def close(self):
        with self.cluster.connect() as server:
            server.execute("DROP DATABASE shop WITH (FORCE)")
            for (role,) in server.execute(
                "SELECT rolname FROM pg_roles WHERE oid >= 16384 ORDER BY oid DESC"
            ).fetchall():
                server.execute(f"DROP ROLE {sql.name(role)}".encode())


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def _answers(self):
        with contextlib.suppress(redis.ConnectionError), redis.Redis(port=self.port, host="127.0.0.1") as client:
            return client.ping()

    def close(self):
        self.process.kill()
        self.process.wait()


class Receiver:
    """Takes webhooks. `answer` gets each event, and returns a status, or a status and headers."""

    def __init__(self):
        self.calls, self.answer = [], lambda event: 204
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.calls.append((body, dict(self.headers)))
                answer = receiver.answer(json.loads(body))
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *args):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/hook"
        threading.Thread(target=self.server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def seen(self):
        events = (json.loads(body) for body, _ in self.calls)
        return [(event["subject"], event["type"].rsplit(".", 1)[1].removesuffix("Event")) for event in events]

    def close(self):
        self.server.shutdown()
        self.server.server_close()
