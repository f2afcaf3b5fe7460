"""The public call `svyblend.weight`, from data frames to weights, diagnostics and estimates."""

import json
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np

import svyblend
from benchmarks.sides.reading import BANDWIDTH, SELECTED, read, samples
from benchmarks.sides.timer import Job
from svyblend.result import Result
from svyblend.study.models import MODELS

DESIGNS: dict[str, dict] = {
    "plain": {},
    "trim": {"trim": {"design_effect": 1.3}},
    "screen": {"screen": {"low": {"where": "x8 < 30"}, "copies": {"repeated": ["x8", "x9"]}}},
    "vendors": {"nonprobability": {"vendor": "x1"}},
}


def weighing(folder: Path, method: str = "", **sections: dict) -> Callable[[], Result]:
    probability, opt_in, study = samples(folder)
    study["study"]["method"] = method or study["study"]["method"]
    reference = read(folder, "reference")
    return lambda: svyblend.weight(probability, opt_in, study | sections, reference)


def weights(folder: Path, method: str) -> Job:
    return weighing(folder, method), lambda result: result.weights["weight"]


def design(folder: Path, name: str) -> Job:
    return weighing(folder, **DESIGNS[name]), lambda result: result.weights["weight"]


def matching(folder: Path) -> Job:
    def distances(result: Result) -> np.ndarray:
        selected = result.tables["feature_ranking"].query("selected")["variable"]
        (folder / SELECTED).write_text(json.dumps(selected.tolist()))
        return result.tables["matches"]["distance"].to_numpy()

    return weighing(folder), distances


def kw_main(folder: Path) -> Job:
    return weighing(folder, pseudo_weights={"bandwidth": BANDWIDTH}), _pseudo_weights


def propensities(folder: Path) -> Job:
    return weighing(folder), lambda result: result.tables["propensities"]["propensity"]


def kw_gbm(folder: Path) -> Job:
    def in_its_place_in_the_grid(result: Result) -> np.ndarray:
        chosen = json.loads(result.tables["tuning"].query("chosen")["setting"].item())
        grid, found = MODELS["gbm"].grid, result.tables["propensities"]["propensity"].to_numpy()
        settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        return np.array([found if setting == chosen else found * np.nan for setting in settings])

    return weighing(folder), in_its_place_in_the_grid


def auto(folder: Path, replicates: str) -> Job:
    call = weighing(folder, variance={"replicates": int(replicates)})
    return call, lambda result: np.log1p(_pseudo_weights(result))


def fourth_wave(folder: Path) -> Job:
    given, history = samples(folder), earlier_waves(folder, 3)
    return lambda: svyblend.weight(*given, history=history), lambda result: result.weights["weight"]


def earlier_waves(folder: Path, count: int) -> list[Result]:
    """Resamples of the folder's samples, under new ids."""
    probability, opt_in, study = samples(folder)
    history: list[Result] = []
    for number in range(count):
        drawn = (rows.sample(frac=1, replace=True, random_state=number) for rows in (probability, opt_in))
        named = (rows.assign(id=[f"{number}-{row}" for row in range(len(rows))]) for rows in drawn)
        history.append(svyblend.weight(*named, study, history=history[:]))
    return history


def _pseudo_weights(result: Result) -> np.ndarray:
    return result.tables["pseudo_weights"]["pseudo_weight"].to_numpy()
