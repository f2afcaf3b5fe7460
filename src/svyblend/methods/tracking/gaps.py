"""A vendor's gaps from the probability sample over the waves, as a Gaussian process.

An answer's gap at wave t is g_t = b_t + e_t, in the answer's standard deviations, where e is sampling error with
covariance E. The bias is a sum of steps, b_t = δ_1 + … + δ_t, with variances σ². So g has covariance Σ = E + K,
where K_st = σ²_1 + … + σ²_min(s,t).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svyblend.methods.arrays import Flags, Floats

UNOBSERVED = 1e4
"""The sampling variance of a gap that was not measured, which gives it no weight."""


@dataclass(frozen=True)
class Gaps:
    """Arrays are cells × waves. A gap that was not measured has `UNOBSERVED` for the probability variance."""

    values: Floats
    probability_variances: Floats
    opt_in_variances: Floats
    correlation: Floats
    """Waves × waves: of the sampling errors, which repeat when respondents or PSUs return."""

    @cached_property
    def variances(self) -> Floats:
        return self.probability_variances + self.opt_in_variances

    @cached_property
    def observed(self) -> Flags:
        return self.probability_variances < UNOBSERVED

    @cached_property
    def errors(self) -> Floats:
        """E, cells × waves × waves."""
        spreads = np.sqrt(self.variances) * self.observed
        errors = spreads[:, :, None] * spreads[:, None, :] * self.correlation
        np.einsum("ctt->ct", errors)[:] = self.variances
        return errors

    @cached_property
    def typical_variances(self) -> Floats:
        """Each cell's mean sampling variance; 1 if it was never measured."""
        waves = self.observed.sum(axis=1)
        return np.where(waves > 0, (self.variances * self.observed).sum(axis=1) / waves.clip(1), 1.0)

    def covariance(self, steps: Floats) -> Floats:
        """Σ, given the steps' variances."""
        waves = np.arange(self.values.shape[1])
        return self.errors + steps.cumsum(axis=1)[:, np.minimum.outer(waves, waves)]

    def level(self) -> tuple[Floats, Floats]:
        """Each cell's mean gap over the waves, and that mean's sampling variance."""
        shares = 1 / self.variances
        shares /= shares.sum(axis=1, keepdims=True)
        return (shares * self.values).sum(axis=1), (times(self.errors, shares) * shares).sum(axis=1)


def mean_square(levels: Floats, noise: Floats, counts: Floats) -> float:
    """The true levels' mean square, by moments, plus half a standard error so that it is never zero."""
    weights = counts / (noise + np.median((levels**2)[counts > 0]))
    excess, floor = np.average([levels**2 - noise, noise], axis=1, weights=weights)
    return float(max(excess, 0) + floor / np.sqrt(2 * counts.sum()))


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("cst,ct->cs", matrices, vectors)


def tails(values: Floats, axis: int = -1) -> Floats:
    """The sums from each wave to the last."""
    return np.flip(np.flip(values, axis).cumsum(axis), axis)
