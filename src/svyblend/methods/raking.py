"""Calibration to population margins, within caps and floors."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from svyblend.errors import Problem
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.calibration import Bounds, Distance, NotConverged, calibrate
from svyblend.methods.cross_table import CrossTable
from svyblend.methods.model_matrix import Block, ModelMatrix, intercept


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
        self._table = CrossTable([m.codes for m in margins], [len(m.totals) + 1 for m in margins], rows)
        self._edges = self._table.edges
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
        masses, targets = self._table.masses_and_targets(start, self._shares, population)
        if self._sweeps_suffice:
            raked = self._table.fit(start, masses, targets, population / total)
            if raked is not None:
                return raked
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
            slots = self._table.slots[index].astype(np.int32)[self._table.cells]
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
        most = self._table.slot_sums(np.where(start > 0, upper, lower))
        least = self._table.slot_sums(lower) if bounds else np.zeros(len(targets))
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
