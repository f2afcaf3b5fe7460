"""Whether the model predicts held-out respondents better than the direct estimates do."""

from dataclasses import dataclass

import numpy as np

from svyblend.methods.areas.layout import Factor, Layout, crossing, divide
from svyblend.methods.arrays import Floats, Ints

FOLDS = 5


@dataclass(frozen=True)
class Folds:
    layout: Layout
    numbers: Ints
    """Each respondent's fold; -1 if it is never held out."""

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
        layout, rows = self.layout, np.flatnonzero(self.numbers >= 0)
        cells, weights = layout.groups.codes[rows] * FOLDS + self.numbers[rows], layout.weights[rows]
        terms = [weights, weights**2, *(weights * each[rows] for each in values)]
        inside = np.array([np.bincount(cells, each, layout.groups.size * FOLDS) for each in terms])
        inside = inside.reshape(len(terms), -1, FOLDS)
        (held, held_size), (direct, size) = (
            (divide(sums[2:], sums[0]), divide(sums[0] ** 2, sums[1]))
            for sums in (inside, inside @ (1 - np.eye(FOLDS)))
        )
        counts, noise = held_size * (size > 0), divide(size, size + held_size)
        gaps, misses = (((held - each) ** 2).sum(axis=0) for each in (direct, predictions))
        model_error, direct_error = (
            (counts * (misses - noise * gaps)).sum(),
            (counts * (1 - noise) * gaps).sum(),
        )
        return max(model_error / direct_error, 0.0) if direct_error > 1e-12 else np.nan
