"""How the fitted odds of being opt-in move under other weights, without fitting the learner again.

The fit's log odds are held as an offset, and one Newton step of a logistic model is taken from it:

    β = (Xᵀ diag(w π (1 − π)) X + ridge)⁻¹ Xᵀ (w* − w)(z − π),    odds* / odds = exp(Xβ),

where w are the fit's weights and w* a replicate's. X has the covariates' main effects and the held log odds.
For a main-effects logistic fit this is the refit, to first order.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.model_matrix import Block, Encoder, ModelMatrix, intercept

RIDGE = 1.0
"""It holds back the step for a level of a few rows, which no learner's leaf would isolate."""
MAX_LEVELS = 60
LONGEST_STEP = 5.0


class OddsStep:
    def __init__(
        self, covariates: Floats, kinds: Sequence[Kind], member: Floats, weights: Floats, scores: Floats
    ) -> None:
        blocks = Encoder.fit(covariates, kinds, MAX_LEVELS).blocks(covariates)
        log_odds = Block.of_numbers(logit(scores.clip(1e-3, 1 - 1e-3)))
        self._design = ModelMatrix.of([intercept(len(scores)), log_odds, *blocks])
        self._weights, self._residuals = weights, member - scores
        ridge = np.full(self._design.width, RIDGE)
        self._information = self._design.newton_system(weights * scores * (1 - scores), ridge)

    def __call__(self, weights: Floats) -> Floats:
        """Each row's odds under these weights, over its fitted odds. Under the fit's own weights, exactly 1."""
        step = self._information.solve(self._design.totals((weights - self._weights) * self._residuals))
        return np.exp(self._design.dot(step).clip(-LONGEST_STEP, LONGEST_STEP))
