"""Tests of whether a model's coefficients change with a covariate (Zeileis and Hornik 2007)."""

import numpy as np
from scipy import linalg

from svyblend.methods.arrays import Floats, Ints, compiled
from svyblend.methods.learners.splits import SLACK, log_chi_square_density, log_chi_square_tail
from svyblend.methods.model_matrix import ModelMatrix

TRIM = 0.1


class Scores:
    """A fitted logistic model's scores, turned so that their outer products sum to the identity."""

    def __init__(self, design: ModelMatrix, residuals: Floats, weights: Floats) -> None:
        self._design, self._weighted = design, weights * residuals
        values, vectors = linalg.eigh(design.gram(weights * residuals**2), check_finite=False)
        # Columns that repeat others, or that predict their rows perfectly, have nothing left to test.
        kept = values > 1e-7 * values[-1]
        self._turn = vectors[:, kept] / np.sqrt(values[kept])
        self._mean = design.totals(self._weighted) / weights.sum()

    def by_bin(self, codes: Ints, sizes: Floats) -> Floats:
        """The scores' totals in the occupied bins, missing last."""
        design = self._design
        totals = _totals_by_bin(
            design.starts, design.columns, design.values, self._weighted, codes, (len(sizes), design.width)
        )
        occupied = sizes > 0
        return (totals[occupied] - sizes[occupied, None] * self._mean) @ self._turn


def log_p_between_levels(totals: Floats, sizes: Floats) -> float:
    """The chi-square test of the scores' totals by level."""
    statistic = ((totals**2).sum(axis=1) / sizes).sum() * sizes.sum()
    freedom = totals.shape[1] * (len(sizes) - 1)
    return float(log_chi_square_tail(np.array([statistic]), np.array([freedom]))[0])


def log_p_along_order(totals: Floats, sizes: Floats, least: float) -> float:
    """Andrews' supLM test, over the cuts that leave `least` and a tenth of the weight on each side."""
    trim = max(TRIM, least / sizes.sum())
    share = np.cumsum(sizes) / sizes.sum()
    inner = np.minimum(share, 1 - share) >= trim * SLACK
    if not inner.any():
        return 0.0
    process, share = np.cumsum(totals, axis=0)[inner], share[inner]
    statistic = (np.einsum("ij,ij->i", process, process) / (share * (1 - share))).max()
    return log_sup_lm_tail(statistic, totals.shape[1], trim)


def log_sup_lm_tail(statistic: float, terms: int, trim: float) -> float:
    """DeLong's expansion of the tail. It holds for large values; the tail at one cut is a floor."""
    at, freedom = np.array([statistic]), np.array([terms])
    floor = float(log_chi_square_tail(at, freedom)[0])
    if statistic <= terms:
        return floor
    crossings = (statistic - terms) * 2 * np.log((1 - trim) / trim) + 4
    return min(0.0, max(floor, float(log_chi_square_density(at, freedom)[0] + np.log(crossings))))


@compiled
def _totals_by_bin(
    starts: Ints, columns: Ints, values: Floats, weights: Floats, codes: Ints, shape: tuple[int, int]
) -> Floats:
    totals = np.zeros(shape)
    for row in range(len(codes)):
        line = totals[codes[row]]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            line[columns[entry]] += values[entry] * weights[row]
    return totals
