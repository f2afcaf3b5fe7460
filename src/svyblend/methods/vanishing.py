"""Raking that meets its margins only by taking some weights to nothing."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from svyblend.errors import Problem
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.calibration import NotConverged
from svyblend.methods.cell_tables import collapse
from svyblend.methods.raking import Margin

MIN_FACTOR = 1e-4
"""Over the factor of the row's whole sample."""


def refuse_vanished(margins: Sequence[Margin], start: Floats, raked: Floats) -> None:
    vanished = raked < MIN_FACTOR * start * (raked.sum() / start.sum())
    if vanished.any():
        raise _refusal(_blamed(margins, vanished) or margins, vanished)


def refuse_vanished_in_blend(margins: Sequence[Margin], start: Floats, blend: Floats, samples: Ints) -> None:
    """A blend may give a whole sample or vendor next to nothing, and may have other reasons for a small weight."""
    factors = np.bincount(samples, blend) / np.maximum(np.bincount(samples, start), 1e-300)
    vanished = blend < MIN_FACTOR * start * factors[samples]
    if vanished.any() and (blamed := _blamed(margins, vanished)):
        raise _refusal(blamed, vanished)


def _blamed(margins: Sequence[Margin], vanished: np.ndarray) -> Sequence[Margin]:
    """The one or two margins whose cells set most of these rows apart from all others, if any do."""
    choices = [own for size in (1, 2) for own in combinations(margins, size)]
    cells = (collapse([margin.codes for margin in own], len(vanished))[0] for own in choices)
    apart = [np.isin(cell[vanished], cell[~vanished], invert=True).mean() for cell in cells]
    return choices[int(np.argmax(apart))] if max(apart, default=0) >= 0.5 else ()


def _refusal(margins: Sequence[Margin], vanished: np.ndarray) -> NotConverged:
    names = " and ".join(repr(margin.name) for margin in margins)
    return NotConverged(
        Problem(
            "weights-vanish",
            f"The targets of {names} can be met only by taking some weights to nothing.",
            "Look for rows in which these variables contradict each other, or for a target near 0. "
            "Correct them, merge levels, or drop a margin.",
            count=int(vanished.sum()),
        )
    )
