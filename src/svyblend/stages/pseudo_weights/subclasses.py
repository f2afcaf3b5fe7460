"""Propensity score adjustment by subclassification."""

import numpy as np

from svyblend.core.stage import Weights
from svyblend.methods.arrays import Floats
from svyblend.methods.weighted import quantiles_of_copies
from svyblend.stages.pseudo_weights.propensity import PropensityStage, PseudoWeights
from svyblend.study.pseudo_weights import SubclassSettings


class Subclasses(PropensityStage[SubclassSettings]):
    def from_scores(self, scores: Floats, weights: Weights) -> PseudoWeights:
        count, wanted, order = len(weights.raked), self.settings.classes, np.argsort(scores)
        cuts = quantiles_of_copies(scores[order], weights.factors[order], np.arange(1, wanted) / wanted)
        classes, factors = np.searchsorted(cuts, scores), weights.factors[count:]
        takers = np.bincount(classes[count:], factors, wanted)
        # A class with no opt-in row joins the next class up that has one.
        filled = np.flatnonzero(takers)
        homes = filled[np.minimum(np.searchsorted(filled, classes[:count]), len(filled) - 1)]
        each = np.bincount(homes, weights.raked, wanted) / np.where(takers > 0, takers, 1)
        return PseudoWeights(
            each[classes[count:]] * factors, homes != classes[:count], {"classes": len(filled)}
        )
