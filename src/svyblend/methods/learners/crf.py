"""Conditional random forests (Strobl, Boulesteix, Zeileis and Hothorn 2007)."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, sqrt

import numpy as np

from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.learners.ctree import ConditionalTree

SUBSAMPLE = 0.632


class CRFLearner(ConditionalTree):
    """The mean of conditional trees on subsamples, each node testing the root of the covariates' number."""

    def __init__(
        self,
        kinds: Sequence[Kind] | None = None,
        mincriterion: float = 0.95,
        trees: int = 100,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(kinds, mincriterion)
        self.trees = trees
        self.random_state = random_state

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        grower, cells = self._grower(covariates, member, weights, ceil(sqrt(covariates.shape[1])))
        generator = np.random.default_rng(self.random_state)
        # A weight is split into equal copies of at most one row, and each is drawn on its own.
        by_class = np.stack([cells.members, cells.others])
        copies = np.ceil(by_class * (1 - 1e-12)).astype(np.int64)
        each = by_class / np.maximum(copies, 1)
        single, several = copies == 1, copies > 1
        single_places, drawn = np.flatnonzero(single), np.zeros(by_class.shape)
        self.roots_ = []
        while len(self.roots_) < self.trees:
            drawn.put(single_places, generator.random(len(single_places)) < SUBSAMPLE)
            drawn[several] = generator.binomial(copies[several], SUBSAMPLE)
            if drawn.any():
                members, others = drawn * each
                self.roots_.append(grower.grow(members, members + others, int(generator.integers(2**32))))

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        """The mean number of splits a tree on each covariate."""
        used = Counter(node.split.variable for root in self.roots_ for _, node in root.walk() if node.split)
        return [(f"splits a tree on {name}", used[index] / self.trees) for index, name in enumerate(names)]
