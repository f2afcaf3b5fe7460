"""Raking that meets its margins only by taking some weights to nothing."""

from itertools import combinations

import numpy as np

from svyblend.errors import Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.calibration import NotConverged
from svyblend.methods.cell_tables import collapse
from svyblend.methods.raking import Raker

MIN_FACTOR = 1e-4
"""Over the factor of the whole sample."""


def refuse_vanished(raker: Raker, start: Floats, raked: Floats) -> None:
    """The linear distance is exempt: to clip weights at zero is its way."""
    vanished = raked < MIN_FACTOR * start * (raked.sum() / start.sum())
    if raker.rules.distance == "linear" or not vanished.any():
        return
    # The margins at fault are the fewest whose cells set the most of these rows apart from the others.
    choices = [own for size in (1, 2) for own in combinations(raker.margins, size)]
    cells = (collapse([margin.codes for margin in own], len(start))[0] for own in choices)
    apart = [np.isin(cell[vanished], cell[~vanished], invert=True).sum() for cell in cells]
    blamed = choices[int(np.argmax(apart))] if any(apart) else raker.margins
    names = " and ".join(repr(margin.name) for margin in blamed)
    raise NotConverged(
        Problem(
            "weights-vanish",
            f"The targets of {names} can be met only by taking some weights to nothing.",
            "Look for rows in which these variables contradict each other, or for a target near 0. "
            "Correct them, merge levels, or drop a margin.",
            count=int(vanished.sum()),
        )
    )
