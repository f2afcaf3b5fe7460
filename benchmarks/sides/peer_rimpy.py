"""rimpy's raking, at its default tolerance of 1e-8. Ours is 1e-10."""

from importlib.metadata import version
from pathlib import Path

import polars as pl
import rimpy

from benchmarks.sides.reading import targets
from benchmarks.sides.timer import Job

VERSION = version("rimpy")


def rake(folder: Path) -> Job:
    rows, totals = pl.read_parquet(folder / "rows.parquet"), targets(folder)
    population = sum(totals["m0"].values())
    shares = {
        name: {level: total / population for level, total in its.items()} for name, its in totals.items()
    }
    return lambda: rimpy.rake(rows, shares, total=population), lambda raked: raked["weight"].to_numpy()
