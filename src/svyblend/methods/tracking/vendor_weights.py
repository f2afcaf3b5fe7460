"""One vendor's rows, raked in the same way in every wave, so that its bias means the same in each."""

import numpy as np

from svyblend.methods.arrays import Floats
from svyblend.methods.calibration import calibrate
from svyblend.methods.model_matrix import ModelMatrix

RIDGE_ROWS = 1.0
"""It takes this many rows to close half of a margin's gap, so that an empty level cannot stop the raking."""


class VendorWeights:
    """Ridge raking of equal weights to the totals of `design`, whose first column is the intercept."""

    def __init__(self, design: ModelMatrix, totals: Floats) -> None:
        self._design, each = design, totals[0] / len(design)
        slack = np.r_[0, np.full(design.width - 1, RIDGE_ROWS * each)]
        self.full = calibrate(design, np.full(len(design), each), totals, slack=slack)
        self._misses = totals - design.totals(self.full)
        self._inverse = np.linalg.inv(design.gram(self.full) + np.diag(slack))

    def replicate(self, factors: Floats, totals: Floats) -> Floats:
        """One Newton step from the full sample's weights."""
        weights = self.full * factors
        step = self._inverse @ (totals - self._misses - self._design.totals(weights))
        return weights * np.exp(self._design.dot(step))
