"""Passing the weight of cases that were lost to those that were kept.

One such step spreads unknown eligibility over the known cases, and a second nonresponse over the respondents
(Valliant, Dever and Kreuter, *Practical Tools for Designing and Weighting Survey Samples*, chapter 13).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from svyblend.methods.arrays import Flags, Floats, Ints, Kind, compiled
from svyblend.methods.cell_tables import collapse
from svyblend.methods.logistic import fit_logistic
from svyblend.methods.model_matrix import Block, Encoder, ModelMatrix, intercept

MIN_PROPENSITY = 1e-12
REFIT_TOLERANCE = 1e-11


class WeightingClasses:
    """In class c the kept cases' weights are multiplied by Σ_c w / Σ_c,kept w. Every case is kept or lost."""

    def __init__(self, cells: Ints, kept: Flags) -> None:
        self.cells, self.kept, self.size = cells, kept, int(cells.max()) + 1
        self._slots = Block((2 * cells + kept).astype(np.int32), 2 * self.size)

    def totals(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """For each cell, the weight of all its cases and of the kept ones; without weights, their counts."""
        sums = self._slots.totals(np.ones(len(self.cells)) if weights is None else weights)
        return sums[::2] + sums[1::2], sums[1::2]

    def factors(self, weights: Floats, fit_weights: Floats | None = None) -> Floats:
        """One a cell. Only a model has a use for other weights to be fitted with."""
        everyone, kept = self.totals(weights)
        if kept.min() > 0:
            return everyone / kept
        # A jackknife replicate may drop a class's only kept cases. All the others then share its weight.
        factors = np.divide(everyone, kept, out=np.zeros(self.size), where=kept > 0)
        return factors * (everyone.sum() / (factors @ kept))

    def __call__(self, weights: Floats, rows: Ints, fit_weights: Floats | None = None) -> Floats:
        """The new weights of these rows, which are among the kept."""
        return _scaled(weights, rows, self._slots.codes, self.factors(weights, fit_weights))


class ResponseModel(WeightingClasses):
    """The factor is 1 / p, where logit p = x'β is the chance of being kept. Its cells are the distinct x."""

    def __init__(self, covariates: Floats, kinds: Sequence[Kind], kept: Flags, fit_weights: Floats) -> None:
        cells, first = collapse(list(covariates.T), len(covariates))
        super().__init__(cells, kept)
        self.encoder = Encoder.fit(covariates, kinds)
        self._design = ModelMatrix.of([intercept(len(first)), *self.encoder.blocks(covariates[first])])
        self.coefficients = fit_logistic(self._design, *self._outcomes(fit_weights))

    def factors(self, weights: Floats, fit_weights: Floats | None = None) -> Floats:
        outcomes = self._outcomes(weights if fit_weights is None else fit_weights)
        refitted = fit_logistic(self._design, *outcomes, start=self.coefficients, tolerance=REFIT_TOLERANCE)
        return 1 / np.maximum(expit(self._design.dot(refitted)), MIN_PROPENSITY)

    def propensity_classes(self, count: int) -> Ints:
        """Each case's class by quantiles of p. Ties stay together, so there may be fewer classes."""
        scores = np.round(self._design.dot(self.coefficients), 9)[self.cells]
        cuts = np.quantile(scores, np.arange(1, count) / count)
        return np.unique(np.searchsorted(cuts, scores), return_inverse=True)[1]

    def _outcomes(self, weights: Floats) -> tuple[Floats, Floats]:
        everyone, kept = self.totals(weights)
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


@compiled
def _scaled(weights: Floats, rows: Ints, slots: Ints, factors: Floats) -> Floats:
    scaled = np.empty(len(rows))
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        scaled[place] = weights[row] * factors[np.uint64(slots[row] >> 1)]
    return scaled
