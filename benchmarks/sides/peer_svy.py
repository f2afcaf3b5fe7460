"""svy's raking of a weight and its replicates, at its default tolerance of 1e-4. Ours is 1e-10."""

from importlib.metadata import version
from pathlib import Path

import polars as pl
import svy

from benchmarks.sides.reading import targets
from benchmarks.sides.timer import Job

VERSION = version("svy")


def rake(folder: Path) -> Job:
    rows, totals = pl.read_parquet(folder / "rows.parquet"), targets(folder)
    replicates = rows.width - len(totals) - 1
    design = svy.Design(wgt="w", rep_wgts=svy.RepWeights(method="bootstrap", prefix="w", n_reps=replicates))
    sample, names = svy.Sample(rows, design), [f"raked{number or ''}" for number in range(replicates + 1)]
    return (
        lambda: sample.weighting.rake(controls=totals, wgt_name="raked"),
        lambda raked: raked.data.select(names).to_numpy().T,
    )
