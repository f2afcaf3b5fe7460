"""Calibration of many small groups at once, where some targets cannot be met.

Within a group the weights are tilted exponentially, as in raking. Each multiplier is bounded, so a target
within reach is met exactly, one out of reach is approached, and the weights move smoothly between the two.
"""

import numpy as np

from svyblend.methods.arrays import Floats, Ints, compiled

MAX_STEPS = 200
TOLERANCE = 1e-11


def tilt_groups(columns: Floats, groups: Ints, start: Floats, totals: Floats, bound: float) -> Floats:
    """Weights that keep each group's sum and bring its totals of the columns to its line of `totals`."""
    weights, used = start.copy(), np.flatnonzero(start > 0)
    by_group = used[np.argsort(groups[used], kind="stable")]
    ends = np.cumsum(np.bincount(groups[used], minlength=len(totals)))
    for rows, wanted in zip(np.split(by_group, ends[:-1]), totals, strict=True):
        if len(rows) > 1:
            total = start[rows].sum()
            gaps = np.ascontiguousarray(columns[rows] - wanted / total)
            weights[rows] = total * _tilt(gaps, start[rows] / total, bound)
    return weights


@compiled
def _tilt(gaps: Floats, shares: Floats, bound: float) -> Floats:
    """Minimises the log of the tilted shares' sum, whose gradient is the mean gap, by projected Newton."""
    rows, width = gaps.shape
    multipliers, gradient, step = np.zeros(width), np.empty(width), np.empty(width)
    shares, trial, change = shares.copy(), np.empty(rows), np.empty(width)
    for _ in range(MAX_STEPS):
        worst, free = 0.0, []
        for column in range(width):
            gradient[column] = 0
            for row in range(rows):
                gradient[column] += shares[row] * gaps[row, column]
            if abs(multipliers[column]) < bound or multipliers[column] * gradient[column] > 0:
                free.append(column)
                worst = max(worst, abs(gradient[column]))
        if worst < TOLERANCE:
            break
        # A group may have fewer rows than columns; damping that fades with the gap keeps steps finite.
        _newton_step(gaps, shares, gradient, np.array(free), 0.1 * worst, step)
        for halvings in range(60):
            for column in range(width):
                reached = max(-bound, min(multipliers[column] + step[column] / 2**halvings, bound))
                change[column] = reached - multipliers[column]
            growth = 0.0
            for row in range(rows):
                exponent = 0.0
                for column in range(width):
                    exponent += gaps[row, column] * change[column]
                trial[row] = shares[row] * np.exp(exponent)
                growth += shares[row] * np.expm1(exponent)
            if growth < 0:
                break
        if not growth < 0:
            break
        for column in range(width):
            reached = multipliers[column] + change[column]
            multipliers[column] = reached if abs(reached) < bound - 1e-9 else np.sign(reached) * bound
        total = trial.sum()
        for row in range(rows):
            shares[row] = trial[row] / total
    return shares


@compiled
def _newton_step(
    gaps: Floats, shares: Floats, gradient: Floats, free: Ints, damping: float, step: Floats
) -> None:
    """Fills `step`, by Gaussian elimination on the covariance of the free columns."""
    count = len(free)
    system = np.zeros((count, count + 1))
    for i in range(count):
        system[i, i], system[i, count] = damping, -gradient[free[i]]
        for row in range(len(shares)):
            weighted = shares[row] * (gaps[row, free[i]] - gradient[free[i]])
            for j in range(i, count):
                system[i, j] += weighted * (gaps[row, free[j]] - gradient[free[j]])
    for i in range(count):
        for below in range(i + 1, count):
            ratio = system[i, below] / system[i, i]
            for j in range(below, count + 1):
                system[below, j] -= ratio * system[i, j]
    step[:] = 0
    for i in range(count - 1, -1, -1):
        rest = system[i, count]
        for j in range(i + 1, count):
            rest -= system[i, j] * step[free[j]]
        step[free[i]] = rest / system[i, i]
