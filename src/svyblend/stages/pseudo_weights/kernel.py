"""Kern, Li and Wang's kernel weights on a propensity model."""

import numpy as np
from scipy.special import logit

from svyblend.core.ledger import Weights
from svyblend.methods.arrays import Floats
from svyblend.methods.kernel import KernelWeigher
from svyblend.stages.pseudo_weights.propensity import PropensityStage, PseudoWeights
from svyblend.study.pseudo_weights import KernelSettings, KernelShape


def kernel_weigher(probability_scores: Floats, opt_in_scores: Floats, shape: KernelShape) -> KernelWeigher:
    if shape.scale == "logit":
        probability_scores, opt_in_scores = (
            logit(np.clip(scores, 1e-12, 1 - 1e-12)) for scores in (probability_scores, opt_in_scores)
        )
    return KernelWeigher(probability_scores, opt_in_scores, shape.kernel)


class Kernel(PropensityStage[KernelSettings]):
    def from_scores(self, scores: Floats, weights: Weights) -> PseudoWeights:
        probability, opt_in = weights.samples
        spread = kernel_weigher(scores[probability.rows], scores[opt_in.rows], self.settings)
        found = spread(weights.raked, weights.opt_in_factors, self.settings.bandwidth)
        return PseudoWeights(found.weights, found.uncovered, {"bandwidth": found.bandwidth})
