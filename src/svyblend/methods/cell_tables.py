"""Collapsing rows into cells, telling a table of counts from microdata, and thinning many cells to fewer rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Floats, Ints, compiled

MAX_SPARSITY = 16
"""Up to this many possible cells a row, a list of them all is quicker than a hash table."""
TELLING_REPEATS = 5
"""Microdata that should have this many pairs of like rows have none less than once in a hundred."""
MAX_ROWS_OF_A_SMALL_TABLE = 60


def collapse(columns: Sequence[np.ndarray], rows: int) -> tuple[Ints, Ints]:
    """Each row's cell, and one row of each cell. Cells are numbered in the order of the columns' values."""
    cells, count = np.zeros(rows, np.int64), 1
    for column in columns:
        codes = pd.factorize(column, sort=True)[0] if column.dtype.kind == "f" else column
        size = int(codes.max(initial=-1)) + 2
        if count * size >= 2**62:
            cells, count = _hashed(cells)
        _refine(cells, codes.astype(np.int32), size)
        count *= size
    if count > MAX_SPARSITY * rows:
        cells, count = _hashed(cells)
    return cells, _renumber(cells, count)


def _hashed(cells: Ints) -> tuple[Ints, int]:
    cells, distinct = pd.factorize(cells, sort=True)
    return cells.astype(np.int64, copy=False), len(distinct)


@compiled
def _refine(cells: Ints, codes: Ints, size: int) -> None:
    for row in range(len(cells)):
        cells[row] = cells[row] * size + codes[row] + 1


@compiled
def _renumber(cells: Ints, count: int) -> Ints:
    """Closes the gaps between the cells' numbers, in place. Gives each cell's last row."""
    places, examples, seen = np.full(count, -1, np.int32), np.empty(min(count, len(cells)), np.int64), 0
    for row in range(len(cells)):
        places[cells[row]] = row
    for cell in range(count):
        if places[cell] >= 0:
            examples[seen], places[cell] = places[cell], seen
            seen += 1
    for row in range(len(cells)):
        cells[row] = places[cells[row]]
    return examples[:seen]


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
