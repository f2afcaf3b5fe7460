"""The real command in real processes, forked from one that has already paid for the imports."""

import json
import multiprocessing
import os
import signal
import sys
import time
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from unittest import mock
from uuid import uuid4

import httpx
import psutil

from svyblend.demo.survey import make_demo
from svyblend.flows.server.private import PrivateServer

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["preloaded", "commands", "pytest"])
OPEN_STATES = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}


def small_study(directory, *, replicates=30, method="auto", sizes=(120, 200), more=""):
    """The demo, small, with two chunks of replicates."""
    study = make_demo(*sizes).write(directory)
    edit(study, "replicates = 200", f"replicates = {replicates}")
    edit(study, 'method = "auto"', f'method = "{method}"')
    study.write_text(f"{study.read_text()}\n{more}\n")
    return study


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def manifests(folder):
    """Oldest first, as they are on disk."""
    return [json.loads(path.read_text()) for path in sorted(folder.glob("runs/*/manifest.json"))]


def statuses(record):
    return {stage["name"]: stage["status"] for stage in record["stages"]}


def computed(record):
    return [name for name, status in statuses(record).items() if status == "computed"]


def eventually(condition, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(pause)
    return found


class StandingServer:
    """A full Prefect server, which commands take for the user's own."""

    def __init__(self, home):
        self.home = home
        with mock.patch.dict(os.environ, PREFECT_HOME=str(home)):
            self.process = PrivateServer(ui=True, port=0)
            self.process.start()
        self.process.wait()
        url, password = f"{self.process.address}/api", self.process.password
        self.settings = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password}
        self.client = httpx.Client(base_url=url, auth=tuple(password.split(":")), trust_env=False, timeout=60)

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def still_running(self):
        flows = self.post("/flow_runs/filter", flow_runs=OPEN_STATES)
        return [each["name"] for each in flows + self.post("/task_runs/filter", task_runs=OPEN_STATES)]

    def close(self):
        self.client.close()
        self.process.stop()


class Command:
    """`before` is a function and its arguments, called in the new process. `private` hides the server."""

    def __init__(self, server, folder, *arguments, before=None, private=False, environment=()):
        self.group_name = uuid4().hex
        self._streams = [server.home / f"{self.group_name}.{name}" for name in ("out", "err")]
        for stream in self._streams:
            stream.touch()
        settings = {
            "PREFECT_HOME": str(server.home),
            **({} if private else server.settings),
            **dict(environment),
        }
        settings["SVYBLEND_TEST_COMMAND"] = self.group_name
        self.process = FORKS.Process(
            target=_main, args=([*map(str, arguments)], folder, settings, self._streams, before)
        )
        # Before Python 3.12.8 the fork server ignores sys.path, and silently skips what it cannot import.
        with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, sys.path))):
            self.process.start()

    def wait(self, expect=None):
        self.process.join(240)
        if self.process.exitcode is None:
            self.process.kill()
        assert self.process.exitcode is not None, self.err
        assert expect is None or self.process.exitcode == expect, (self.process.exitcode, self.err)
        eventually(lambda: not self.descendants(), 20)
        return self

    def descendants(self):
        """Even those that have lost their parent."""
        mine = (each for each in psutil.process_iter(["environ"]) if each.info["environ"])
        return [each for each in mine if each.info["environ"].get("SVYBLEND_TEST_COMMAND") == self.group_name]

    @property
    def out(self):
        return self._streams[0].read_text()

    @property
    def err(self):
        return self._streams[1].read_text()

    @property
    def json(self):
        return json.loads(self.out)


def _main(arguments, folder, settings, streams, before):
    from prefect.settings import temporary_settings

    from svyblend.cli.app import main

    os.chdir(folder)
    os.umask(0o022)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    for name in [name for name in os.environ if name.startswith(("PREFECT_API", "SVYBLEND"))]:
        del os.environ[name]
    os.environ.update(settings)
    sys.argv = ["svyblend", *arguments]
    if before:
        before[0](*before[1:])
    # Prefect read the environment when it was imported, before the fork.
    read = {
        "home": "PREFECT_HOME",
        "api.url": "PREFECT_API_URL",
        "api.auth_string": "PREFECT_API_AUTH_STRING",
    }
    read["runner.poll_frequency"] = "PREFECT_RUNNER_POLL_FREQUENCY"
    with temporary_settings({key: settings[name] for key, name in read.items() if name in settings}):
        main()


def on_storing(table, action, *arguments):
    """Act in the middle of the transaction that stores this table."""
    from svyblend.warehouse.store.writer import Warehouse

    create = Warehouse._create

    def create_and_act(self, name, frame):
        create(self, name, frame)
        if name == table:
            action(*arguments)

    Warehouse._create = create_and_act


def on_moving(file, action, *arguments):
    """Act just before this file takes its place."""
    replace = Path.replace

    def act_and_replace(self, target):
        if self.name == file:
            action(*arguments)
        return replace(self, target)

    Path.replace = act_and_replace


def hurry_serve():
    from svyblend.flows import serve, ticks

    serve.SECONDS_BETWEEN_NOTES, ticks.MARGIN = 1, timedelta(seconds=1)


def send(number):
    os.kill(os.getpid(), number)
    time.sleep(30)


def kill_server():
    [server] = psutil.Process().children()
    server.kill()


@contextmanager
def standing_server(home):
    server = StandingServer(home)
    try:
        yield server
    finally:
        server.close()


def fail(error, attempts):
    """Raise the first time, and count every time."""
    with attempts.open("a") as file:
        file.write(".")
    if attempts.read_text() == ".":
        raise error
