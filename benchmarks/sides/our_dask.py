"""A simulation on single-threaded Dask workers. The cluster outlives the warm-up, so its start is not timed."""

import atexit
import json
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from benchmarks.sides.timer import Job
from svyblend.parallel.on_dask import _client
from svyblend.parallel.workers import Workers
from svyblend.simulation import Simulation, load_design


@cache
def _scheduler(workers: int) -> str:
    cleanup = ExitStack()
    client = cleanup.enter_context(_client(workers, None))
    atexit.register(cleanup.close)
    return client.scheduler_info()["address"]


def simulate(folder: Path, workers: str) -> Job:
    simulation = Simulation(load_design("kern", **json.loads((folder / "design.json").read_text())))
    pool = Workers(address=_scheduler(int(workers)))
    return lambda: simulation.run(workers=pool), lambda trials: trials.estimates["estimate"]
