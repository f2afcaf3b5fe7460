"""Calibration to population margins, within caps and floors."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from svyblend.errors import Problem
from svyblend.methods.arrays import Floats, Ints, compiled
from svyblend.methods.calibration import Bounds, Distance, NotConverged, calibrate
from svyblend.methods.model_matrix import Block, ModelMatrix, intercept

MAX_SWEEPS = 500


@dataclass(frozen=True)
class Margin:
    """Rows coded -1 lack the variable. They keep their share of the weight; the rest meet the shares."""

    name: str
    levels: Sequence[str]
    totals: Floats
    codes: Ints
    domains: bool = False
    """Whether a cap or floor is a multiple of the mean weight in the row's own level."""


@dataclass(frozen=True)
class Rules:
    """`cap` and `floor` are multiples of the mean weight; `ratios` bound each weight over its start."""

    cap: float | None = None
    floor: float | None = None
    distance: Distance = "raking"
    ratios: tuple[float, float] | None = None

    @property
    def bounded(self) -> bool:
        return bool(self.cap or self.floor or self.ratios)


class Raker:
    """Rakes many sets of weights on the same rows. `extra` columns get targets of their own in each call."""

    def __init__(
        self, margins: Sequence[Margin], rules: Rules, rows: int, extra: Sequence[Block] = ()
    ) -> None:
        self.rules, self._rows = rules, rows
        self._aim(margins)
        # Each margin has a slot for every level, and a last one for rows that lack it.
        self._edges = np.cumsum([0, *(len(margin.totals) + 1 for margin in margins)])
        self._cells, self._slots = _distinct_cells(margins, self._edges, rows)
        self._sweeps_suffice = not extra and not rules.bounded and rules.distance == "raking"
        # Each margin's largest slot, which the total and the other slots imply.
        self._implied = self._edges[:-1] + np.array([margin.totals.argmax() for margin in margins], int)
        if not self._sweeps_suffice:
            self._design = self._design_with(extra)

    def _aim(self, margins: Sequence[Margin]) -> None:
        self.margins = margins
        self.population = float(margins[0].totals.sum()) if margins else None
        self._shares = np.concatenate([[], *(np.r_[m.totals / m.totals.sum(), 0] for m in margins)])

    def aiming_at(self, totals: Floats | None) -> "Raker":
        """The same raker with other totals, margin after margin. None keeps its own."""
        if totals is None:
            return self
        parts = np.split(totals, np.cumsum([len(margin.totals) for margin in self.margins])[:-1])
        other = copy(self)
        other._aim([replace(margin, totals=part) for margin, part in zip(self.margins, parts, strict=True)])
        return other

    def __call__(
        self,
        start: Floats,
        factors: Floats,
        extra_targets: Floats | None = None,
        extra_slack: Floats | None = None,
    ) -> Floats:
        """The raked weights. `start` includes the factors."""
        total = start.sum()
        population = self.population or total
        masses, targets = _slot_targets(
            self._cells, self._slots, self._edges, self._shares, start, population
        )
        if self._sweeps_suffice:
            multipliers, converged = _sweep(self._slots, self._edges, masses, targets)
            if converged:
                return _spread(self._cells, start, multipliers * (population / total))
        # Ratios bound each weight against its start as given, so that one is not scaled.
        start = start if self.rules.ratios else start * (population / total)
        try:
            return self._solve(start, factors, population, targets, extra_targets, extra_slack, relaxed=False)
        except NotConverged as error:
            if self.rules.bounded and (factors != 1).any():
                return self._solve(
                    start, factors, population, targets, extra_targets, extra_slack, relaxed=True
                )
            if error.problems[0].code == "level-out-of-reach":
                raise
            raise NotConverged(self._conflict(start, factors)) from None

    @cached_property
    def _design(self) -> ModelMatrix:
        return self._design_with(())

    def _design_with(self, extra: Sequence[Block]) -> ModelMatrix:
        blocks = [intercept(self._rows)]
        for index, margin in enumerate(self.margins):
            slots = self._slots[index].astype(np.int32)[self._cells]
            codes = np.where(slots == self._implied[index], -1, slots - self._edges[index])
            blocks.append(Block(codes, len(margin.totals) + 1))
        return ModelMatrix.of([*blocks, *extra])

    def _solve(
        self,
        start: Floats,
        factors: Floats,
        population: float,
        slot_targets: Floats,
        extra_targets: Floats | None,
        extra_slack: Floats | None,
        relaxed: bool,
    ) -> Floats:
        bounds = self._bounds(start, factors, population, relaxed) if self.rules.bounded else None
        if problems := list(self._out_of_reach(start, bounds, slot_targets)):
            raise NotConverged(*problems)
        targets = np.concatenate([[population], slot_targets, [] if extra_targets is None else extra_targets])
        targets[1 + self._implied] = 0
        slack = np.zeros(len(targets))
        if extra_slack is not None:
            slack[1 + len(slot_targets) :] = extra_slack
        distance = "raking" if relaxed and self.rules.distance == "logit" else self.rules.distance
        return calibrate(
            self._design,
            start,
            targets,
            slack=slack,
            bounds=bounds,
            distance=distance,
            ratios=self.rules.ratios,
        )

    def _bounds(self, start: Floats, factors: Floats, population: float, relaxed: bool) -> Bounds:
        """Relaxed bounds also admit the full sample's weights, so any replicate without zeros has a solution."""
        rules, mean = self.rules, population / factors.sum()
        for margin in self.margins:
            if margin.domains and (margin.codes >= 0).all():
                rows = np.bincount(margin.codes, factors, len(margin.totals))
                mean = (margin.totals / np.maximum(rows, 1e-300))[margin.codes]
        low, high = rules.ratios or (0, None)
        lower = np.maximum((rules.floor or 0) * mean * factors, low * start)
        upper = np.minimum(
            rules.cap * mean * factors if rules.cap else np.inf, high * start if high else np.inf
        ) + np.zeros(len(start))
        if relaxed:
            widening = np.divide(1, factors, out=np.ones(len(start)), where=factors > 0)
            lower, upper = lower * np.minimum(widening, 1), upper * np.maximum(widening, 1)
        if (lower > upper).any():
            raise NotConverged(
                Problem(
                    "level-out-of-reach",
                    "The bounds leave some rows no weight between the floor and the cap.",
                    "Widen the bounds, or drop them.",
                    count=int((lower > upper).sum()),
                )
            )
        return Bounds(lower, upper)

    def _out_of_reach(self, start: Floats, bounds: Bounds | None, targets: Floats) -> Iterator[Problem]:
        lower, upper = (bounds.lower, bounds.upper) if bounds else (np.zeros(len(start)), np.inf)
        most = self._slot_sums(np.where(start > 0, upper, lower))
        least = self._slot_sums(lower) if bounds else np.zeros(len(targets))
        for slot in np.flatnonzero((most < targets * (1 - 1e-12)) | (least > targets * (1 + 1e-12))):
            index = int(np.searchsorted(self._edges, slot, side="right")) - 1
            margin = self.margins[index]
            level = [*margin.levels, "(missing)"][slot - self._edges[index]]
            if most[slot] == 0:
                limit, hint = "no row in it has any weight", "Merge the level with another."
            elif most[slot] < targets[slot]:
                limit = f"the most it can reach is {most[slot]:,.2f}"
                hint = "Raise the cap or the upper bound, or merge the level with another."
            else:
                limit = f"the least it can reach is {least[slot]:,.2f}"
                hint = "Lower the floor or the lower bound, or merge the level with another."
            message = f"The level {level!r} has a target of {targets[slot]:,.2f}, but {limit}."
            yield Problem("level-out-of-reach", message, hint, column=margin.name)

    def _slot_sums(self, values: Floats) -> np.ndarray:
        by_cell = np.bincount(self._cells, values, self._slots.shape[1])
        return np.bincount(self._slots.ravel(), np.tile(by_cell, len(self.margins)), self._edges[-1])

    def _conflict(self, start: Floats, factors: Floats) -> Problem:
        """Names two margins that clash, or all of them if no two do."""
        clashing: Sequence[Margin] = self.margins
        for pair in combinations(self.margins, 2) if 2 < len(self.margins) <= 12 else ():
            try:
                Raker(pair, self.rules, self._rows)(start, factors)
            except NotConverged:
                clashing = pair
                break
        names = " and ".join(repr(margin.name) for margin in clashing) or "of the total"
        within = " within the cap, floor and bounds" if self.rules.bounded else ""
        return Problem(
            "margins-conflict",
            f"The sample cannot meet the margins {names} together{within}.",
            "Look for levels that hold the same respondents but have different targets; merge levels or drop "
            "a margin" + (", or loosen the limits." if self.rules.bounded else "."),
        )


def _distinct_cells(margins: Sequence[Margin], edges: Ints, rows: int) -> tuple[Ints, Ints]:
    """Each row's cell of the full cross-table, and each occupied cell's slot in each margin."""
    cells, count = np.zeros(rows, np.int64), 1
    for margin in margins:
        size = len(margin.totals) + 1
        if count * size > 4 * rows + 1000:
            cells = np.unique(cells, return_inverse=True)[1]
            count = int(cells.max()) + 1
        _refine(cells, margin.codes.astype(np.int32), size)
        count *= size
    if count > 4 * rows + 1000:
        cells, count = np.unique(cells, return_inverse=True)[1], rows
    cells, examples = _renumber(cells, count)
    slots = np.empty((len(margins), len(examples)), np.uint32)
    for index, margin in enumerate(margins):
        slots[index] = edges[index] + margin.codes[examples].astype(np.int64) % (len(margin.totals) + 1)
    return cells, slots


@compiled
def _refine(cells: Ints, codes: Ints, size: int) -> None:
    for row in range(len(cells)):
        cells[row] = cells[row] * size + codes[row] + 1


@compiled
def _renumber(cells: Ints, count: int) -> tuple[Ints, Ints]:
    numbers, examples, seen = np.full(count, -1), np.empty(min(count, len(cells)), np.int64), 0
    renumbered = np.empty(len(cells), np.uint32)
    for row in range(len(cells)):
        if numbers[cells[row]] < 0:
            numbers[cells[row]], examples[seen] = seen, row
            seen += 1
        renumbered[row] = numbers[cells[row]]
    return renumbered, examples[:seen]


@compiled
def _slot_targets(
    cells: Ints, slots: Ints, edges: Ints, shares: Floats, start: Floats, population: float
) -> tuple[Floats, Floats]:
    """The cells' weights, scaled to the population, and the slots' targets."""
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
def _sweep(slots: Ints, edges: Ints, masses: Floats, targets: Floats) -> tuple[Floats, bool]:
    """Iterative proportional fitting: each cell's multiplier, and whether the margins are met."""
    if not len(slots):
        return np.ones(len(masses)), True
    fitted, ratios, before = masses.copy(), np.ones(len(targets)), len(slots) - 1
    # Four running sums a slot, so that a cell need not wait for the one before.
    sums = np.zeros((len(targets), 4))
    for _ in range(MAX_SWEEPS):
        worst = 0.0
        for margin in range(len(slots)):
            # One pass applies the last margin's ratios and adds up this one's totals.
            for cell in range(len(fitted)):
                mass = fitted[cell] = fitted[cell] * ratios[slots[before, cell]]
                sums[slots[margin, cell], cell & 3] += mass
            for slot in range(edges[margin], edges[margin + 1]):
                total = sums[slot, 0] + sums[slot, 1] + sums[slot, 2] + sums[slot, 3]
                sums[slot, 0] = sums[slot, 1] = sums[slot, 2] = sums[slot, 3] = 0
                if total > 0:
                    ratios[slot] = targets[slot] / total
                    worst = max(worst, abs(ratios[slot] - 1))
                elif targets[slot] > 0:
                    return fitted, False
            before = margin
        if worst < 1e-9:
            for cell in range(len(fitted)):
                fitted[cell] *= ratios[slots[before, cell]] / max(masses[cell], 1e-300)
            return fitted, True
    return fitted, False


@compiled
def _spread(cells: Ints, start: Floats, multipliers: Floats) -> Floats:
    raked = np.empty(len(start))
    for row in range(len(start)):
        raked[row] = start[row] * multipliers[cells[row]]
    return raked
