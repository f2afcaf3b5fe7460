"""One run of the benchmark: its inputs, and the processes that work on them."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from benchmarks.environments import Unavailable, interpreter
from benchmarks.inputs import Inputs, Survey
from benchmarks.process import measure
from benchmarks.results import Cost, Result, Status

HERE = Path(__file__).parent
SECONDS_FOR_REPEATS = 2
"""Each side repeats its job until it has spent this long, so a slow job runs once."""


@dataclass(frozen=True)
class Side:
    """`job` is `module:function` under `sides`, or a function of `sides/peers.R`."""

    job: str
    environment: str = ""
    arguments: tuple[str, ...] = ()
    limit: float = 0
    """Stop a Python job after so many seconds. It then has no runs, and the warm-up's answer."""


@dataclass(frozen=True)
class Timing:
    cost: Cost
    answer: np.ndarray
    version: str


@dataclass(frozen=True)
class Bench:
    folder: Path
    seed: int
    quick: bool
    timeout: float
    rscript: str | None

    def inputs(self, inputs: Inputs) -> Path:
        return _written(self, inputs.tiny() if self.quick else inputs)

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.folder))

    def time(self, side: Side, inputs: Inputs) -> Timing:
        """After a warm-up on the tiny twin. Rows that share a peer's job share its one timing."""
        return _timed(self, side, inputs)

    def python(self, *arguments: object, folder: Path, until_output: bool = False) -> tuple[Cost, str]:
        command = [sys.executable, *arguments]
        return measure(command, folder, self.environment, self.timeout, until_output=until_output)

    def svyblend(self, *arguments: object, folder: Path, until_output: bool = False) -> tuple[Cost, str]:
        return self.python("-m", "svyblend", *arguments, folder=folder, until_output=until_output)

    def run(self, survey: Survey) -> tuple[Cost, Path]:
        """`svyblend run` with no earlier run to reuse: its cost, and the run's folder."""
        folder = shutil.copytree(self.inputs(survey), self.new_folder(), dirs_exist_ok=True)
        cost, printed = self.svyblend("run", "study.toml", "--json", folder=folder)
        return cost, Path(json.loads(printed)["directory"])

    def warm_up(self, survey: Survey) -> Path:
        """Run the tiny twin once, which makes Prefect's database and fills Numba's cache."""
        return _warmed_up(self, survey.tiny())

    def judge(self, met: bool) -> Status:
        return "timed" if self.quick else "met" if met else "MISSED"

    @property
    def environment(self) -> dict[str, str]:
        """A Prefect home of our own and none of the user's settings, so every server is a private one."""
        kept = {
            key: value for key, value in os.environ.items() if not key.startswith(("PREFECT_", "SVYBLEND_"))
        }
        return kept | {"PREFECT_HOME": str(self.folder / "prefect"), "PYTHONPATH": str(HERE.parent)}

    def command(self, side: Side) -> list[object]:
        if side.environment != "r":
            python = interpreter(side.environment) if side.environment else sys.executable
            return [python, "-m", "benchmarks.sides.timer", side.job, side.limit]
        if not (rscript := shutil.which(self.rscript) if self.rscript else interpreter("r")):
            raise Unavailable(f"There is no program {self.rscript}.")
        return [Path(rscript).absolute(), HERE / "sides" / "peers.R", side.job]


Row = Callable[[Bench], Result]


@cache
def _written(bench: Bench, inputs: Inputs) -> Path:
    inputs.write(folder := bench.new_folder(), np.random.default_rng(bench.seed))
    return folder


@cache
def _warmed_up(bench: Bench, survey: Survey) -> Path:
    return bench.run(survey)[1]


@cache
def _timed(bench: Bench, side: Side, inputs: Inputs) -> Timing:
    folders = bench.inputs(inputs.tiny()), bench.inputs(inputs)
    command = [*bench.command(side), *folders, 0 if bench.quick else SECONDS_FOR_REPEATS, *side.arguments]
    cost, _ = measure(command, out := bench.new_folder(), bench.environment, bench.timeout)
    timing = json.loads((out / "timing.json").read_text())
    version = timing.pop("version")
    return Timing(replace(cost, **timing), np.fromfile(out / "answer.bin"), version)
