"""Generalised linear models with canonical links, fitted under many columns of weights at once.

The coefficients solve Σ w x (y − μ(xᵀβ)) = 0 (Binder, 1983), by Newton's method.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from svyblend.methods.arrays import Flags, Floats

MAX_STEPS, TOLERANCE = 60, 1e-9
MAX_MOVE = 4.0
"""How far one step may move any row's linear predictor, so that it cannot overshoot into a flat region."""
_TILE_CELLS = 100_000
"""Rows are taken in tiles whose products stay in the processor's cache."""


def _expit(linear: Floats) -> Floats:
    # NumPy's exponential uses vector instructions, and SciPy's `expit` does not.
    return 1 / (1 + np.exp(-linear))


@dataclass(frozen=True)
class Family:
    link: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    variance: Callable[[Floats], Floats]


GAUSSIAN = Family(np.asarray, np.asarray, np.ones_like)
FAMILIES = {
    "gaussian": GAUSSIAN,
    "binomial": Family(logit, _expit, lambda mean: mean * (1 - mean)),
    "poisson": Family(np.log, np.exp, np.asarray),
}


class Glm:
    """The columns are made orthonormal, so that their units cannot cost digits."""

    def __init__(self, design: Floats, response: Floats, family: Family) -> None:
        self._response, self._family = response, family
        self.kept: Flags = _independent(design)
        """The columns that are not combinations of earlier ones."""
        self._design, triangle = np.linalg.qr(design[:, self.kept])
        self._design = np.ascontiguousarray(self._design) * np.sqrt(len(design))
        self._to_coefficients = np.linalg.inv(triangle) * np.sqrt(len(design))
        self._reach = np.linalg.norm(self._design, axis=1).max(initial=0)
        self._start: Floats | None = None

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def fit(self, weights: Floats) -> Floats:
        """The kept columns' coefficients for each column of weights; NaN where none are finite.

        The first column that it is ever given should be the full sample's, from which all others start.
        """
        if self._start is None:
            level = self._family.link(np.array(np.average(self._response, weights=weights[:, 0])))
            self._start = self._solve(weights[:, :1], self._design.mean(axis=0)[:, None] * level)
        return self._to_coefficients @ self._solve(weights, self._start)

    def _solve(self, weights: Floats, start: Floats) -> Floats:
        found, is_linear = start, self._family is GAUSSIAN
        if np.isnan(start).any():
            return np.full((len(start), weights.shape[1]), np.nan)
        moves = np.full(weights.shape[1], np.inf)
        for _ in range(MAX_STEPS):
            # Near the solution the Hessians barely change, and they cost more than the rest of a step.
            gradients, hessians = self._derivatives(weights, found, with_hessians=np.nanmax(moves) > 0.05)
            if hessians is not None:
                inverses = _inverses(hessians)
            steps = np.einsum("kij,jk->ik", inverses, gradients)
            moves = np.linalg.norm(steps, axis=0)
            if not is_linear and (far := moves * self._reach > MAX_MOVE).any():
                steps[:, far] /= np.maximum(np.abs(self._design @ steps[:, far]).max(axis=0) / MAX_MOVE, 1)
            found = found + steps
            if is_linear or not (moves > TOLERANCE).any():
                return found
        return np.where(moves > TOLERANCE, np.nan, found)

    def _derivatives(
        self, weights: Floats, coefficients: Floats, *, with_hessians: bool
    ) -> tuple[Floats, Floats | None]:
        width, count = len(coefficients), weights.shape[1]
        first, second = np.triu_indices(width)
        gradients, packed = np.zeros((width, count)), np.zeros((count, len(first)))
        tile = max(_TILE_CELLS // max(count, width), 64)
        for start in range(0, len(weights), tile):
            design, own = self._design[start : start + tile], weights[start : start + tile]
            means = self._family.mean(design @ coefficients)
            gradients += design.T @ (own * (self._response[start : start + tile, None] - means))
            if with_hessians:
                own = own * self._family.variance(means)
                if count == 1:
                    packed += (design.T @ (design * own))[first, second]
                else:
                    columns = np.ascontiguousarray(design.T)
                    packed += ((columns[first] * columns[second]) @ own).T
        if not with_hessians:
            return gradients, None
        hessians = np.empty((count, width, width))
        hessians[:, first, second] = hessians[:, second, first] = packed
        return gradients, hessians


def _independent(design: Floats) -> Flags:
    """By Gram and Schmidt's process on the triangular factor, which has the columns' own geometry."""
    triangle = np.asarray(np.linalg.qr(design, mode="r"))
    basis, kept = np.zeros((len(triangle), 0)), np.zeros(design.shape[1], bool)
    for place, column in enumerate(triangle.T):
        rest = column - basis @ (column @ basis)
        rest -= basis @ (rest @ basis)
        if (size := np.linalg.norm(rest)) > 1e-9 * np.linalg.norm(column):
            basis, kept[place] = np.column_stack([basis, rest / size]), True
    return kept


def _inverses(hessians: Floats) -> Floats:
    """NaN for those that are singular, as when a column's rows all have weight zero or are fitted perfectly."""
    scales = np.trace(hessians, axis1=1, axis2=2)[:, None, None] / hessians.shape[1]
    identity = np.eye(hessians.shape[1])
    inverses = np.linalg.inv(np.nan_to_num(hessians / scales) + 1e-14 * identity)
    return np.where(np.abs(inverses).max(axis=(1, 2), keepdims=True) < 1e11, inverses / scales, np.nan)
