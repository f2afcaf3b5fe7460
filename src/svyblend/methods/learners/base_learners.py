"""The small penalised least-squares models among which componentwise boosting chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize

from svyblend.methods.arrays import Floats
from svyblend.methods.model_matrix import Block, ModelMatrix

FREEDOM = 4
INNER_KNOTS = 20
SPLINE_WIDTH = INNER_KNOTS + 4


def spline_blocks(position: Floats, *, gaps: bool) -> list[Block]:
    """Cubic B-splines on evenly spaced knots from 0 to 1, level beyond them, and a dummy for gaps.

    A row touches four neighbouring splines, so block r holds those whose number leaves r when divided by 4.
    """
    missing = np.isnan(position)
    scaled = np.where(missing, 0, position).clip(0, 1) * (INNER_KNOTS + 1)
    first = np.minimum(scaled.astype(np.int8), INNER_KNOTS)
    ahead = scaled - first
    behind = 1 - ahead
    heights = [behind**3, 4 - 3 * ahead**2 * (1 + behind), 4 - 3 * behind**2 * (1 + ahead), ahead**3]
    blocks = []
    for remainder in range(4):
        offset = (remainder - first) % 4
        codes = np.where(missing, -1, (first + offset) // 4)
        blocks.append(Block(codes, SPLINE_WIDTH // 4, np.choose(offset, heights) / 6))
    return [*blocks, Block.of_numbers(missing.astype(np.float64))] if gaps else blocks


@dataclass(frozen=True)
class Smoother:
    """A base learner in the basis where its Gram matrix and its penalty are both diagonal.

    With t the residuals' totals in that basis, its coefficients there are `inverse * t`, and the residuals'
    sum of squares falls by the sum of `gain * t**2`.
    """

    basis: Floats | None
    """None where the columns themselves are such a basis."""
    inverse: Floats
    gain: Floats

    @classmethod
    def of(cls, blocks: Sequence[Block], weights: Floats, *, curve: bool = False) -> "Smoother":
        """One block gets a ridge if it has more than `FREEDOM` columns in use; several are a P-spline.

        A `curve` is the P-spline's departure from a line, with 1 degree of freedom: for the second differences
        D, the columns B D'(D D')⁻¹ under a ridge.
        """
        design, shares = ModelMatrix.of(blocks), weights / weights.sum()
        if len(blocks) == 1:
            squares = replace(design, values=design.values**2)
            gram, penalty, freedom = squares.totals(shares), np.ones(design.width), FREEDOM
            basis = None
        elif curve:
            departures = np.linalg.pinv(_second_differences(design.width))
            gram, rotation = linalg.eigh(departures.T @ design.gram(shares) @ departures)
            basis, penalty, freedom = departures @ rotation, np.ones(len(gram)), 1
        else:
            differences, full_gram = _second_differences(design.width), design.gram(shares)
            gram, basis = linalg.eigh(full_gram, full_gram + differences.T @ differences)
            penalty, freedom = np.where(gram < 1 - 1e-11, 1 - gram, 0), FREEDOM + design.width - SPLINE_WIDTH
        used, inverse = gram > 1e-13, np.zeros(len(gram))
        gram_used, penalty = gram[used], penalty[used]
        inverse[used] = 1 / (gram_used + _strength(gram_used, penalty, freedom) * penalty)
        return cls(basis, inverse / weights.sum(), inverse * (2 - gram * inverse) / weights.sum())

    def rotate(self, totals: Floats) -> Floats:
        return totals if self.basis is None else totals @ self.basis

    def fit(self, rotated: Floats) -> Floats:
        """The coefficients of the learner's own columns."""
        return self.inverse * rotated if self.basis is None else self.basis @ (self.inverse * rotated)


def _second_differences(width: int) -> Floats:
    """Of neighbouring splines' coefficients, in the order of `spline_blocks`."""
    numbers = np.arange(SPLINE_WIDTH).reshape(-1, 4).T.ravel()
    differences = np.zeros((SPLINE_WIDTH - 2, width))
    differences[:, :SPLINE_WIDTH] = np.diff(np.eye(SPLINE_WIDTH), 2, axis=0)[:, numbers]
    return differences


def _strength(gram: Floats, penalty: Floats, freedom: int) -> float:
    """The multiple of the penalty at which the hat matrix S has trace(2S - S'S) equal to `freedom`."""

    def excess(log_strength: float) -> float:
        kept = gram / (gram + np.exp(log_strength) * penalty)
        return float(kept @ (2 - kept)) - freedom

    return float(np.exp(optimize.brentq(excess, -60, 60))) if len(gram) > freedom else 0.0
