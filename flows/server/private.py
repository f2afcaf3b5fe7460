"""A Prefect server of our own: on loopback, behind a password, and gone when this process is."""

import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from svyblend.core.drafts import DETACHED
from svyblend.errors import InputError, Problem, SvyblendError
from svyblend.warehouse.store.disk import permissions, write_atomically

HOST = "127.0.0.1"
USUAL_PORT = 4200
PATIENCE = 300
"""Seconds to wait for a start. A first one, on a busy machine, can take a minute."""


def prefect_home() -> Path:
    return Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser().absolute()


class PrivateServer:
    """All of a user's private servers share one database, so the UI of `serve` shows every run."""

    def __init__(self, *, ui: bool, port: int | None) -> None:
        self.home = prefect_home() / "svyblend"
        self.password_file = self.home / "password"
        self._ui = ui
        self._port = _free_port([port] if port is not None else [USUAL_PORT, 0] if ui else [0])
        self.address = f"http://{HOST}:{self._port}"
        self._database = self.home / "prefect.db"
        self._log = self.home / "server.log"
        self._ready = self.home / "ready"
        """Holds the version of Prefect that last migrated the database to its end."""
        self._first_start = FileLock(self.home / "start.lock")
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Return at once, so that the caller can import while the server does."""
        with permissions():
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._first_start.acquire()
            if not self.password_file.exists():
                write_atomically(self.password_file, f"svyblend:{secrets.token_urlsafe(24)}")
            self.password = self.password_file.read_text().strip()
            if not self._ready.exists():  # A first start that was cut short leaves half a database.
                for file in self.home.glob(f"{self._database.name}*"):
                    file.unlink()
            migrated = self._database.exists() and self._ready.read_text() == version("prefect")
            if migrated:
                self._first_start.release()
            # -P keeps a user's own modules in the working folder from standing in for ours.
            command = [sys.executable, "-P", "-m", "svyblend.flows.server.process", str(self._port)]
            with self._log.open("a" if migrated else "w") as log:
                self._process = subprocess.Popen(
                    [*command, "ui" if self._ui else "api"],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    cwd=self.home,
                    env=self._environment(migrated),
                    **DETACHED,  # It must outlive Ctrl-C, to record the run's end.
                )

    def _environment(self, migrated: bool) -> dict[str, str]:
        settings = {
            "HOME": self.home,
            "SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{self._database}",
            "SERVER_DATABASE_MIGRATE_ON_START": not migrated,
            "SERVER_DATABASE_TIMEOUT": 60,
            "SERVER_DATABASE_CONNECTION_TIMEOUT": 60,
            "SERVER_REGISTER_BLOCKS_ON_START": self._ui,
            "SERVER_API_AUTH_STRING": self.password,
            "SERVER_API_CORS_ALLOWED_ORIGINS": self.address,
            "SERVER_SERVICES_TRIGGERS_ENABLED": self._ui,
            "SERVER_SERVICES_EVENT_PERSISTER_ENABLED": self._ui,
            "UI_URL": self.address,  # For the links in notices.
            "SERVER_UI_API_URL": "/api",
            "SERVER_UI_STATIC_DIRECTORY": self.home / "ui",
            "SERVER_UI_SHOW_PROMOTIONAL_CONTENT": False,
            "SERVER_ANALYTICS_ENABLED": False,
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        return inherited | {f"PREFECT_{name}": str(value) for name, value in settings.items()}

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def wait(self) -> None:
        """The server listens only once it is ready."""
        deadline = time.monotonic() + PATIENCE
        while not _listening(self._port):
            if not self.alive or time.monotonic() > deadline:
                hint = f"See {self._log}. The folder holds no results, so deleting it is safe."
                raise SvyblendError(
                    Problem("server-failed", "The private Prefect server did not start.", hint)
                )
            time.sleep(0.02)
        if self._first_start.is_locked:
            with permissions():
                write_atomically(self._ready, version("prefect"))
            self._first_start.release()

    def stop(self) -> None:
        """SQLite loses nothing that it has committed, so there is no need for a slow, polite end."""
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
        self._first_start.release()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _free_port(choices: list[int]) -> int:
    """The first that is free; 0 stands for any."""
    for port in choices:
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    hint = "Choose another with --port, or set PREFECT_API_URL to use a server that is running."
    raise InputError(Problem("port-taken", f"Port {choices[0]} is not free.", hint))
