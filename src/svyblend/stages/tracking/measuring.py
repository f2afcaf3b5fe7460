"""One wave's gaps between each vendor and the probability sample, in the full sample and in each replicate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svyblend.core.ledger import Weights
from svyblend.core.stage import Tables
from svyblend.core.variables import variables
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.model_matrix import Block, ModelMatrix, intercept
from svyblend.methods.reach import reach
from svyblend.methods.tracking.vendor_weights import VendorWeights
from svyblend.stages.rake import margins_of
from svyblend.stages.tracking.cells import TrackedCells

MIN_ANSWERS = 5
"""A cell with fewer in either sample has no gap, so that the history holds no individual's answer."""
PRIOR_ANSWERS = 20
"""A group's variance is drawn towards everyone's, as if by this many answers."""
POOLING_REPLICATES = 60
"""With this many replicates, an answer's design effect is half its own and half the answers' average."""


@dataclass(frozen=True)
class Side:
    """One sample's means. Arrays are answers × groups."""

    means: Floats
    answered: Floats
    """The weight of those who answered."""
    counts: Floats
    inverse_sizes: Floats
    """One over Kish's effective size."""
    errors: Floats
    """By replicate: the departures from `means`, times the root of each replicate's scale."""

    def variances(self, element_variances: Floats) -> Floats:
        """Kish's variances, times the design effects that the replicates show for each answer and each group."""
        kish = element_variances * self.inverse_sizes
        usable = (self.counts >= MIN_ANSWERS) & (self.errors != 0).any(axis=2)
        effects = np.divide((self.errors**2).sum(axis=2), kish, out=np.zeros(kish.shape), where=usable)
        by_group = (effects.sum(axis=0) + 1) / (usable.sum(axis=0) + 1)
        own = self.errors.shape[2] / (self.errors.shape[2] + POOLING_REPLICATES) * usable[:, :1]
        return kish * by_group * (1 + own * (effects[:, :1] / by_group[0] - 1))


@dataclass(frozen=True)
class VendorGaps:
    """Arrays are answers × groups."""

    name: str | None
    rows: Ints
    """Its places among all the respondents."""
    weights: Floats
    reached: Flags
    """Whether each row of the first sample is of a kind that the vendor sampled."""
    reach: Floats
    gaps: Floats
    """NaN where too few answered."""
    probability_variances: Floats
    """Infinite without a probability sample."""
    opt_in_variances: Floats
    errors: Floats


class Wave:
    """The yardstick is the first sample: the probability sample, or without one all the vendors together."""

    def __init__(
        self,
        tables: Tables,
        cells: TrackedCells,
        full: Weights,
        replicate: Callable[[int], Weights],
        scales: Floats,
    ) -> None:
        self._cells, self._answers, self._roots = cells, cells.answers, np.sqrt(scales)
        self.blended, self._first = full.samples.blended, next(iter(full.samples))
        self._blocks = [Block(each.codes, len(each.levels)) for each in margins_of(tables) or cells.groupings]
        self._margins = self._design(self._first.places)
        own = full.own(self._first.role)
        opt_in = full.samples.opt_in
        vendors = {name: rows + opt_in.rows.start for name, rows in opt_in.vendors().items()}
        reached = {name: self._reached(tables, own, rows) for name, rows in vendors.items()}
        raking = {
            name: VendorWeights(self._design(rows), self._totals(own * reached[name], rows))
            for name, rows in vendors.items()
        }

        def sides(first: Floats, factors: Floats | None) -> list[tuple[Floats, int]]:
            """Each side's weights and first row: the yardstick, and for each vendor its part of that and itself."""
            found = [(first, 0)]
            for name, rows in vendors.items():
                within, alone = first * reached[name], np.zeros(rows[-1] + 1 - rows[0])
                alone[rows - rows[0]] = (
                    raking[name].full
                    if factors is None
                    else raking[name].replicate(factors[rows], self._totals(within, rows))
                )
                found += [(alone, rows[0])] if reached[name].all() else [(alone, rows[0]), (within, 0)]
            return found

        weighted = sides(own, None)
        replicates = np.empty((len(weighted), *cells.shape, len(scales)))
        for number in range(len(scales)):
            weights = replicate(number)
            for place, side in enumerate(sides(weights.own(self._first.role), weights.factors)):
                replicates[place, ..., number] = self._answers.means(*side)[0]
        measured = (self._side(*side, means) for side, means in zip(weighted, replicates, strict=True))
        self.yardstick = next(measured)
        self.vendors = []
        for name, rows in vendors.items():
            theirs, within = next(measured), self.yardstick if reached[name].all() else next(measured)
            self.vendors.append(self._gaps(name, rows, raking[name].full, reached[name], within, theirs))
        if not self.blended:
            self.yardstick.errors[:] = 0

    @property
    def units(self) -> Floats:
        """Each answer's standard deviation."""
        shares = (
            self.yardstick.means[:, 0]
            + np.nan_to_num(np.mean([each.gaps[:, 0] for each in self.vendors], axis=0)) / 2
        )
        return np.where(self._answers.is_mean, self._answers.scales, np.sqrt(_binomial(shares)))

    def _reached(self, tables: Tables, own: Floats, rows: Ints) -> Flags:
        covariates = variables(tables, "covariate")
        columns = [each.numbers() for each in covariates] + [
            np.where(b.codes < 0, np.nan, b.codes) for b in self._blocks
        ]
        is_numeric = [each.kind == "numeric" for each in covariates] + [False] * len(self._blocks)
        return reach(columns, is_numeric, own, rows)[: len(own)] if columns else np.ones(len(own), bool)

    def _design(self, rows: Ints) -> ModelMatrix:
        return ModelMatrix.of(
            [intercept(len(rows)), *(Block(block.codes[rows], block.width) for block in self._blocks)]
        )

    def _totals(self, weights: Floats, rows: Ints) -> Floats:
        """The yardstick's totals. A vendor's rows that lack a margin keep their share of the weight."""
        totals, first = self._margins.totals(weights), 1
        for block in self._blocks:
            own, first = totals[first : first + block.width], first + block.width
            own *= totals[0] * np.mean(block.codes[rows] >= 0) / (own.sum() or 1)
        return totals

    def _side(self, weights: Floats, first_row: int, replicates: Floats) -> Side:
        means, answered = self._answers.means(weights, first_row)
        counts, squares = (self._answers.means(each, first_row)[1] for each in (np.sign(weights), weights**2))
        inverse_sizes = np.divide(
            squares, answered**2, out=np.ones(means.shape), where=squares * answered > 0
        )
        replicates -= means[..., None]
        replicates *= self._roots
        return Side(means, answered, counts.round(), inverse_sizes, replicates)

    def _gaps(
        self, name: str | None, rows: Ints, weights: Floats, reached: Flags, own: Side, theirs: Side
    ) -> VendorGaps:
        enough = np.minimum(own.counts, theirs.counts) >= MIN_ANSWERS
        # Both sides take the variance at their mean share, so that neither seems precise for being low by chance.
        spreads = _binomial((own.means + theirs.means) / 2)
        spreads += (spreads[:, :1] - spreads) * PRIOR_ANSWERS / (PRIOR_ANSWERS + own.counts)
        own_spreads, their_spreads = (
            np.where(self._answers.is_mean[:, None], self._number_variances(places), spreads)
            for places in (self._first.places, rows)
        )
        # Without a probability sample, nothing says what a vendor that reaches only some people stands for.
        usable = self.blended or reached.all()
        return VendorGaps(
            name,
            rows,
            weights,
            reached,
            enough * usable * own.answered / self.yardstick.answered.clip(1e-300),
            np.where(enough, theirs.means - own.means, np.nan),
            own.variances(own_spreads) if self.blended else np.full(enough.shape, np.inf),
            theirs.variances(their_spreads),
            enough[..., None] * (theirs.errors - own.errors if self.blended else theirs.errors),
        )

    def _number_variances(self, rows: Ints) -> Floats:
        variances = np.ones(len(self._cells.items))
        for place, item in enumerate(self._cells.items):
            if item.numbers is not None:
                values = item.numbers[rows][item.codes[rows] >= 0]
                variances[place] = max(values.var() if len(values) else 0, 0.01 * item.scale**2)
        return variances[self._answers.owners, None]


def _binomial(shares: Floats) -> Floats:
    return np.maximum(shares * (1 - shares), 1e-3)
