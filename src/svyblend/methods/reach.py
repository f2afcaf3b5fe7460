"""The part of the population that a vendor's sample was drawn from."""

from collections.abc import Sequence

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints

MIN_MISSED = 0.2
"""A sample that misses less of the population than this is still weighted to all of it."""
SCARCITY = 10
"""A group is missed if the vendor has under a tenth of its due there, and that due is over five rows."""
MIN_REFERENCE_ROWS = 10
STRAY_SHARE = 0.005


def reach(columns: Sequence[Floats], is_numeric: Sequence[bool], reference: Floats, rows: Ints) -> Flags:
    """Whether each row is of a kind that the vendor with these `rows` sampled. The reference's rows come first.

    Each step drops the levels, or the tails, of the one variable that shows the most to be missed.
    """
    reached = np.ones(len(columns[0]), bool)
    while True:
        weights, own = reference * reached[: len(reference)], rows[reached[rows]]
        missed = [
            (_beyond_range if numeric else _scarce_levels)(column, weights, own)
            for column, numeric in zip(columns, is_numeric, strict=True)
        ]
        missed = [m for m in missed if np.count_nonzero(weights[~m[: len(weights)]]) >= MIN_REFERENCE_ROWS]
        shares = [weights @ each[: len(weights)] / weights.sum() for each in missed]
        if max(shares, default=0) < max(MIN_MISSED, SCARCITY / max(len(own), 1)):
            return reached
        reached &= ~missed[int(np.argmax(shares))]


def vendor_mix(reaches: Flags, vendors: Sequence[Ints], reference_rows: int) -> Floats:
    """For each opt-in row, its vendor's part of the opt-in rows that are expected among people of its kind."""
    densities = np.array([len(rows) for rows in vendors]) / reaches[:, :reference_rows].mean(axis=1)
    everyone, mix = densities @ reaches[:, reference_rows:], np.empty(reaches.shape[1] - reference_rows)
    for density, reached, rows in zip(densities, reaches[:, reference_rows:], vendors, strict=True):
        mix[rows] = density / (everyone[rows] + density * ~reached[rows])
    return mix


def _scarce_levels(column: Floats, weights: Floats, own: Ints) -> Flags:
    codes = np.nan_to_num(column + 1).astype(np.int64)
    shares = np.bincount(codes[: len(weights)], weights, codes.max() + 1)[1:]
    counts = np.bincount(codes[own], minlength=codes.max() + 1)[1:]
    dues = shares / (shares.sum() or 1) * counts.sum()
    scarce = dues > SCARCITY * np.maximum(counts, 0.5)
    return np.r_[False, scarce][codes]


def _beyond_range(column: Floats, weights: Floats, own: Ints) -> Flags:
    values = column[own][~np.isnan(column[own])]
    if not len(values):
        return np.zeros(len(column), bool)
    low, high = np.quantile(values, [STRAY_SHARE, 1 - STRAY_SHARE], method="nearest")
    return (column < low) | (column > high)
