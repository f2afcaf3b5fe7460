"""Replication from the probability file's own replicate weights: their scales and degrees of freedom."""

import numpy as np

from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.core.tables import ROW_KEY
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.replication import Clusters
from svyblend.methods.supplied_replicates import (
    deviation_rank,
    scale_misfit,
    stratified_jackknife_scales,
    without_negatives,
)
from svyblend.study.stages import SCHEMES, VarianceSettings


def supplied_design(tables: Tables, variance: VarianceSettings) -> tuple[Floats, Floats, int]:
    """The probability rows' factors, the replicates' scales, and the degrees of freedom."""
    sample, respondents = Samples.of(tables).probability, tables["respondents"]
    weights = tables["supplied_replicates"].drop(columns=list(ROW_KEY)).to_numpy(np.float64)
    factors = weights / respondents["base_weight"].to_numpy()[sample.rows, None]
    clusters = sample.clusters() if respondents["psu"].notna().any() else None
    scales = _scales(factors, variance, clusters)
    checked = variance.scale is None or variance.scheme is None
    if checked and (message := scale_misfit(factors, scales, named=bool(variance.scheme))):
        hint = (
            f"Under [variance], give the scheme that the file's documentation names: {SCHEMES}. "
            "If the scale is right, as with a large finite population correction, give both scheme and scale."
        )
        raise InputError(Problem("replicate-scale", message, hint, file="study"))
    count, design = len(scales), clusters.degrees_of_freedom if clusters else 0
    # With one replicate a stratum, each is a degree of freedom. Otherwise one is lost, by convention.
    most = count if variance.scheme == "jk2" or design == count else count - 1
    return *without_negatives(factors, scales), min(design or count, deviation_rank(factors), most)


def _scales(factors: Floats, variance: VarianceSettings, clusters: Clusters | None) -> Floats:
    count = factors.shape[1]
    if variance.scale is not None:
        scales = np.atleast_1d(np.array(variance.scale, np.float64))
        if len(scales) not in (1, count):
            message = f"variance.scale has {len(scales)} values for {count} replicate weights."
            raise InputError(
                Problem("study-invalid", message, "Give one value, or one for each.", file="study")
            )
        return np.broadcast_to(scales, count).copy()
    if variance.scheme == "jkn":
        return stratified_jackknife_scales(factors, clusters)
    by_scheme = {
        "brr": 1 / count,
        "fay": 1 / (count * (1 - (variance.rho or 0)) ** 2),
        "jk1": (count - 1) / count,
        "jk2": 1.0,
        "successive-differences": 4 / count,
        "bootstrap": 1 / count,
    }
    return np.full(count, by_scheme[variance.scheme or "bootstrap"])
