"""Replicates of a sample with nonresponse resample everyone drawn, so that response varies in them too."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.dispositions import RESPONDENTS
from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.methods.arrays import Floats

INPUTS = ("drawn", "drawn_replicates")


def as_drawn(tables: Tables) -> Tables:
    """The tables that set the replicates' design, with everyone drawn in place of the probability respondents."""
    if "drawn" not in tables:
        return tables
    drawn, opt_in = tables["drawn"], Samples.of(tables).opt_in
    rows = {"respondents": drawn}
    if opt_in:
        alike = opt_in.respondents[opt_in.rows].astype(
            {name: drawn[name].dtype for name in ("stratum", "psu")}
        )
        rows["respondents"] = pd.concat([drawn, alike], ignore_index=True)
    if "drawn_replicates" in tables:
        rows["supplied_replicates"] = tables["drawn_replicates"]
    return ChainMap(rows, tables)  # type: ignore[arg-type]


def resampler(tables: Tables) -> Callable[[Floats, int | None], Weights]:
    """Where a replicate starts, given its number and its factors for the rows of `as_drawn`."""
    unadjusted = Weights.unadjusted(tables)
    if "drawn" not in tables:
        return unadjusted.resampled
    responded = tables["drawn"]["disposition"].isin(RESPONDENTS).to_numpy()
    rows = np.flatnonzero(np.append(responded, np.ones(len(unadjusted.pseudo), bool)))

    def start(factors: Floats, replicate: int | None) -> Weights:
        weights = unadjusted.resampled(factors.take(rows), replicate)
        return replace(weights, drawn_factors=factors[: len(responded)])

    return start
