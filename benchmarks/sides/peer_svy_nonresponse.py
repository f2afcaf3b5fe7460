"""svy's bootstrap, nonresponse adjustment and raking, at its default tolerance of 1e-4. Ours is 1e-10."""

from importlib.metadata import version
from pathlib import Path

import polars as pl
import svy

from benchmarks.sides.reading import targets
from benchmarks.sides.timer import Job

VERSION = version("svy")
STATUSES = {"rr": "complete", "nr": "refusal", "in": "ineligible", "uk": "unknown"}


def adjust(folder: Path) -> Job:
    rows, totals = pl.read_parquet(folder / "rows.parquet"), targets(folder)

    def call() -> svy.Sample:
        drawn = svy.Sample(rows, svy.Design(wgt="w", stratum="stratum", psu="psu"))
        replicated = drawn.weighting.create_bs_wgts(200, rstate=1)
        adjusted = replicated.weighting.adjust("status", ["c0", "c1"], resp_mapping=STATUSES)
        return adjusted.weighting.rake(controls=totals, wgt_name="raked")

    return call, lambda raked: raked.data.sort("id")["raked"].to_numpy()
