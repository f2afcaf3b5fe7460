"""Whether the model predicts held-out respondents better than the direct estimates do."""

from dataclasses import dataclass

import numpy as np

from svyblend.methods.areas.layout import Factor, Layout, crossing, divide
from svyblend.methods.arrays import Floats, Ints

FOLDS = 5


def _direct_means(groups: Ints, size: int, weights: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each row of `values`' weighted mean in each group, and the groups' effective sizes by Kish's rule."""
    totals = np.bincount(groups, weights, size)
    sums = np.array([np.bincount(groups, weights * row, size) for row in values])
    return divide(sums, totals), divide(totals**2, np.bincount(groups, weights**2, size))


@dataclass(frozen=True)
class Folds:
    layout: Layout
    numbers: Ints
    """Each respondent's fold; -1 if it is never held out."""
    count: int = FOLDS

    @classmethod
    def of(cls, layout: Layout, generator: np.random.Generator) -> "Folds":
        """Each group's PSUs are dealt round the folds. A group within one PSU has its rows dealt.

        The direct estimates are the probability sample's, if there is one.
        """
        rows = np.flatnonzero((layout.vendors < 0) | (layout.vendors.min() >= 0))
        groups = Factor("", layout.groups.codes[rows], layout.groups.size)
        pieces = crossing([groups, Factor("", layout.clusters[rows], layout.clusters.max() + 1)]).codes
        alone = np.bincount(pieces)[pieces] == np.bincount(groups.codes)[groups.codes]
        shuffled = generator.permutation(len(rows))
        dealt = crossing([groups, Factor("", np.where(alone, shuffled, shuffled[pieces]), len(rows))]).codes
        numbers = np.full(layout.count, -1)
        numbers[rows] = dealt % FOLDS
        return cls(layout, numbers)

    def error_ratio(self, values: Floats, predictions: Floats) -> float:
        """The model's squared error over the direct estimates'; NaN if no group has two respondents.

        `values` is levels × respondents, and `predictions` levels × groups × folds, each made without its fold.
        A held-out mean h has noise of its own, which both (h − model)² and (h − direct)² contain. The latter is
        split between h and the direct estimate by their effective sizes, and h's part is taken from both.
        """
        layout, model_error, direct_error = self.layout, 0.0, 0.0
        for fold in range(self.count):
            (held, held_size), (direct, size) = (
                _direct_means(
                    layout.groups.codes[: layout.count][rows],
                    layout.groups.size,
                    layout.weights[rows],
                    values[:, rows],
                )
                for rows in (self.numbers == fold, (self.numbers >= 0) & (self.numbers != fold))
            )
            counts = held_size * (size > 0)
            gaps, noise = ((held - direct) ** 2).sum(axis=0), divide(size, size + held_size)
            model_error += counts @ (((held - predictions[..., fold]) ** 2).sum(axis=0) - noise * gaps)
            direct_error += counts @ ((1 - noise) * gaps)
        return max(model_error / direct_error, 0.0) if direct_error > 0 else np.nan
