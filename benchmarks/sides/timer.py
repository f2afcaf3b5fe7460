"""Times one job: `python -m benchmarks.sides.timer MODULE:FUNCTION LIMIT WARM_UP INPUTS SECONDS [ARGUMENT ...]`.

A job reads its inputs, and returns the call to time and a function from that call's result to numbers.
It writes `timing.json` and `answer.bin` into the working folder, as `peers.R` does.
"""

import json
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

Job = tuple[Callable[[], Any], Callable[[Any], Any]]
MAX_RUNS = 7


class Stopped(BaseException):
    """Not an Exception, which the job might catch."""


def stop(*_: object) -> None:
    raise Stopped


def main(name: str, limit: str, warm_up: str, inputs: str, seconds: str, *arguments: str) -> None:
    module_name, function = name.split(":")
    module = import_module(f"benchmarks.sides.{module_name}")
    job = getattr(module, function)
    call, answer = job(Path(warm_up), *arguments)
    np.asarray(answer(call()), np.float64).tofile("answer.bin")
    call, answer = job(Path(inputs), *arguments)
    runs: list[tuple[float, float]] = []
    signal.signal(signal.SIGALRM, stop)
    with suppress(Stopped):
        while not runs or (len(runs) < MAX_RUNS and sum(wall for wall, _ in runs) < float(seconds)):
            result = None  # Or the peak memory would hold two results.
            start, cpu_start = time.perf_counter(), time.process_time()
            signal.setitimer(signal.ITIMER_REAL, 0 if runs else float(limit))
            result = call()
            signal.setitimer(signal.ITIMER_REAL, 0)
            runs.append((time.perf_counter() - start, time.process_time() - cpu_start))
        np.asarray(answer(result), np.float64).tofile("answer.bin")
    wall, cpu = min(runs, default=(float(limit), time.process_time() - cpu_start))
    timing = {
        "seconds": wall,
        "cpu_seconds": cpu,
        "runs": len(runs),
        "version": getattr(module, "VERSION", ""),
    }
    Path("timing.json").write_text(json.dumps(timing))


if __name__ == "__main__":
    main(*sys.argv[1:])
