"""Calibration: the weights nearest to given ones whose totals meet targets (Deville and Särndal, 1992)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats, compiled
from svyblend.methods.model_matrix import ModelMatrix
from svyblend.methods.newton import NewtonSystem

Distance = Literal["raking", "linear", "logit"]
TOLERANCE = 1e-10
MAX_STEPS = 300
MAX_CORRECTIONS = 40
STEPS_ON_GIVEN_HESSIAN = 12
LONGEST_STEP = 4.0


class NotConverged(InputError):
    """No weights within the bounds meet the targets."""


@dataclass(frozen=True)
class Bounds:
    """Each row's least and greatest weight."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class _Response:
    """How the weights answer to each row's multiplier. Clipping here makes bounds part of the solution."""

    start: Floats
    distance: Distance
    bounds: Bounds | None
    ratios: tuple[float, float] | None

    def __call__(self, multipliers: Floats) -> tuple[Floats, Floats]:
        """The weights and their slopes."""
        if self.distance == "raking":
            weights = slopes = self.start * np.exp(np.minimum(multipliers, 200))
        elif self.distance == "linear":
            weights, slopes = self.start * (1 + multipliers), self.start
        else:
            assert self.ratios is not None
            low, high = self.ratios
            steepness = (high - low) / ((1 - low) * (high - 1))
            place = expit(steepness * multipliers + np.log((1 - low) / (high - 1)))
            weights = self.start * (low + (high - low) * place)
            slopes = self.start * (high - low) * steepness * place * (1 - place)
        if self.bounds is None and self.distance != "linear":
            return weights, slopes
        held = np.clip(weights, self.bounds.lower, self.bounds.upper) if self.bounds else weights.clip(0)
        # A trace of slope lets a level whose rows all sit at a bound come away from it.
        return held, np.where(held == weights, slopes, 1e-4 * np.minimum(slopes, self.start))


def calibrate(
    design: ModelMatrix,
    start: Floats,
    targets: Floats,
    *,
    slack: Floats | None = None,
    bounds: Bounds | None = None,
    distance: Distance = "raking",
    ratios: tuple[float, float] | None = None,
    tolerance: float = TOLERANCE,
    system: NewtonSystem | None = None,
) -> Floats:
    """Weights whose totals over the design's columns meet the targets, by Newton's method on the dual.

    A column with slack is a ridge target: it is missed by its slack times its multiplier. Slack equal to the
    column's weighted sum of squares closes about half of its gap. `ratios` bound the logit distance.
    `system` is the Hessian of a like problem, to start with.
    """
    slack = np.zeros(design.width) if slack is None else slack
    respond = _Response(start, distance, bounds, ratios)
    coefficients, multipliers = np.zeros(design.width), np.zeros(len(start))
    weights, slopes = respond(multipliers)
    newton = _Corrected(system or design.newton_system(slopes, slack))
    scale = np.sqrt(newton.system.diagonal * start.sum()) + np.abs(targets) + 1e-300
    last_error, last_move, last_gaps = np.inf, coefficients, targets
    for number in range(MAX_STEPS):
        gaps = targets - design.totals(weights) - slack * coefficients
        error = np.abs(gaps / scale).max()
        if error < tolerance:
            return weights
        # A Hessian costs as much as many steps, so it is kept for as long as it makes good ones.
        if error > 0.5 * last_error and (system is None or number > STEPS_ON_GIVEN_HESSIAN):
            newton = _Corrected(design.newton_system(slopes, slack))
        else:
            newton.learn(last_move, last_gaps - gaps)
        step, last_error, last_gaps = newton.step(gaps), error, gaps
        change = design.dot(step)
        descent, before = gaps @ step, weights @ change
        curvature = step @ (slack * step)
        if not descent > 0:
            break
        size = min(1.0, LONGEST_STEP / max(np.abs(change).max(), 1e-300))
        for _ in range(50):
            weights, slopes = respond(multipliers + size * change)
            # The dual is convex, so its slope along the step tells whether we went too far.
            if weights @ change - before + size * curvature <= 1.5 * descent or error < 1e-6:
                break
            size /= 2
        last_move = size * step
        coefficients, multipliers = coefficients + last_move, multipliers + size * change
    raise NotConverged(
        Problem(
            "calibration-not-converged",
            "No weights meet all the targets together.",
            "Merge small levels, drop a margin, or loosen the cap and floor.",
        )
    )


class _Corrected:
    """Newton's steps on an old Hessian, with the corrections of the moves made since.

    `_take_out` and `_put_back` are the two loops of limited-memory BFGS, with that Hessian between them.
    """

    def __init__(self, system: NewtonSystem) -> None:
        self.system, self._count = system, 0
        self._moves, self._changes = np.empty((2, MAX_CORRECTIONS, len(system.diagonal)))

    def learn(self, move: Floats, change: Floats) -> None:
        if self._count < MAX_CORRECTIONS and move @ change > 0:
            self._moves[self._count], self._changes[self._count] = move, change
            self._count += 1

    def step(self, gaps: Floats) -> Floats:
        moves, changes = self._moves[: self._count], self._changes[: self._count]
        rest, parts = _take_out(moves, changes, gaps)
        return _put_back(moves, changes, parts, self.system.solve(rest))


@compiled
def _take_out(moves: Floats, changes: Floats, gaps: Floats) -> tuple[Floats, Floats]:
    parts = np.empty(len(moves))
    for index in range(len(moves) - 1, -1, -1):
        parts[index] = (moves[index] * gaps).sum() / (moves[index] * changes[index]).sum()
        gaps = gaps - parts[index] * changes[index]
    return gaps, parts


@compiled
def _put_back(moves: Floats, changes: Floats, parts: Floats, step: Floats) -> Floats:
    for index in range(len(moves)):
        bend = (moves[index] * changes[index]).sum()
        step = step + (parts[index] - (changes[index] * step).sum() / bend) * moves[index]
    return step
