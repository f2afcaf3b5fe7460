"""Pseudo-weights that invert the propensity: its odds (Kern et al.) or itself (Mulrow et al.)."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import xlogy
from sklearn.base import clone

from svyblend.core.ledger import Weights
from svyblend.core.stage import Tables
from svyblend.core.variables import uniform_by_id
from svyblend.methods.arrays import Floats
from svyblend.methods.learners.base import Grid, Learner, Setting
from svyblend.stages.pseudo_weights.propensity import (
    M,
    PropensityStage,
    PseudoWeights,
    beyond_opt_in,
    membership,
)
from svyblend.study.pseudo_weights import InverseOddsSettings, InverseProbabilitySettings

RIDGES = (1000.0, 100.0, 10.0, 1.0, 0.0)


class Inverse(PropensityStage[M]):
    @property
    def logistic(self) -> bool:
        return self.settings.classifier is None and self.settings.model in ("main", "pairwise")

    def fit_weights(self, weights: Weights) -> Floats:
        """A weighted logistic fit takes the raked weights as they are, as published. Other models would take
        such large weights for more evidence than there is."""
        if self.settings.weighted_fit and self.logistic:
            return np.concatenate([weights.raked, weights.opt_in_factors])
        return super().fit_weights(weights)

    def inverted(self, scores: Floats, weights: Weights, plus: float) -> PseudoWeights:
        """The inverse odds, plus 1 for the inverse probability. As published, they need not sum to the population."""
        samples = weights.samples
        odds = 1 / np.maximum(scores[samples.opt_in.rows], 1e-300) - 1
        if self.settings.weighted_fit:
            odds *= weights.raked.sum() / self.fit_weights(weights)[samples.probability.rows].sum()
        inverse = weights.opt_in_factors * (odds + plus)
        summary = {"total_over_population": inverse.sum() / weights.raked.sum()}
        return PseudoWeights(inverse, beyond_opt_in(scores, samples), summary)


class InverseOdds(Inverse[InverseOddsSettings]):
    def from_scores(self, scores: Floats, weights: Weights) -> PseudoWeights:
        return self.inverted(scores, weights, plus=0)


class InverseProbability(Inverse[InverseProbabilitySettings]):
    criterion = "cross-validated log loss"

    def from_scores(self, scores: Floats, weights: Weights) -> PseudoWeights:
        return self.inverted(scores, weights, plus=1)

    def grid(self) -> Grid:
        return {"ridge": RIDGES, **super().grid()} if self.logistic else super().grid()

    def tuning_runs(
        self, tables: Tables, learner: Learner, matrix: Floats, weights: Weights
    ) -> Iterator[tuple[Setting, float]]:
        member, counts, grid = membership(tables), self.fit_weights(weights), self.grid()
        folds = (uniform_by_id(tables, slice(None), self.seed) * self.settings.folds).astype(int)
        for values in product(*grid.values()):
            setting, loss = dict(zip(grid, values, strict=True)), 0.0
            refit = clone(learner).set_params(**setting).refitter(matrix, member)
            for fold in range(self.settings.folds):
                held = folds == fold
                scores = refit(counts * ~held)[1][held].clip(1e-12, 1 - 1e-12)
                loss -= counts[held] @ (xlogy(member[held], scores) + xlogy(1 - member[held], 1 - scores))
            yield setting, loss / counts.sum()
