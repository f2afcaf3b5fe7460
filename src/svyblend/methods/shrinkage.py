"""How far to trust an opt-in estimate, given its gap from the probability sample's.

Each gap is normal with variance V + τ²: its sampling variance, plus that of the opt-in sample's bias. The
outcomes share one τ², though each has a chance to stand apart with a τ² of its own.
"""

from typing import NamedTuple

import numpy as np

from svyblend.methods.arrays import Floats, Ints

BIAS_RATIOS = np.r_[0.0, np.geomspace(0.25, 4.0**9, 41)]
"""The grid for τ², in units of the sampling variance of a whole-sample gap."""
CHANCE_APART = 0.2


def _about(centre: float) -> Floats:
    """Cauchy in log τ²."""
    density = np.r_[0.0, 1 / (1 + np.log(BIAS_RATIOS[1:] / centre) ** 2)]
    return density / density.sum()


SHARED_PRIOR = 0.55 * (BIAS_RATIOS == 0) + 0.34 * _about(0.3) + 0.11 * _about(20.0)
APART_PRIOR = _about(4.0)


class Shrinkage(NamedTuple):
    shares: Floats
    """Each gap's best opt-in share."""
    squared_biases: Floats
    """The expected square of the bias that comes in with that share."""
    pooled: Floats
    """The posterior of the shared τ²."""


def opt_in_shares(
    gaps: Floats, probability_variances: Floats, opt_in_variances: Floats, starts: Ints, counts: Floats
) -> Shrinkage:
    """The variances are in the grid's unit and the gaps in its root. An outcome's gaps stand together, from its
    entry in `starts`. `counts` is how much of an independent observation each gap is.
    """
    variances = (probability_variances + opt_in_variances)[:, None] + BIAS_RATIOS
    logs = np.add.reduceat(
        counts[:, None] * -0.5 * (np.log(variances) + gaps[:, None] ** 2 / variances), starts
    )
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    apart = CHANCE_APART * APART_PRIOR * likelihoods
    either = np.log((1 - CHANCE_APART) * likelihoods + apart.sum(axis=1, keepdims=True))
    pooled = np.log(SHARED_PRIOR) + either.sum(axis=0)
    own = (1 - CHANCE_APART) * likelihoods * _normalised(pooled - either) + apart
    own = np.repeat(own / own.sum(axis=1, keepdims=True), np.diff(starts, append=len(gaps)), axis=0)
    shares = probability_variances[:, None] / variances
    return Shrinkage((own * shares).sum(axis=1), (own * shares**2) @ BIAS_RATIOS, _normalised(pooled))


def unseen_share(posterior: Floats, probability_part: float) -> float:
    """The opt-in share for an undeclared outcome, whose gap would have this part of its variance from P."""
    return float(probability_part * posterior @ (1 / (1 + BIAS_RATIOS)))


def bias_allowance(squared_biases: Floats, scores: Floats) -> Floats:
    """What to add to the variance for bias. It is greatest at the scores where bias is hardest to tell from
    chance, and was set by simulation so that intervals hold their level both with such a bias and without."""
    return 5 * scores**4 * np.exp(-(scores**2) / 1.5) * squared_biases


def combine_vendors(shares: Floats) -> Floats:
    """Joint shares, from each vendor's share (a row) when blended with the probability sample alone."""
    precisions = shares / np.maximum(1 - shares, 1e-12)
    return precisions / (1 + precisions.sum(axis=0))


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


class BiasDraws:
    """A draw for each outcome that is 0 in the full sample and has, over the replicates, a variance of `rows`.

    Resampling alone cannot show a bias too small to detect. Each opt-in row gets a random outcome and sign, and
    a draw is the signed sum of its rows' factors, so the draws suit any replication scheme.
    """

    def __init__(self, uniform: Floats, outcomes: int) -> None:
        self._slots, self._outcomes = (uniform * 2 * outcomes).astype(np.int64), outcomes
        self.rows = np.bincount(self._slots // 2, minlength=outcomes)

    def signed_sums(self, factors: Floats) -> Floats:
        sums = np.bincount(self._slots, factors, 2 * self._outcomes)
        return (sums[0::2] - sums[1::2]).astype(np.float64)
