"""svy's weighting and analyses. It rakes to its default tolerance of 1e-4; ours is 1e-10."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
import svy

from benchmarks.sides.reading import BANNER, FACTORS, NUMBERS, WEIGHTED, study_of, targets
from benchmarks.sides.timer import Job

VERSION = version("svy")


def rake(folder: Path) -> Job:
    rows, totals = pl.read_parquet(folder / "rows.parquet"), targets(folder)
    replicates = rows.width - len(totals) - 1
    sample, names = (
        _replicated(rows, replicates),
        [f"raked{number or ''}" for number in range(replicates + 1)],
    )
    return (
        lambda: sample.weighting.rake(controls=totals, wgt_name="raked"),
        lambda raked: raked.data.select(names).to_numpy().T,
    )


def tables(folder: Path) -> Job:
    sample = _weighted(folder)
    questions = [name for name in sample.data.columns if name.startswith("y")]
    options = {"method": "replication", "variance_center": "estimate"}

    def figures(found: list) -> np.ndarray:
        cells = [
            sorted(each.estimates, key=lambda cell: cell.by_level) for grouping in found for each in grouping
        ]
        return np.array([(cell.est, cell.se) for own in cells for cell in own])

    return lambda: [sample.estimation.mean(questions, by=name, **options) for name in BANNER], figures


def regression(folder: Path) -> Job:
    sample, terms = _weighted(folder), [*map(svy.Cat, FACTORS), *NUMBERS]
    return (
        lambda: sample.glm.fit("y0", x=terms, family="binomial", method="replication"),
        lambda model: [(term.est, term.se) for term in model.coefs],
    )


def _replicated(rows: pl.DataFrame, replicates: int) -> svy.Sample:
    weights = svy.RepWeights(method="bootstrap", prefix="w", n_reps=replicates)
    return svy.Sample(rows, svy.Design(wgt="w", rep_wgts=weights))


def _weighted(folder: Path) -> svy.Sample:
    rows = pl.read_csv(folder / WEIGHTED, infer_schema_length=None)
    return _replicated(rows, study_of(folder)["variance"]["replicates"])
