"""Collapsing rows into cells, telling a table of counts from microdata, and thinning many cells to fewer rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Floats, Ints

TELLING_REPEATS = 5
"""Microdata that should have this many pairs of like rows have none less than once in a hundred."""
MAX_ROWS_OF_A_SMALL_TABLE = 60


def collapse(columns: Sequence[np.ndarray], rows: int) -> tuple[Ints, Ints]:
    """Each row's cell, and one row of each cell. Cells are numbered in the order of the columns' values."""
    cells, count = np.zeros(rows, np.int64), 1
    for column in columns:
        codes = pd.factorize(column, sort=True)[0] + 1 if column.dtype.kind == "f" else column + 1
        size = int(codes.max(initial=0)) + 1
        if count * size >= 2**62:
            cells, distinct = pd.factorize(cells, sort=True)
            count = len(distinct)
        cells, count = cells * size + codes, count * size
    cells, distinct = pd.factorize(cells, sort=True)
    examples = np.empty(len(distinct), np.int64)
    examples[cells] = np.arange(rows)
    return cells, examples


def is_table_of_cells(columns: Sequence[Ints]) -> bool:
    """Whether no two rows are alike, although in microdata many would be.

    Independent rows give n(n − 1)/2 × Π Σp² like pairs, where p are each column's shares. A column that tells
    all rows apart, such as an id, is passed over, and so is one that the earlier columns imply.
    """
    rows = len(columns[0])
    cells, count, pairs = np.zeros(rows, np.int64), 1, rows * (rows - 1) / 2
    for codes in columns:
        counts = np.bincount(codes + 1)
        if counts.max() == 1 and rows > MAX_ROWS_OF_A_SMALL_TABLE:
            continue
        cells, examples = collapse([cells, codes], rows)
        if len(examples) > count:
            count, pairs = len(examples), pairs * float(counts @ counts) / rows**2
        if count == rows:
            return pairs >= TELLING_REPEATS or rows <= MAX_ROWS_OF_A_SMALL_TABLE
    return False


def systematic_cells(totals: Floats, count: int) -> tuple[Ints, Floats]:
    """A systematic sample of the cells in proportion to their totals, and where each draw's interval ends.

    An end is a place along the cells: 2.5 is halfway through the third.
    """
    edges = np.r_[0, np.cumsum(totals)] * (count / totals.sum())
    drawn = np.searchsorted(edges, np.arange(count) + 0.5) - 1
    return drawn, np.interp(np.arange(1, count + 1), edges, np.arange(len(edges)))


def interval_totals(totals: Floats, ends: Floats) -> Floats:
    """The part of the cells' totals that lies in each interval."""
    whole = np.minimum(ends.astype(np.int64), len(totals) - 1)
    return np.diff(np.cumsum(totals)[whole] - (whole + 1 - ends) * totals[whole], prepend=0)
