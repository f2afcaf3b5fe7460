"""The linear system of a Newton step."""

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from svyblend.methods.arrays import Floats

JITTER = 1e-10
"""A trace of ridge, which lets the system solve when columns repeat one another."""
MIN_TO_ELIMINATE = 100


class NewtonSystem:
    """A factored Hessian, of which only the upper triangle is read.

    The columns `diagonal` must have no products with each other. If they are many they are eliminated first,
    so that a variable with thousands of levels costs no more than the rest.
    """

    def __init__(self, upper: Floats, ridge: Floats | float = 0.0, diagonal: range = range(0)) -> None:
        self.diagonal = np.diagonal(upper) + ridge
        self._scale = np.divide(1, np.sqrt(self.diagonal), out=np.zeros(len(upper)), where=self.diagonal > 0)
        self._wide = slice(diagonal.start, diagonal.stop)
        self._rest: np.ndarray | None = None
        if not MIN_TO_ELIMINATE <= len(diagonal) < len(upper):
            scaled = upper * self._scale[:, None] * self._scale
            np.fill_diagonal(scaled, 1 + JITTER)
        else:
            self._rest = rest = np.r_[: diagonal.start, diagonal.stop : len(upper)]
            cross = np.hstack([upper[: diagonal.start, self._wide].T, upper[self._wide, diagonal.stop :]])
            self._cross = cross * self._scale[self._wide, None] * self._scale[rest]
            scaled = upper[np.ix_(rest, rest)] * self._scale[rest, None] * self._scale[rest]
            np.fill_diagonal(scaled, 1 + JITTER)
            scaled -= self._cross.T @ self._cross / (1 + JITTER)
        self._factor, failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            raise LinAlgError("The Hessian is not positive definite.")

    def solve(self, right: Floats) -> Floats:
        step = self._scale * right
        if self._rest is None:
            return self._scale * self._substitute(step)
        reduced = step[self._rest] - step[self._wide] @ self._cross / (1 + JITTER)
        step[self._rest] = self._substitute(reduced)
        step[self._wide] = (step[self._wide] - self._cross @ step[self._rest]) / (1 + JITTER)
        return self._scale * step

    def _substitute(self, right: Floats) -> Floats:
        """For one vector this is several times as fast as LAPACK's `dpotrs`."""
        return blas.dtrsv(self._factor, blas.dtrsv(self._factor, right, lower=True), lower=True, trans=1)
