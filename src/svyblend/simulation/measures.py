"""How good a method's estimates were over the trials, with Monte Carlo errors."""

from collections.abc import Callable

import numpy as np

from svyblend.methods.arrays import Flags, Floats

Measures = dict[str, Floats]
NORMAL_95 = 1.959964
# Past this many trials the jackknife leaves out a group at a time, which bounds its memory.
MAX_JACKKNIFE_GROUPS = 500


class Errors:
    """One method's errors in one setting: a row a trial, a column an estimand, NaN where there is none.

    Every measure is a function of sums over the trials, so one jackknife gives all their Monte Carlo errors,
    and it allows for the pairing of methods and the correlation of estimands. Row 0 of each sum has all
    the trials; each later row leaves some out.
    """

    def __init__(
        self, values: Floats, alone: Floats, truth: Floats, known_bias: Floats, unit: Floats
    ) -> None:
        estimate, se, lower, upper = np.moveaxis(values, -1, 0)
        self.truth, self.known_bias, self.unit = truth, known_bias, unit
        self.errors, alone_errors = estimate - truth, alone - truth
        paired = ~np.isnan(self.errors + alone_errors)
        groups = min(len(values), MAX_JACKKNIFE_GROUPS)
        starts = np.arange(groups) * len(values) // groups

        def sums(terms: Floats | Flags) -> Floats:
            parts = np.add.reduceat(np.nan_to_num(terms.astype(np.float64)), starts)
            return parts.sum(axis=0) - np.vstack([np.zeros(len(truth)), parts])

        self.count, self.with_se = sums(~np.isnan(self.errors)), sums(~np.isnan(se))
        self.error, self.square = sums(self.errors), sums(self.errors**2)
        self.paired_square, self.alone_square = sums(paired * self.errors**2), sums(paired * alone_errors**2)
        self.se_square, self.covered = sums(se**2), sums((lower <= truth) & (truth <= upper))

    @np.errstate(divide="ignore", invalid="ignore")
    def by_estimand(self) -> Measures:
        bias, known = (
            self.error / self.count,
            np.where(np.abs(self.known_bias) > 1e-9, self.known_bias, np.nan),
        )
        measures = self._measures(lambda sums: sums, np.ones_like(self.unit), bias) | {
            "bias_reduction": 1 - np.abs(bias / known),
            "paper_bias_reduction": np.abs((known - bias) / known),
        }
        found = _with_errors(measures)
        # Mulrow's intervals, from the simulation's own error. The jackknife cannot follow a step.
        share = (np.abs(self.errors) <= NORMAL_95 * np.sqrt(found["mse"])).sum(axis=0) / self.count[0]
        return found | {
            "error_coverage": share,
            "error_coverage_mc": np.sqrt(share * (1 - share) / self.count[0]),
        }

    @np.errstate(divide="ignore", invalid="ignore")
    def pooled(self, chosen: Flags) -> Measures:
        """Means over these estimands, and ratios of their sums. The biases of several lose their signs."""
        chosen = chosen & (self.count.min(axis=0) > 1)
        bias, several = self.error / self.count, chosen.sum() > 1

        def mean(sums: Floats) -> Floats:
            kept = chosen & np.isfinite(sums[0])
            return sums[:, kept].sum(axis=1) / kept.sum()

        unit = self.unit if several else np.ones_like(self.unit)
        return _with_errors(self._measures(mean, unit, np.abs(bias) if several else bias))

    def _measures(self, pool: Callable[[Floats], Floats], unit: Floats, bias: Floats) -> Measures:
        variance = (self.square - self.error**2 / self.count) / (self.count - 1) / unit**2
        return {
            "bias": pool(bias / unit),
            "relative_bias": pool(bias / np.abs(self.truth)),
            "variance": pool(variance),
            "mse": pool(self.square / self.count / unit**2),
            "mse_ratio": pool(self.paired_square / unit**2) / pool(self.alone_square / unit**2),
            "coverage": pool(self.covered) / pool(self.with_se),
            "se_ratio": np.sqrt(pool(self.se_square / self.with_se / unit**2) / pool(variance)),
        }


def _with_errors(measures: Measures) -> Measures:
    found: Measures = {}
    for name, values in measures.items():
        values = np.where(np.isfinite(values), values, np.nan)
        groups = len(values) - 1
        found |= {name: values[0], f"{name}_mc": np.sqrt((groups - 1) * values[1:].var(axis=0))}
    return found
