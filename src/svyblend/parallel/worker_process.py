"""How a worker process lives and ends, on any kind of pool."""

import os
import signal
import threading
import time

import psutil

from svyblend.errors import Problem

MAX_ATTEMPTS = 3
# XGBoost, BLAS, Numba and joblib would each start a thread a core in every worker.
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "LOKY_MAX_CPU_COUNT",
    ),
    "1",
)
WORKERS_KEEP_DYING = Problem(
    "workers-died",
    f"A worker died {MAX_ATTEMPTS} times on the same piece of work.",
    "It probably ran out of memory. Use fewer workers.",
)


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
