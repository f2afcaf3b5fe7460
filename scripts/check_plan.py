"""The planner's margins beside the simulation's: `python scripts/check_plan.py NHIS_FILE [SERIES]`.

Each plan is made from a single wave of 500 + 2,000, for a tracker that starts afresh with other sizes.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import svyblend
from svyblend.analysis.planning import EVERYONE, Goal
from svyblend.core.variables import variables
from svyblend.planning import planner_for
from svyblend.simulation import Simulation, load_design

SIZES = [(500, 2000), (250, 4000), (1000, 1000)]
SCORED = [1, 3, 10]
GROUPING, SEED = "age_group", 2043


def simulation(population: str, series: int, sizes: tuple[int, int]) -> Simulation:
    keys = load_design(
        "tracker", population=population, trials=series, seed=SEED, settings=["usual-drift"]
    ).model_dump(exclude_unset=True)
    keys["probability"]["size"], keys["settings"]["usual-drift"]["size"] = sizes
    keys["settings"]["usual-drift"]["series"]["scored"] = SCORED
    keys["estimates"]["by"] = [GROUPING]
    return Simulation(keys)


def main(population: str, series: int) -> None:
    simulations = [simulation(population, series, sizes) for sizes in SIZES]
    probability, opt_in, study, _ = simulations[0].draw("usual-drift", 0)
    run = svyblend.weight(probability, opt_in, study.model_copy(update={"tracker": None}))
    planner = planner_for(run.study, run.tables, [GROUPING])
    levels = next(each.levels for each in variables(run.tables, "covariate") if each.name == GROUPING)
    scopes = {"population": [EVERYONE], "groups": [(GROUPING, level) for level in levels]}
    rows = []
    for sizes, each in zip(SIZES, simulations, strict=True):
        found = (
            each.run(workers=1)
            .summary()["waves"]
            .query("method == 'tracker'")
            .set_index(["scope", "wave"])["margin"]
        )
        for scope, groups in scopes.items():
            margins = [
                planner.margins(
                    None, group, tuple(np.array(sizes, float)[:, None]), Goal(1, {}, max(SCORED))
                )[0][0]
                for group in groups
            ]
            rows += [
                (*sizes, scope, wave, np.mean(margins, axis=0)[wave - 1], found[scope, wave])
                for wave in SCORED
            ]
    table = pd.DataFrame(rows, columns=["probability", "opt_in", "scope", "wave", "planned", "simulated"])
    print(table.assign(ratio=table["planned"] / table["simulated"]).round(3).to_string(index=False))


if __name__ == "__main__":
    warnings.simplefilter("ignore", svyblend.ThresholdWarning)
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 4)
