"""Calibration to many answers' targets: with a ridge, within limits, and quickly enough for every replicate."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from svyblend.methods.answers import Answers
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.calibration import Bounds, NotConverged, calibrate
from svyblend.methods.model_matrix import ModelMatrix
from svyblend.methods.raking import Rules
from svyblend.methods.weighted import effective_size

PRECISION = 0.05
"""How nearly a solver must settle an answer, in standard errors. The kept totals are then met exactly."""
KEPT_RIDGE = 1e-4
RIDGE_PER_COLUMN = 0.2
"""The default ridge is this times the number of columns over the effective size."""
ROOM = 0.75
"""A vendor's mean weight stays within the limits raised to this power."""
MAX_TILT = 20.0
"""Balancing multiplies or divides a weight by at most this, however many rare answers its row gave."""
MIN_BALANCING_RIDGE, MAX_BALANCING_RIDGE, MIN_SIZE_KEPT = 0.02, 100, 1 / 3


@dataclass(frozen=True)
class PartLimits:
    """A cap and a floor, as multiples of the mean weight within each part of the rows, such as a sample."""

    rules: Rules
    parts: Ints

    def bounds(self, weights: Floats, factors: Floats, rows: slice = slice(None)) -> Bounds | None:
        if not (self.rules.cap or self.rules.floor):
            return None
        means = np.bincount(self.parts, weights) / np.maximum(np.bincount(self.parts, factors), 1e-300)
        usual = means[self.parts[rows]] * factors[rows]
        upper = self.rules.cap * usual if self.rules.cap else np.full(len(usual), np.inf)
        return Bounds((self.rules.floor or 0) * usual, upper)

    def vendor_cuts(self, totals: Floats, sizes: Ints) -> Floats:
        """What to multiply the vendors' totals by, so that each one's mean weight is well within the limits.

        Only the heaviest vendors are cut: a limit never moves weight onto a vendor that has not earned it.
        """
        means = np.maximum(totals, 1e-300) / sizes
        cut = np.minimum(means, np.geomspace(means.max(), means.min(), 200)[:, None])
        ratios = cut / (cut @ sizes / sizes.sum())[:, None]
        fits = (ratios.max(axis=1) <= (self.rules.cap or np.inf) ** ROOM) & (
            ratios.min(axis=1) >= (self.rules.floor or 0) ** ROOM
        )
        return cut[fits.argmax() if fits.any() else -1] / means


class Steering:
    """Tilts weights until the answers meet their targets, and leaves the totals of `answers.kept` as they are.

    The full sample is solved once. A replicate starts from that solution and reuses its Hessian.
    `ridge` is one number, or one for each group: a target with ridge r is missed by r / (1 + r) of its gap.
    """

    def __init__(
        self,
        answers: Answers,
        limits: PartLimits,
        start: Floats,
        targets: Floats,
        ridge: Floats | None = None,
    ) -> None:
        self._answers, self._limits, self._kept = answers, limits, ModelMatrix.of(answers.kept)
        size, totals = effective_size(start), answers.totals(start)
        ridges = np.full(len(totals), KEPT_RIDGE)
        ridges[answers.places] = RIDGE_PER_COLUMN * len(totals) / size if ridge is None else ridge
        wanted = answers.totals_for(targets, totals)
        self._slack, self._tolerance = ridges * answers.squares(totals, wanted), PRECISION / np.sqrt(size)
        bounds = limits.bounds(start, np.ones(len(start)))
        tilted = calibrate(
            answers.design, start, wanted, slack=self._slack, bounds=bounds, tolerance=self._tolerance / 10
        )
        self._tilts = np.divide(tilted, start, out=np.ones(len(start)), where=start > 0)
        self._misses = wanted - answers.totals(tilted)
        self._system = answers.design.newton_system(tilted, self._slack)

    def __call__(self, start: Floats, factors: Floats, targets: Floats) -> Floats:
        """`start` includes the factors, and already meets the kept totals."""
        answers, bounds = self._answers, self._limits.bounds(start, factors)
        totals = answers.totals(start)
        tilted = calibrate(
            answers.design,
            start * self._tilts,
            answers.totals_for(targets, totals) - self._misses,
            slack=self._slack,
            bounds=bounds,
            tolerance=self._tolerance,
            system=self._system,
        )
        kept = totals[: answers.kept_width]
        try:
            # Out of reach, the multipliers grow without end before the solver gives up.
            with np.errstate(over="ignore", invalid="ignore"):
                return calibrate(self._kept, tilted, kept, bounds=bounds)
        except NotConverged:
            if bounds is None or (factors == 1).all():
                raise
            # A replicate's factors can put the kept totals out of the limits' reach.
            return calibrate(self._kept, tilted, kept)


def balance(
    answers: Answers, start: Floats, first_row: int, wanted: Floats, bounds: Bounds | None
) -> tuple[Floats, float]:
    """One vendor's weights, moved towards the wanted totals, and the ridge that held them back.

    The ridge grows until the weights keep a third of their effective size, so that hundreds of biased
    questions cannot put all the weight on a few rows.
    """
    design, size = answers.design.slice(first_row, first_row + len(start)), effective_size(start)
    squares = answers.squares(design.totals(start), wanted)
    lower, upper = start / MAX_TILT, start * MAX_TILT
    if bounds:
        lower, upper = (np.clip(each, bounds.lower, bounds.upper) for each in (lower, upper))
    bounds = Bounds(lower, upper)
    # Only the total is held; the margins are among the items.
    squares[: answers.kept_width] *= 1e6
    squares[answers.places[0]] *= 1e-6
    ridge = MIN_BALANCING_RIDGE + 2 * RIDGE_PER_COLUMN * design.width / size
    tolerance = PRECISION / np.sqrt(size)
    while True:
        last = ridge > MAX_BALANCING_RIDGE
        # A number in other units is so far off that no weights come near it.
        with suppress(NotConverged):
            weights = calibrate(
                design, start, wanted, slack=ridge * squares, bounds=bounds, tolerance=tolerance
            )
            if last or effective_size(weights) >= MIN_SIZE_KEPT * size:
                return weights * (start.sum() / weights.sum()), ridge
        if last:
            return start, ridge
        ridge *= 4
