"""Standard errors from replicates, and intervals and tests from standard errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, gammaincinv, ndtri, stdtr, stdtrit

from svyblend.methods.arrays import Floats

FEW_CASES = 3.5


@dataclass(frozen=True)
class Inference:
    """Statistics come with the full sample first on their last axis, and then the replicates.

    The covariance is the sum of scale × (replicate − estimate)(replicate − estimate)ᵀ.
    """

    scales: Floats
    degrees_of_freedom: float | Floats
    """One number, or one for each statistic."""
    confidence: float

    def on(self, degrees_of_freedom: float | Floats) -> "Inference":
        return replace(self, degrees_of_freedom=degrees_of_freedom)

    @cached_property
    def critical(self) -> Floats:
        return t_quantiles(self.degrees_of_freedom, (1 + self.confidence) / 2)

    def errors(self, statistics: Floats) -> Floats:
        """NaN without replicates, or where a replicate leaves the statistic undefined."""
        if not len(self.scales):
            return np.full(statistics.shape[:-1], np.nan)
        deviations = statistics[..., 1:] - statistics[..., :1]
        return np.sqrt(np.square(deviations, out=deviations) @ self.scales)

    def covariance(self, statistics: Floats) -> Floats:
        """Of the statistics along the last axis but one."""
        deviations = (statistics[..., 1:] - statistics[..., :1]) * np.sqrt(self.scales)
        return deviations @ deviations.swapaxes(-1, -2) + (0 if len(self.scales) else np.nan)

    def contrast_errors(self, statistics: Floats) -> Floats:
        """The errors of the differences between all pairs along the last axis but one."""
        covariances = self.covariance(statistics)
        variances = np.diagonal(covariances, axis1=-2, axis2=-1)
        return np.sqrt(np.maximum(variances[..., :, None] + variances[..., None, :] - 2 * covariances, 0))

    def interval(self, estimates: Floats, errors: Floats) -> dict[str, Floats]:
        margins = self.critical * errors
        return {
            "estimate": estimates,
            "se": errors,
            "lower": estimates - margins,
            "upper": estimates + margins,
        }

    def share_interval(self, shares: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """Wilson's interval at these effective sizes, which stays within 0 and 1.

        Its bound is too tight beside up to three cases, or non-cases, so there the one-sided Poisson bound stands
        in (Brown, Cai and DasGupta, 2001, section 4.1.1).
        """
        widening = self.critical**2 / sizes
        centre = (shares + widening / 2) / (1 + widening)
        margin = np.sqrt(widening * shares * (1 - shares) + widening**2 / 4) / (1 + widening)
        lower = np.minimum(centre - margin, self._poisson_bound(shares, sizes))
        upper = np.maximum(centre + margin, 1 - self._poisson_bound(1 - shares, sizes))
        return np.clip(lower, 0, shares), np.clip(upper, shares, 1)

    def _poisson_bound(self, shares: Floats, sizes: Floats) -> Floats:
        cases, bounds = shares * sizes, shares.copy()
        few = (cases > 0) & (cases < FEW_CASES)
        bounds[few] = gammaincinv(cases[few], 1 - self.confidence) / sizes[few]
        return bounds

    def p_values(self, scores: Floats) -> Floats:
        return 2 * stdtr(self.degrees_of_freedom, -np.abs(scores))

    def adjusted_score(self, score: float, comparisons: int) -> float:
        """The normal score with the p-value of the largest of so many t scores, by Šidák's rule."""
        chance = -np.expm1(comparisons * np.log1p(-min(float(self.p_values(np.array(score))), 1 - 1e-16)))
        return float(abs(ndtri(max(chance, 1e-300) / 2)))

    def wald_test(self, statistics: Floats) -> tuple[float, float, float]:
        """That q statistics are all zero: F, its second degrees of freedom, and the p-value.

        With W = bᵀV⁻¹b on d degrees of freedom, F = W (d − q + 1) / (d q) is on q and d − q + 1 (Korn and
        Graubard, 1990). It allows for the noise in V.
        """
        count, covariance, freedom = (
            len(statistics),
            self.covariance(statistics),
            float(self.degrees_of_freedom),
        )
        errors, left = np.sqrt(np.diagonal(covariance)), freedom - count + 1
        if left < 1 or not (errors > 0).all():
            return np.nan, np.nan, np.nan
        scores = statistics[:, 0] / errors
        wald = scores @ np.linalg.pinv(covariance / np.outer(errors, errors), hermitian=True) @ scores
        ratio = float(wald * left / (freedom * count))
        return ratio, left, float(fdtrc(count, left, ratio))


def t_quantiles(degrees_of_freedom: float | Floats, share: float) -> Floats:
    """Each distinct number of degrees of freedom is worked out once."""
    distinct, places = np.unique(degrees_of_freedom, return_inverse=True)
    return stdtrit(distinct, share)[places].reshape(np.shape(degrees_of_freedom))


def satterthwaite(variances: tuple[Floats, Floats], freedoms: tuple[Floats, Floats]) -> Floats:
    """The whole degrees of freedom of a sum of two variances: (v₁ + v₂)² / (v₁²/d₁ + v₂²/d₂)."""
    (first, second), (first_freedom, second_freedom) = variances, freedoms
    with np.errstate(divide="ignore", invalid="ignore"):
        found = (first + second) ** 2 / (first**2 / first_freedom + second**2 / second_freedom)
    return np.fmax(np.floor(found + 1e-9), np.minimum(first_freedom, second_freedom))
