"""Runs every method on the study in the working folder, and prints what Numba had to compile."""

import json
from pathlib import Path

from numba.core import event

if __name__ == "__main__":
    with event.install_recorder("numba:compile") as recorder:
        from benchmarks.sides.our_calls import weighing
        from svyblend.study.methods import PRESETS

        for method in PRESETS:
            weighing(Path(), method)()
    print(json.dumps(sorted({found.data["dispatcher"].py_func.__name__ for _, found in recorder.buffer})))
