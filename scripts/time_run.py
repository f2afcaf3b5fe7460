"""Time `svyblend run` on a 600 + 900 study beside an empty Prefect flow of as many tasks.

    uv run python scripts/time_run.py [ROUNDS]

The empty flow has the same imports, made while its server starts. It is timed twice: with Prefect's own
`prefect server start`, and with svyblend's quicker private server, where the difference is all work.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from svyblend.demo import make_demo

EMPTY_FLOW = """
import svyblend.flows.weighting
from prefect import flow, task

@task
def nothing():
    pass

@flow
def svyblend_empty():
    for _ in range(int(sys.argv[1])):
        nothing()
"""
ON_PRIVATE_SERVER = f"""
import sys
from svyblend.flows.server import prefect_server

with prefect_server() as server:
    exec({EMPTY_FLOW!r})
    server.connect()
    svyblend_empty()
"""
ON_PREFECTS_SERVER = f"""
import os, secrets, socket, subprocess, sys, time
import svyblend.flows

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{{port}}/api"
os.environ["PREFECT_API_AUTH_STRING"] = os.environ["PREFECT_SERVER_API_AUTH_STRING"] = secrets.token_hex()
os.environ["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
server = subprocess.Popen([sys.executable, "-m", "prefect", "server", "start", "--no-ui", "--port", str(port)])
try:
    exec({EMPTY_FLOW!r})
    while socket.socket().connect_ex(("127.0.0.1", port)) and server.poll() is None:
        time.sleep(0.02)
    svyblend_empty()
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    EventsWorker.drain_all(), APILogWorker.drain_all()
finally:
    server.kill()
    server.wait()
"""


def timed(*arguments: object) -> tuple[float, float, str]:
    """Seconds of wall and of processor time, and the output."""
    before, start = os.times(), time.perf_counter()
    output = subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True).stdout
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), output.decode()


def main(rounds: int = 5) -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ.pop("PREFECT_API_URL", None)
        os.environ["PREFECT_HOME"] = f"{name}/prefect"
        study = make_demo(600, 900).write(Path(name))
        run = ("-m", "svyblend", "run", study)
        tasks = len(json.loads(timed(*run, "--json")[2])["stages"])
        commands = {
            "svyblend run": run,
            f"{tasks} empty tasks, Prefect's server": ("-c", ON_PREFECTS_SERVER, tasks),
            f"{tasks} empty tasks, private server": ("-c", ON_PRIVATE_SERVER, tasks),
        }
        times: dict[str, list] = {label: [] for label in commands}
        for _ in range(rounds + 1):
            shutil.rmtree(study.parent / "runs")
            for label, command in commands.items():
                times[label].append(timed(*command)[:2])
    # The first round, which makes Prefect's database, is left out.
    medians = {label: np.median(found[1:], axis=0) for label, found in times.items()}
    for label, (wall, processor) in medians.items():
        ratios = medians["svyblend run"] / (wall, processor)
        print(
            f"{label:36} wall {wall:5.2f} s (ratio {ratios[0]:.2f}), processor {processor:5.2f} s ({ratios[1]:.2f})"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
