"""A throwaway PostgreSQL server on loopback."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import psycopg

from meshgov.core.errors import Unavailable


def programs() -> Path | None:
    """The folder of `initdb`: on PATH, or where Debian keeps it."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = shutil.which("initdb") or (debian[-1] if debian else None)
    return Path(found).resolve().parent if found else None


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Postgres:
    def __init__(self, folder_of_programs: Path) -> None:
        self.programs, self.port, self.password = folder_of_programs, free_port(), secrets.token_hex(16)
        self.folder = Path(tempfile.mkdtemp(prefix="meshgov-postgres-"))
        self._process: subprocess.Popen[bytes] | None = None
        # PostgreSQL will not run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None

    def _spawn(self, program: str, *arguments: str) -> "subprocess.Popen[bytes]":
        command = [str(self.programs / program), "-D", "data", *arguments]
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(command, cwd=self.folder, user=self._user, stdout=log, stderr=log)

    def _failure(self) -> Unavailable:
        last = (self.folder / "log").read_text(errors="replace").strip().splitlines()[-1:]
        return Unavailable("no-postgres", f"PostgreSQL did not start: {''.join(last)}")

    def create(self) -> None:
        (self.folder / "password").write_text(self.password)
        if self._user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self._user)
        options = (
            "-U",
            "postgres",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "utf8",
            "--locale=C",
            "--no-sync",
        )
        if self._spawn("initdb", *options).wait():
            raise self._failure()

    def start(self, *, durable: bool = False) -> None:
        # A child of ours and no daemon, so that it ends with our process group however that ends.
        self._process = self._spawn(
            "postgres", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", *(() if durable else ("-F",))
        )
        deadline = time.monotonic() + 30
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                return self.connect().close()
            except psycopg.OperationalError:
                time.sleep(0.02)
        raise self._failure()

    def stop(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def connect(
        self, database: str = "postgres", user: str = "postgres", password: str = ""
    ) -> psycopg.Connection[Any]:
        password = password or self.password
        return psycopg.connect(
            host="127.0.0.1", port=self.port, dbname=database, user=user, password=password, autocommit=True
        )
