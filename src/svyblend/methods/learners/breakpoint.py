"""The cut of ordered rows at which two logistic models fit best.

Refitting at every cut is what makes model-based trees slow. One pass gives, for every cut at once, the loss
that a Newton step from a nearby fit would reach; only the cuts that promise most are then fitted exactly.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from svyblend.methods.arrays import Floats, Ints, compiled
from svyblend.methods.logistic import fit_logistic
from svyblend.methods.model_matrix import ModelMatrix

# Keeps coefficients finite where a level or a whole leaf holds one class only.
RIDGE = 1e-4
MAX_EXACT_FITS = 10
# Each cut costs a factorisation, so wide models look at fewer cuts.
CUTS_TIMES_TERMS_CUBED = 5e8


@dataclass(frozen=True)
class Rows:
    """The data of a node, or of one side of a cut."""

    design: ModelMatrix
    member: Floats
    weights: Floats

    def take(self, rows: Ints) -> "Rows":
        design = self.design
        starts, columns, values = _take(design.starts, design.columns, design.values, rows)
        return Rows(
            replace(design, starts=starts, columns=columns, values=values),
            self.member[rows],
            self.weights[rows],
        )

    def halves(self, end: int) -> tuple["Rows", "Rows"]:
        return self._slice(0, end), self._slice(end, len(self.member))

    def _slice(self, start: int, stop: int) -> "Rows":
        return Rows(self.design.slice(start, stop), self.member[start:stop], self.weights[start:stop])

    def fit(self, start: Floats | None) -> Floats:
        return fit_logistic(self.design, self.member, self.weights, RIDGE, start, tolerance=1e-10)

    def losses(self, linear: Floats) -> Floats:
        against = np.where(self.member > 0, -linear, linear)
        return self.weights * (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))

    def promise(self, coefficients: Floats, ends: Ints, *, from_left: bool) -> Floats:
        """The loss of the rows on one side of each cut, after a Newton step from `coefficients`."""
        design, linear = self.design, self.design.dot(coefficients)
        fitted, order = expit(linear), np.arange(len(linear))
        way = 1 if from_left else -1
        counts = ends if from_left else len(linear) - ends[::-1]
        slopes, curvatures = self.weights * (self.member - fitted), self.weights * fitted * (1 - fitted)
        falls = _running_falls(
            design.starts,
            design.columns,
            design.values,
            design.width,
            slopes,
            curvatures,
            order[::way].copy(),
            counts,
        )
        return np.maximum(np.cumsum(self.losses(linear)[::way])[counts - 1] - falls, 0)[::way]


def fit_halves(rows: Rows, end: int, starts: list[Floats]) -> tuple[float, list[Floats]]:
    """The loss and the coefficients of separate models for the rows before `end` and those from it on."""
    halves = rows.halves(end)
    fits = [half.fit(start) for half, start in zip(halves, starts, strict=True)]
    return sum(half.losses(half.design.dot(fit)).sum() for half, fit in zip(halves, fits, strict=True)), fits


def best_cut(rows: Rows, ends: Ints, coefficients: Floats) -> tuple[float, int]:
    """The least loss found, and its cut. `ends` counts the rows to the left of each cut allowed."""
    most = max(MAX_EXACT_FITS, int(CUTS_TIMES_TERMS_CUBED / rows.design.width**3))
    ends = ends[:: -(-len(ends) // most)].copy()
    if len(ends) <= 4:
        return min((fit_halves(rows, end, [coefficients] * 2)[0], int(end)) for end in ends)

    def promise(fits: list[Floats], cuts: Ints) -> Floats:
        return rows.promise(fits[0], cuts, from_left=True) + rows.promise(fits[1], cuts, from_left=False)

    promised = promise([coefficients] * 2, ends)
    distance = np.full(len(ends), np.inf)
    exact: dict[int, float] = {}
    while len(exact) < MAX_EXACT_FITS and (cut := int(promised.argmin())) not in exact:
        exact[cut], fits = fit_halves(rows, ends[cut], [coefficients] * 2)
        # Each cut trusts the exact fit nearest to it.
        nearer = np.abs(np.arange(len(ends)) - cut) < distance
        distance[nearer] = np.abs(np.flatnonzero(nearer) - cut)
        promised[nearer] = promise(fits, ends[nearer])
    return min((loss, int(ends[cut])) for cut, loss in exact.items())


@compiled
def _take(starts: Ints, columns: Ints, values: Floats, rows: Ints) -> tuple[Ints, Ints, Floats]:
    new_starts = np.zeros(len(rows) + 1, np.int64)
    for place, row in enumerate(rows):
        new_starts[place + 1] = new_starts[place] + starts[row + 1] - starts[row]
    new_columns, new_values = np.empty(new_starts[-1], np.uint32), np.empty(new_starts[-1])
    cursor = 0
    for row in rows:
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            new_columns[cursor], new_values[cursor] = columns[entry], values[entry]
            cursor += 1
    return new_starts, new_columns, new_values


@compiled
def _running_falls(
    starts: Ints,
    columns: Ints,
    values: Floats,
    width: int,
    slopes: Floats,
    curvatures: Floats,
    order: Ints,
    counts: Ints,
) -> Floats:
    """The fall in the loss that a Newton step predicts, for the first `counts` rows of `order`."""
    gradient, hessian = np.zeros(width), np.zeros((width, width))
    factor, solved = np.zeros((width, width)), np.zeros(width)
    falls, done = np.zeros(len(counts)), 0
    for cut, count in enumerate(counts):
        for row in order[done:count]:
            first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
            for entry in range(first, last):
                gradient[columns[entry]] += slopes[row] * values[entry]
                weighted, line = curvatures[row] * values[entry], hessian[columns[entry]]
                for other in range(first, entry + np.uint64(1)):
                    line[columns[other]] += weighted * values[other]
        done = count
        # Cholesky's method and the forward solve in one sweep; LAPACK's call would cost more than its work.
        for i in range(width):
            for j in range(i + 1):
                rest = hessian[i, j]
                for k in range(j):
                    rest -= factor[i, k] * factor[j, k]
                factor[i, j] = rest * factor[j, j] if j < i else 1 / np.sqrt(max(rest, 0.0) + RIDGE)
            rest = gradient[i]
            for k in range(i):
                rest -= factor[i, k] * solved[k]
            solved[i] = rest * factor[i, i]
            falls[cut] += solved[i] ** 2 / 2
    return falls
