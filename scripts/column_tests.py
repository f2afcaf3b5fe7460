"""How often the tests of client tables reject under no true difference, on the simulation design `realistic`.

    python scripts/column_tests.py NHIS_FILE [--trials N] [--seed S]

Each respondent is put in banner groups at random. The real age and education groups do differ, and so does the
opt-in sample's bias in them; there the test is of each pair's true difference.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd

import svyblend
from svyblend.simulation.design import load_design
from svyblend.simulation.engine import Simulation

BANNERS = {"halves": [0.5, 0.5], "a tenth": [0.9, 0.1], "five groups": [0.4, 0.25, 0.2, 0.1, 0.05]}
REAL = ["age_group", "education"]


def rejections(result, questions, truth):
    """For each kind of test, whether each one rejected."""
    book = result.book({"banner": list(BANNERS), "include": questions})
    for table in book.tables:
        rows = [place for place, kind in enumerate(table.kinds) if kind != "median"]
        for name in BANNERS:
            title = name.capitalize()
            yield f"{name}: a row has any letter", (table.letters[title].iloc[rows] != "").any(axis=1)
            yield f"{name}: the table's test", table.tests.query("by == @title")["p"] < 0.05
    for table in result.book({"banner": "five groups", "include": questions, "correction": "none"}).tables:
        for cells, kind in zip(table.cells.letters, table.kinds, strict=True):
            if kind != "median":
                yield "five groups: a pair, uncorrected", np.arange(10) < len(" ".join(cells).split())
    gaps = result.tables["differences"].merge(truth, on=["outcome", "level", "by", "group"])
    gaps = gaps.merge(
        truth.rename(columns={"group": "other_group"}), on=["outcome", "level", "by", "other_group"]
    )
    true_gaps = gaps["truth_x"] - gaps["truth_y"]
    yield "real groups: a pair's true difference", ~true_gaps.between(gaps["lower"], gaps["upper"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("population")
    parser.add_argument("--trials", type=int, default=50, help="for each of the design's four settings")
    parser.add_argument("--seed", type=int, default=2031)
    options = parser.parse_args()
    design = load_design("realistic", population=options.population, seed=options.seed, replicates=200)
    simulation, generator, found = Simulation(design), np.random.default_rng(options.seed), defaultdict(list)
    warnings.simplefilter("ignore", svyblend.ThresholdWarning)
    for setting, scenario in simulation.scenarios.items():
        truth = scenario.truth.query("by in @REAL")[["outcome", "level", "by", "group", "truth"]]
        for trial in range(options.trials):
            probability, opt_in, study = simulation.draw(setting, trial)[:3]
            # The weights have not seen the groups, as with any column that a client names later.
            study = study.model_dump() | {"questions": {"ignore": list(BANNERS)}}
            frames = [
                frame.assign(
                    **{name: generator.choice(len(p), len(frame), p=p) for name, p in BANNERS.items()}
                )
                for frame in (probability, opt_in)
            ]
            for name, rejected in rejections(svyblend.weight(*frames, study), list(design.scored), truth):
                found[name] += list(rejected)
    print(
        pd.DataFrame(
            {"tests": len(each), "rejected": np.mean(each), "of": name} for name, each in found.items()
        )
    )


if __name__ == "__main__":
    main()
