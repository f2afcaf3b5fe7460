"""Time `svyblend run` on a 600 + 900 study beside an empty Prefect flow of as many tasks.

    uv run python scripts/time_run.py [ROUNDS]

The empty flow has the same imports and starts its server in the same way, so the difference is the work.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from svyblend.demo import make_demo

EMPTY_FLOW = """
import sys
from svyblend.flows.server import prefect_server

with prefect_server() as server:
    import svyblend.flows.weighting
    from prefect import flow, task

    @task
    def nothing():
        pass

    @flow
    def svyblend_empty():
        for _ in range(int(sys.argv[1])):
            nothing()

    server.connect()
    svyblend_empty()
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
        ours, empty = [], []
        for _ in range(rounds):
            shutil.rmtree(study.parent / "runs")
            ours.append(timed(*run))
            empty.append(timed("-c", EMPTY_FLOW, tasks))
    for place, kind in enumerate(("wall", "processor")):
        full, bare = (statistics.median(each[place] for each in times) for times in (ours, empty))
        print(
            f"Median {kind} time: run {full:.2f} s, {tasks} empty tasks {bare:.2f} s, ratio {full / bare:.2f}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
