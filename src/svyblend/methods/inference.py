"""Standard errors from replicates, and intervals from standard errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from svyblend.methods.arrays import Floats


@dataclass(frozen=True)
class Inference:
    """Statistics come with the full sample first on their last axis, and then the replicates."""

    scales: Floats
    degrees_of_freedom: float
    confidence: float

    @property
    def critical(self) -> float:
        return float(stdtrit(self.degrees_of_freedom, (1 + self.confidence) / 2))

    def errors(self, statistics: Floats) -> Floats:
        """NaN without replicates, or where a replicate leaves the statistic undefined."""
        if not len(self.scales):
            return np.full(statistics.shape[:-1], np.nan)
        return np.sqrt((statistics[..., 1:] - statistics[..., :1]) ** 2 @ self.scales)

    def contrast_errors(self, statistics: Floats) -> Floats:
        """The errors of the differences between all pairs along the last axis but one."""
        deviations = (statistics[..., 1:] - statistics[..., :1]) * np.sqrt(self.scales)
        covariances = deviations @ deviations.swapaxes(-1, -2) + (0 if len(self.scales) else np.nan)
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
        """Wilson's interval at these effective sizes, which stays within 0 and 1."""
        widening = self.critical**2 / sizes
        centre = (shares + widening / 2) / (1 + widening)
        margin = np.sqrt(widening * shares * (1 - shares) + widening**2 / 4) / (1 + widening)
        return np.clip(centre - margin, 0, shares), np.clip(centre + margin, shares, 1)

    def p_values(self, scores: Floats) -> Floats:
        return 2 * stdtr(self.degrees_of_freedom, -np.abs(scores))

    def adjusted_score(self, score: float, comparisons: int) -> float:
        """The normal score with the p-value of the largest of so many t scores, by Šidák's rule."""
        chance = -np.expm1(comparisons * np.log1p(-min(float(self.p_values(np.array(score))), 1 - 1e-16)))
        return float(abs(ndtri(max(chance, 1e-300) / 2)))
