"""The Prefect server that flows report to: the user's if one is configured, or else a private one.

with prefect_server() as server:    # starts it, before anything heavy is imported
    from ... import my_flow         # the imports overlap the start
    server.connect()
    my_flow(...)
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

from svyblend.errors import Problem, SvyblendError
from svyblend.flows.server.private import HOST, PrivateServer, prefect_home

RECORDING_PATIENCE = 15
"""Seconds to wait for a private server to record the last tasks."""


class Server:
    lost = False
    """A server stopped answering. Prefect's threads would go on trying it for minutes as Python exits."""

    def __init__(self, private: PrivateServer | None, cleanup: ExitStack, quiet: bool) -> None:
        self.private = private
        self._cleanup, self._quiet = cleanup, quiet
        self.connected = False

    def connect(self) -> None:
        """Wait until the server answers, and point Prefect at it."""
        if self.connected:
            return
        from prefect import settings

        current = settings.get_current_settings()
        if self.private and current.api.url:  # From a profile or a file, which only Prefect can read.
            self.private.stop()
            self.private = None
        updates: dict = {}
        if self.private:
            self.private.wait()
            for name in ("no_proxy", "NO_PROXY"):
                os.environ[name] = ",".join(filter(None, [os.environ.get(name), HOST]))
            updates = {
                settings.PREFECT_API_URL: f"{self.private.address}/api",
                settings.PREFECT_UI_URL: self.private.address,
                settings.PREFECT_API_AUTH_STRING: self.private.password,
                settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False,
                settings.PREFECT_CLIENT_CSRF_SUPPORT_ENABLED: False,
                # Prefect's own five retries wait a minute for each request to a server that has gone.
                settings.PREFECT_CLIENT_MAX_RETRIES: 1,
            }
        self._cleanup.enter_context(settings.temporary_settings(updates))
        if self._quiet:
            self._cleanup.enter_context(_silent_console())
        if not self.answers():
            message = (
                f"The Prefect server at {settings.PREFECT_API_URL.value()} does not answer, or refuses us."
            )
            hint = "Start it and check your credentials, or unset PREFECT_API_URL to use a private server."
            raise SvyblendError(Problem("server-unreachable", message, hint))
        self.connected = True
        self._cleanup.callback(self._let_records_land, datetime.now(UTC))

    def answers(self) -> bool:
        from prefect import get_client, settings

        if self.private:
            return self.private.alive
        try:
            with (
                settings.temporary_settings({settings.PREFECT_CLIENT_MAX_RETRIES: 0}),
                get_client(sync_client=True) as client,
            ):
                client.read_flows(limit=1)  # Unlike the health check, it tries the credentials too.
        except Exception:
            return False
        return True

    def _let_records_land(self, since: datetime) -> None:
        """Task records travel as events, which a private server would lose if it were stopped at once."""
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        from svyblend.flows.server.records import await_task_records

        if not self.answers():
            Server.lost = True
            return
        for worker in (EventsWorker, APILogWorker):  # Prefect has no public way to wait for them.
            worker.drain_all(timeout=RECORDING_PATIENCE)
        if self.private:
            with suppress(Exception):  # The next run mends whatever is left.
                await_task_records(since, RECORDING_PATIENCE)


@contextmanager
def _silent_console() -> Iterator[None]:
    """The command has its own progress and messages. Prefect's log lines still go to the server."""
    handlers = [handler for name in ("", "prefect._internal") for handler in logging.getLogger(name).handlers]
    consoles = {
        each: each.level for each in handlers if getattr(each, "stream", None) in (sys.stdout, sys.stderr)
    }
    for handler in consoles:
        handler.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        if not Server.lost:  # Prefect's threads would complain of it to the end.
            for handler, level in consoles.items():
                handler.setLevel(level)


@contextmanager
def prefect_server(*, ui: bool = False, port: int | None = None) -> Iterator[Server]:
    """With `ui`, a private server also runs schedules and serves Prefect's pages, and Prefect logs aloud."""
    with ExitStack() as cleanup:
        private = None if os.environ.get("PREFECT_API_URL") else PrivateServer(ui=ui, port=port)
        if private:
            cleanup.callback(private.stop)
            private.start()
        prefect_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        yield Server(private, cleanup, quiet=not ui)
