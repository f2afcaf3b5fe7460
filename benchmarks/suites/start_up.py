"""What the command costs beyond its statistics: the flow, the imports and Numba's compiling."""

import json
from dataclasses import replace
from functools import partial

from benchmarks.bench import Bench, Row
from benchmarks.inputs import Survey
from benchmarks.process import Failed
from benchmarks.results import Cost, Result
from svyblend.demo.survey import make_demo
from svyblend.study.methods import PRESETS

STUDY = Survey(600, 900, replicates=200)
MAX_TIMES_THE_FLOOR = 0.85
MAX_SECONDS_TO_ANSWER = 0.5
ROUNDS = 3


def run_beside_empty_flow(bench: Bench) -> Result:
    """After a first round, which makes each side's database, the two take turns."""
    folder, ours, floors = bench.new_folder(), [], []
    study = make_demo().write(folder)
    for turn in range(1 + (1 if bench.quick else ROUNDS)):
        cost, printed = bench.svyblend("run", study, "--runs", f"runs-{turn}", "--json", folder=folder)
        run = json.loads(printed)
        if not (folder / run["directory"] / "report.html").exists():
            raise Failed("The run wrote no report.")
        tasks = len(run["stages"])
        ours.append(cost)
        floors.append(bench.python("-m", "benchmarks.sides.empty_flow", tasks, folder=folder)[0])
    best, floor = _fastest(ours[1:]), _fastest(floors[1:])
    ratio = best.seconds / floor.seconds
    return Result(
        "svyblend run, the demo",
        best,
        f"{tasks} empty tasks on Prefect's default server",
        floor,
        ratio,
        f"≤ {MAX_TIMES_THE_FLOOR}× as long",
        bench.judge(ratio <= MAX_TIMES_THE_FLOOR),
    )


def answers_at_once(bench: Bench, *, command: str) -> Result:
    folder = bench.folder if command == "--help" else bench.warm_up(STUDY).parents[1]
    best = _fastest([bench.svyblend(*command.split(), folder=folder)[0] for _ in range(ROUNDS)])
    status = bench.judge(best.seconds <= MAX_SECONDS_TO_ANSWER)
    return Result(f"svyblend {command}", best, target=f"≤ {MAX_SECONDS_TO_ANSWER} s", status=status)


def compiles_once(bench: Bench) -> Result:
    folder = bench.inputs(replace(STUDY, covariates=10).tiny())
    _, (cost, printed) = (
        bench.python("-m", "benchmarks.sides.compilations", folder=folder) for _ in range(2)
    )
    compiled = json.loads(printed)
    return Result(
        f"A second process runs all {len(PRESETS)} methods",
        cost,
        target="compiles nothing",
        status="MISSED" if compiled else "met",
        note=f"compiled {', '.join(compiled) or 'nothing'}",
    )


def _fastest(costs: list[Cost]) -> Cost:
    return replace(min(costs, key=lambda cost: cost.seconds), runs=len(costs))


ROWS: dict[str, Row] = {
    "compile": compiles_once,
    "run": run_beside_empty_flow,
    "help": partial(answers_at_once, command="--help"),
    "runs": partial(answers_at_once, command="runs"),
    "show": partial(answers_at_once, command="show latest"),
}
