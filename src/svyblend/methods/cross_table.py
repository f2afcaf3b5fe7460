"""Iterative proportional fitting on the occupied cells of the margins' cross-table (Deming and Stephan, 1940).

Each margin has a slot for every level, and a last one for rows that lack it. Neighbouring margins are fitted on their
own small cross-table, a face, so that the cells are passed over once a face and not once a margin.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from svyblend.methods.arrays import Floats, Ints, compiled
from svyblend.methods.cell_tables import collapse

MAX_SWEEPS = 500
MIN_CELLS_AN_ENTRY = 12
"""A face of several margins is at least this many times smaller than the whole table."""


class CrossTable:
    """`codes` are each margin's levels by row, with -1 for none. `sizes` are their numbers of slots."""

    def __init__(self, codes: Sequence[Ints], sizes: Sequence[int], rows: int) -> None:
        self.edges = np.cumsum([0, *sizes])
        self.cells, examples = _occupied(codes, rows)
        self.slots = np.empty((len(sizes), len(examples)), np.uint32)
        """Each cell's slot in each margin."""
        for margin, (own, size) in enumerate(zip(codes, sizes, strict=True)):
            self.slots[margin] = self.edges[margin] + own[examples].astype(np.int64) % size
        self._faces = _faces(self.slots, self.edges)

    def masses_and_targets(self, start: Floats, shares: Floats, population: float) -> tuple[Floats, Floats]:
        """The cells' weights, scaled to the population, and the slots' targets."""
        return _slot_targets(self.cells, self.slots, self.edges, shares, start, population)

    def fit(self, start: Floats, masses: Floats, targets: Floats, scale: float) -> Floats | None:
        """The rows' raked weights, or None if the sweeps do not converge. `scale` took `start` to `masses`."""
        multipliers, converged = _sweep(*self._faces, self.edges, masses, targets)
        return _spread(self.cells, start, multipliers * scale) if converged else None

    def slot_sums(self, values: Floats) -> np.ndarray:
        by_cell = np.bincount(self.cells, values, self.slots.shape[1])
        return np.bincount(self.slots.ravel(), np.tile(by_cell, len(self.slots)), self.edges[-1])


def _occupied(codes: Sequence[Ints], rows: int) -> tuple[Ints, Ints]:
    """As `collapse`, but in the rows' order, so that the order of the levels cannot change how sums round."""
    cells, examples = collapse(codes, rows)
    order, numbers = np.argsort(examples), np.empty(len(examples), np.uint32)
    numbers[order] = np.arange(len(order))
    return numbers.take(cells), examples[order]


def _faces(slots: Ints, edges: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Each cell's entry in each face, each entry's slot in each margin, and the faces' first margins and sizes."""
    sizes, count, firsts = np.diff(edges).tolist(), slots.shape[1], [0]
    for last in range(1, len(sizes) + 1):
        if last == len(sizes) or prod(sizes[firsts[-1] : last + 1]) * MIN_CELLS_AN_ENTRY > count:
            firsts.append(last)
    entries, lengths = np.empty((len(firsts) - 1, count), np.uint32), np.empty(len(firsts) - 1, np.int64)
    entry_slots = np.zeros((len(sizes), max([count // MIN_CELLS_AN_ENTRY, *sizes])), np.uint32)
    for face in range(len(entries)):
        own = slice(firsts[face], firsts[face + 1])
        entries[face], examples = _occupied(list(slots[own] - edges[own, None]), count)
        lengths[face] = len(examples)
        entry_slots[own, : len(examples)] = slots[own][:, examples]
    return entries, entry_slots, np.array(firsts), lengths


@compiled
def _slot_targets(
    cells: Ints, slots: Ints, edges: Ints, shares: Floats, start: Floats, population: float
) -> tuple[Floats, Floats]:
    masses = np.zeros(slots.shape[1])
    for row in range(len(cells)):
        masses[cells[row]] += start[row]
    masses *= population / masses.sum()
    targets = np.empty(len(shares))
    for margin in range(len(slots)):
        last, lacking, having = edges[margin + 1] - 1, 0.0, population
        if slots[margin].max() == last:
            lacking, having = masses[slots[margin] == last].sum(), masses[slots[margin] != last].sum()
        for slot in range(edges[margin], last):
            targets[slot] = shares[slot] * having
        targets[last] = lacking
    return masses, targets


@compiled
def _sweep(
    entries: Ints, slots: Ints, firsts: Ints, lengths: Ints, edges: Ints, masses: Floats, targets: Floats
) -> tuple[Floats, bool]:
    """Each cell's multiplier, and whether the margins are met."""
    if not len(entries):
        return np.ones(len(masses)), True
    fitted, ratios, before = masses.copy(), np.ones(slots.shape[1]), len(entries) - 1
    # Four running sums an entry, so that a cell need not wait for the one before.
    sums, totals, by_slot = np.zeros((len(ratios), 4)), np.empty(len(ratios)), np.empty(len(targets))
    for _ in range(MAX_SWEEPS):
        worst = 0.0
        for face in range(len(entries)):
            # One pass applies the last face's ratios and adds up this one's totals.
            for cell in range(len(fitted)):
                mass = fitted[cell] = fitted[cell] * ratios[entries[before, cell]]
                sums[entries[face, cell], cell & 3] += mass
            for entry in range(lengths[face]):
                totals[entry] = sums[entry, 0] + sums[entry, 1] + sums[entry, 2] + sums[entry, 3]
                sums[entry, 0] = sums[entry, 1] = sums[entry, 2] = sums[entry, 3] = 0
                ratios[entry] = 1
            for margin in range(firsts[face], firsts[face + 1]):
                for slot in range(edges[margin], edges[margin + 1]):
                    by_slot[slot] = 0
                for entry in range(lengths[face]):
                    by_slot[slots[margin, entry]] += totals[entry] * ratios[entry]
                for slot in range(edges[margin], edges[margin + 1]):
                    if by_slot[slot] > 0:
                        by_slot[slot] = targets[slot] / by_slot[slot]
                        worst = max(worst, abs(by_slot[slot] - 1))
                    elif targets[slot] > 0:
                        return fitted, False
                for entry in range(lengths[face]):
                    ratios[entry] *= by_slot[slots[margin, entry]]
            before = face
        if worst < 1e-9:
            for cell in range(len(fitted)):
                fitted[cell] *= ratios[entries[before, cell]] / max(masses[cell], 1e-300)
            return fitted, True
    return fitted, False


@compiled
def _spread(cells: Ints, start: Floats, multipliers: Floats) -> Floats:
    raked = np.empty(len(start))
    for row in range(len(start)):
        raked[row] = start[row] * multipliers[cells[row]]
    return raked
