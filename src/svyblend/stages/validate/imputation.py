"""The random hot deck for gaps in weighting variables."""

from collections.abc import Sequence

import numpy as np

from svyblend.methods.arrays import Ints


def hot_deck(gaps: np.ndarray, classes: Sequence[Ints], generator: np.random.Generator) -> Ints:
    """Each row's donor: itself, or for a gap a random complete row of its class (of any, if it has none)."""
    cell = cells(classes, len(gaps))
    donors = np.flatnonzero(~gaps)
    donors = donors[np.argsort(cell[donors], kind="stable")]
    first, last = (np.searchsorted(cell[donors], cell[gaps], side=side) for side in ("left", "right"))
    alone = first == last
    first[alone], last[alone] = 0, len(donors)
    chosen = np.arange(len(gaps))
    chosen[gaps] = donors[generator.integers(first, last)]
    return chosen


def cells(classes: Sequence[Ints], rows: int) -> Ints:
    """A number for each combination of codes."""
    cell = np.zeros(rows, np.int64)
    for codes in classes:
        cell = np.unique(cell * (codes.max(initial=0) + 2) + codes + 1, return_inverse=True)[1]
    return cell
