"""Our methods alone, on arrays."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.sides.reading import BANDWIDTH, samples, targets
from benchmarks.sides.timer import Job
from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.gower import nearest, scale_to_ranges
from svyblend.methods.kernel import KernelWeigher, Shape
from svyblend.methods.raking import Margin, Raker, Rules
from svyblend.study.models import MODELS

SETTINGS: dict[str, dict[str, Any]] = {
    "gbm": dict(MODELS["gbm"].grid),
    "mob": {"depth": [3]},
    "crf": {"mincriterion": [0.95]},
    "mboost": {"steps": [500], "base_learners": [("spline",)]},
}


def gower(folder: Path) -> Job:
    matrix, kinds, count = _stacked(folder)
    scaled = scale_to_ranges(matrix, kinds)
    return lambda: nearest(scaled[count:], scaled[:count], kinds, np.ones(len(kinds))).distances, np.asarray


def kernel(folder: Path, shape: Shape) -> Job:
    donors, scores, raked = np.load(folder / "scores.npy")
    factors = np.ones(len(scores))
    return lambda: KernelWeigher(donors, scores, shape)(raked, factors, BANDWIDTH).weights, np.asarray


def learner(folder: Path, model: str) -> Job:
    matrix, kinds, count = _stacked(folder)
    member, weights = (np.arange(len(matrix)) >= count).astype(np.float64), np.ones(len(matrix))

    def call() -> list[Floats]:
        fits = MODELS[model].build(kinds, 0).candidates(matrix, member, weights, SETTINGS[model])
        return [propensities for _, propensities in fits]

    return call, np.asarray


def rake(folder: Path) -> Job:
    """Like the peers, it starts from a data frame and must look up each row's levels."""
    rows, totals = pd.read_parquet(folder / "rows.parquet"), targets(folder)

    def call() -> list[Floats]:
        margins = [
            Margin(
                name, list(map(str, its)), np.array([*its.values()]), pd.Index(its).get_indexer(rows[name])
            )
            for name, its in totals.items()
        ]
        raker, base = Raker(margins, Rules(), len(rows)), rows["w"].to_numpy()
        starts = rows.drop(columns=list(totals)).to_numpy().T
        return [raker(start, start / base) for start in starts]

    return call, np.asarray


def _stacked(folder: Path) -> tuple[Floats, list[Kind], int]:
    probability, opt_in, study = samples(folder)
    kinds: list[Any] = [
        "ordinal" if isinstance(kind, dict) else kind for kind in study["covariates"].values()
    ]
    both = pd.concat([probability, opt_in])
    columns = [
        both[name] if kind == "numeric" else pd.factorize(both[name], sort=True)[0]
        for name, kind in zip(study["covariates"], kinds, strict=True)
    ]
    return np.column_stack(columns).astype(np.float64), kinds, len(probability)
