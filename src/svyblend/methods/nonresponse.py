"""Passing the weight of cases that were lost to those that were kept.

One such step spreads unknown eligibility over the known cases, and a second nonresponse over the respondents
(Valliant, Dever and Kreuter, *Practical Tools for Designing and Weighting Survey Samples*, chapter 13).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from svyblend.methods.arrays import Flags, Floats, Ints, Kind
from svyblend.methods.logistic import fit_logistic
from svyblend.methods.model_matrix import Encoder, ModelMatrix, intercept

MIN_PROPENSITY = 1e-12
REFIT_TOLERANCE = 1e-11


def patterns(covariates: Floats) -> tuple[Ints, Ints]:
    """Each row's number among the distinct rows, in their sorted order, and the first row of each."""
    cells, first = np.zeros(len(covariates), np.int64), np.zeros(1, np.int64)
    for column in covariates.T:
        values, codes = np.unique(column, return_inverse=True)
        _, first, cells = np.unique(cells * len(values) + codes, return_index=True, return_inverse=True)
    return cells, first


class WeightingClasses:
    """In class c the kept cases' weights are multiplied by Σ_c w / Σ_c,kept w. Every case is kept or lost."""

    def __init__(self, cells: Ints, kept: Flags) -> None:
        self.cells, self.kept, self.size = cells, kept, int(cells.max()) + 1
        self._slots, self._kept_rows = 2 * cells + kept, np.flatnonzero(kept)
        self._kept_cells = cells[kept]

    def totals(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """For each cell, the weight of all its cases and of the kept ones; without weights, their counts."""
        sums = np.bincount(self._slots, weights, 2 * self.size)
        return sums[::2] + sums[1::2], sums[1::2]

    def factors(self, weights: Floats, copies: Floats) -> Floats:
        """One a cell. `copies` are a replicate's factors."""
        everyone, kept = self.totals(weights)
        factors = np.divide(everyone, kept, out=np.zeros(self.size), where=kept > 0)
        # A jackknife replicate may drop a class's only kept cases. All the others then share its weight.
        return factors if (kept > 0).all() else factors * (everyone.sum() / (factors @ kept))

    def __call__(self, weights: Floats, copies: Floats) -> Floats:
        """The kept cases' new weights."""
        return weights.take(self._kept_rows) * self.factors(weights, copies).take(self._kept_cells)


class ResponseModel(WeightingClasses):
    """The factor is 1 / p, where logit p = x'β is the chance of being kept. Its cells are the distinct x."""

    def __init__(
        self, covariates: Floats, kinds: Sequence[Kind], kept: Flags, weights: Floats, *, weighted: bool
    ) -> None:
        cells, first = patterns(covariates)
        super().__init__(cells, kept)
        self.encoder, self._weighted = Encoder.fit(covariates, kinds), weighted
        self._design = ModelMatrix.of([intercept(len(first)), *self.encoder.blocks(covariates[first])])
        self.coefficients = fit_logistic(self._design, *self._outcomes(weights, np.ones(len(kept))))

    def factors(self, weights: Floats, copies: Floats) -> Floats:
        outcomes = self._outcomes(weights, copies)
        refitted = fit_logistic(self._design, *outcomes, start=self.coefficients, tolerance=REFIT_TOLERANCE)
        return 1 / np.maximum(expit(self._design.dot(refitted)), MIN_PROPENSITY)

    def propensity_classes(self, count: int) -> Ints:
        """Each case's class by quantiles of p. Ties stay together, so there may be fewer classes."""
        scores = np.round(self._design.dot(self.coefficients), 9)[self.cells]
        cuts = np.quantile(scores, np.arange(1, count) / count)
        return np.unique(np.searchsorted(cuts, scores), return_inverse=True)[1]

    def _outcomes(self, weights: Floats, copies: Floats) -> tuple[Floats, Floats]:
        everyone, kept = self.totals(np.maximum(weights if self._weighted else copies, 0))
        return np.divide(kept, everyone, out=np.zeros(self.size), where=everyone > 0), everyone


def pool_classes(levels: Floats, everyone: Floats, kept: Floats, least: int) -> Ints:
    """Each class's pool, given its row of `levels` and its counts of all and of kept cases.

    The smallest pool joins the one nearest in rate, among those that share the most leading levels with it.
    """
    pools, everyone, kept = np.arange(len(levels)), everyone.astype(float), kept.astype(float)
    levels, live = np.nan_to_num(levels, nan=-np.inf), np.arange(len(levels))
    while len(live) > 1 and kept[small := live[kept[live].argmin()]] < least:
        live = live[live != small]
        shared = np.cumprod(levels[live] == levels[small], axis=1).sum(axis=1)
        gaps = np.abs(kept[live] / everyone[live] - kept[small] / everyone[small])
        other = live[np.lexsort((gaps, -shared))[0]]
        pools[pools == small] = other
        everyone[other], kept[other] = everyone[other] + everyone[small], kept[other] + kept[small]
    return np.unique(pools, return_inverse=True)[1]
