"""Propensity score adjustment by subclassification."""

import numpy as np

from svyblend.core.ledger import Weights
from svyblend.methods.arrays import Floats
from svyblend.methods.weighted import quantiles_of_copies
from svyblend.stages.pseudo_weights.propensity import PropensityStage, PseudoWeights
from svyblend.study.pseudo_weights import SubclassSettings


class Subclasses(PropensityStage[SubclassSettings]):
    def from_scores(self, scores: Floats, weights: Weights) -> PseudoWeights:
        probability, opt_in = weights.samples
        wanted, order = self.settings.classes, np.argsort(scores)
        cuts = quantiles_of_copies(scores[order], weights.factors[order], np.arange(1, wanted) / wanted)
        classes, factors = np.searchsorted(cuts, scores), weights.opt_in_factors
        takers = np.bincount(classes[opt_in.rows], factors, wanted)
        # A class with no opt-in row joins the next class up that has one.
        filled = np.flatnonzero(takers)
        homes = filled[np.minimum(np.searchsorted(filled, classes[probability.rows]), len(filled) - 1)]
        each = np.bincount(homes, weights.raked, wanted) / np.where(takers > 0, takers, 1)
        return PseudoWeights(
            each[classes[opt_in.rows]] * factors, homes != classes[probability.rows], {"classes": len(filled)}
        )
