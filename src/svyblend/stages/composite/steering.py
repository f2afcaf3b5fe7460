"""The adaptive composite's weighing: targets from the samples' gaps, then one calibration to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables
from svyblend.methods.arrays import Floats
from svyblend.methods.model_matrix import Block, ModelMatrix
from svyblend.methods.raking import Raker, Rules
from svyblend.methods.shrinkage import BiasDraws, bias_allowance, combine_vendors, opt_in_shares, unseen_share
from svyblend.methods.weighted import effective_size, per_copy
from svyblend.stages.composite.base import blend_notes, mix
from svyblend.stages.composite.cells import Cells
from svyblend.stages.outcome_models import Modelled
from svyblend.stages.rake import margins_of

OVERALL_SLACK, GROUP_SLACK = 0.5, 2.0
"""A target's slack, as a multiple of the number of such targets over the effective size."""
EMPTY = 1e9
"""The variance of a mean of nobody."""


@dataclass(frozen=True)
class _View:
    """The cells as one sample, or one vendor, sees them."""

    means: Floats
    """Less the cells' centres."""
    answered: Floats
    inverse_sizes: Floats
    residual_means: Floats


@dataclass(frozen=True)
class _Evidence:
    """What one vendor's gaps say, as if it alone were blended with the probability sample."""

    gaps: Floats
    scores: Floats
    shares: Floats
    squared_biases: Floats
    """The mean square of the bias that each share lets in."""
    unseen_share: float
    leans: Floats
    """How much of a column's overall gap falls on each group."""
    departures: Floats
    """Each group's gap beyond that."""
    departure_shares: Floats


class Steering:
    def __init__(self, tables: Tables, columns: Sequence[Modelled], rules: Rules, draws: BiasDraws) -> None:
        self._cells, self._vendors = Cells(tables, columns), Samples.of(tables).opt_in.vendors()
        self._count, self._draws = len(Samples.of(tables).probability), draws
        self._raker = Raker(margins_of(tables), rules, len(tables["respondents"]), self._cells.take_blocks())
        self._residuals = ModelMatrix.of(
            [
                Block.of_numbers(np.nan_to_num(column.values() - column.predictions(tables)))
                for column in columns
            ]
        )
        self._is_numeric = np.array([column.level is None for column in columns])
        self._held = held = tables["residual_variances"]
        self._variances = held["variance"].to_numpy()
        self._probability_ratios = (
            held["probability_variance"] * held["cluster_effect"]
        ).to_numpy() / self._variances
        outcomes = pd.factorize(held["outcome"])[0]
        _, self._starts, levels = np.unique(outcomes, return_index=True, return_counts=True)
        self._draw_centres, self._draw_scales = held["draw_centre"].to_numpy(), held["draw_scale"].to_numpy()
        # An outcome's shares sum to 1, so k levels hold k - 1 observations.
        self._counts = np.repeat(np.maximum(levels - 1, 1) / levels, levels)

    def __call__(self, weights: Weights, notes: Outputs | None) -> Weights:
        count, factors = self._count, weights.factors
        reference, by_vendor, evidence = self._compare(weights)
        shares = combine_vendors(np.array([each.shares for each in evidence]))
        departure_shares = combine_vendors(np.array([each.departure_shares for each in evidence]))
        unseen = combine_vendors(np.array([each.unseen_share for each in evidence]))
        targets = reference.means + sum(
            (shares[index] * each.gaps)[:, None] * each.leans + departure_shares[index] * each.departures
            for index, each in enumerate(evidence)
        )
        draws = self._draws.signed_sums(factors[count:]) - self._draw_centres
        targets += (draws * self._draw_scales)[:, None] * evidence[0].leans

        weights = replace(weights, pseudo=unseen @ by_vendor / unseen.sum())
        start = mix(weights, 1 - unseen.sum())
        answered = self._cells.answered(start, 0)
        columns, groups = self._cells.shape
        counts = np.r_[OVERALL_SLACK * columns, np.full(groups - 1, GROUP_SLACK * columns * (groups - 1))]
        squares = self._cells.variances * np.maximum(answered, 1e-6 * start.sum())
        slack = squares * counts / effective_size(start, factors)
        weights = replace(
            weights, final=self._raker(start, factors, (targets * answered).ravel(), slack.ravel())
        )
        if notes is not None:
            notes |= blend_notes(
                weights, 1 - unseen.sum(), meets_margins=True, outcomes_compared=len(self._starts)
            )
            notes["outcome_shares"] = self._share_table(
                evidence, shares, (targets + self._cells.centres)[:, 0]
            )
            if len(by_vendor) > 1:
                sizes = {
                    "n": list(map(len, self._vendors.values())),
                    "effective_size": list(map(effective_size, by_vendor)),
                }
                notes["vendors"] = pd.DataFrame({"vendor": list(self._vendors), **sizes, "share": unseen})
        return weights

    def bias_allowances(self, weights: Weights) -> Floats:
        """Each column's allowance for bias, as a standard deviation."""
        evidence = self._compare(weights)[2]
        alone = np.array([each.shares for each in evidence])
        allowances = np.array([bias_allowance(each.squared_biases, each.scores) for each in evidence])
        return np.sqrt((allowances * (combine_vendors(alone) / alone) ** 2).sum(axis=0))

    def _compare(self, weights: Weights) -> tuple[_View, Floats, list[_Evidence]]:
        count, factors = self._count, weights.factors
        reference, by_vendor = self._view(weights.raked, factors[:count], 0), self._by_vendor(weights)
        views = (self._view(own, factors[count:], count) for own in by_vendor)
        return reference, by_vendor, [self._evidence(reference, view) for view in views]

    def _by_vendor(self, weights: Weights) -> Floats:
        """A row for each vendor: its pseudo-weights, standing for the whole population."""
        split = np.zeros((len(self._vendors), len(weights.pseudo)))
        for own, rows in zip(split, self._vendors.values(), strict=True):
            part = weights.pseudo[rows]
            own[rows] = part * (weights.raked.sum() / part.sum())
        return split

    def _view(self, weights: Floats, factors: Floats, first_row: int) -> _View:
        cells = self._cells
        answered = cells.answered(weights, first_row)
        divisors = np.where(answered > 0, answered, np.inf)
        squares = cells.answered(weights * per_copy(weights, factors), first_row)
        residuals = self._residuals.slice(first_row, first_row + len(weights)).totals(weights)
        return _View(
            self._raker.extra_totals(weights, first_row).reshape(cells.shape) / divisors,
            answered,
            np.where(answered > 0, squares / divisors**2, EMPTY),
            residuals / divisors[:, 0],
        )

    def _evidence(self, reference: _View, vendor: _View) -> _Evidence:
        own, theirs = reference.inverse_sizes * self._probability_ratios[:, None], vendor.inverse_sizes
        unit = np.min(own[:, 0] + theirs[:, 0])
        own, theirs = own / unit, theirs / unit
        gaps, sampling = vendor.residual_means - reference.residual_means, own[:, 0] + theirs[:, 0]
        standard = gaps / np.sqrt(self._variances * unit)
        shares, squared_biases, posterior = opt_in_shares(
            standard, own[:, 0], theirs[:, 0], self._starts, self._counts
        )
        # A few declared outcomes can all seem to stand apart, and an undeclared one is no safer than they are.
        unseen = min(
            unseen_share(posterior, np.mean(own[:, 0] / sampling)), shares @ self._counts / self._counts.sum()
        )

        leans, departure_shares = np.ones(self._cells.shape), np.zeros(self._cells.shape)
        differences, groups = vendor.means - reference.means, self._cells.shape[1] - 1
        part = reference.answered[:, 1:] / reference.answered[:, :1].clip(1e-300)
        if groups:
            # A bias that is even on the logit scale leans on each group in proportion to its variance.
            spread = np.where(self._is_numeric[:, None], 1, self._cells.variances[:, 1:])
            leans[:, 1:] = spread / np.average(spread, axis=1, weights=part + 1e-300, keepdims=True)
        departures = differences - differences[:, :1] * leans
        if groups:
            # A group is part of the whole, so its departure varies less than its own gap.
            apart = (1 - part).clip(0.05)
            departure_shares[:, 1:] = opt_in_shares(
                (departures / np.sqrt(self._cells.variances * unit))[:, 1:].ravel(),
                (own[:, 1:] * apart).ravel(),
                (theirs[:, 1:] * apart).ravel(),
                self._starts * groups,
                (self._counts[:, None] * apart).ravel(),
            ).shares.reshape(-1, groups)
        return _Evidence(
            gaps,
            standard / np.sqrt(sampling),
            shares,
            squared_biases * self._variances * unit,
            unseen,
            leans,
            departures,
            departure_shares,
        )

    def _share_table(self, evidence: Sequence[_Evidence], shares: Floats, targets: Floats) -> pd.DataFrame:
        names = self._held[["outcome", "level"]]
        parts = [
            names.assign(
                vendor=pd.array([vendor] * len(names), "str"),
                gap=each.gaps,
                z=each.scores,
                opt_in_share=share,
                target=targets,
            )
            for vendor, each, share in zip(self._vendors, evidence, shares, strict=True)
        ]
        return pd.concat(parts, ignore_index=True)
