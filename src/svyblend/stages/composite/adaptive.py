"""The composite of `auto`: it leans on the opt-in sample only as far as the outcomes show that it can."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.design import Block, Design
from svyblend.methods.raking import Raker
from svyblend.methods.shrinkage import combine_vendors, opt_in_shares, unseen_share
from svyblend.methods.weighted import effective_size, per_copy
from svyblend.stages.base import Outputs, Tables, Weigher, Weights
from svyblend.stages.clusters import cluster_effects, vendor_rows
from svyblend.stages.composite.base import CompositeStage, blend_notes, effective_size_share, mix
from svyblend.stages.composite.cells import Cells, cell_moments
from svyblend.stages.composite.settings import AdaptiveSettings
from svyblend.stages.outcome_models import Modelled, modelled
from svyblend.stages.rake import margins_of
from svyblend.stages.samples import Variable, probability_count, variables

MOST_GROUP_CELLS, MOST_GROUP_BLOCKS = 240, 60
OVERALL_SLACK, GROUP_SLACK = 0.5, 2.0
"""A target's slack, as a multiple of the number of such targets over the effective size."""


class AdaptiveComposite(CompositeStage[AdaptiveSettings]):
    inputs = (
        *CompositeStage.inputs,
        *("covariates", "covariate_levels", "outcomes", "outcome_levels", "outcome_models", "predictions"),
    )
    held = ("residual_variances", "cell_moments")

    def choose(self, tables: Tables) -> Outputs:
        """Each outcome's variance about its prediction, and how much the clusters inflate it."""
        weights, columns = Weights.of_full_sample(tables), _shared_columns(tables)
        count = len(weights.raked)
        # A row's part in the variance of a mean goes with its squared weight.
        parts = np.concatenate([own**2 / (own @ own) for own in (weights.raked, weights.pseudo)])
        variances, deviations = [], np.zeros((len(columns), count))
        for index, column in enumerate(columns):
            residuals = column.values() - column.predictions(tables)
            answered = ~np.isnan(residuals)
            for rows, own in ((slice(count), weights.raked), (slice(count, None), weights.pseudo)):
                residuals[rows] -= np.nansum(own * residuals[rows]) / (own @ answered[rows] or 1)
            residuals[~answered] = 0
            variances.append(
                max(parts @ residuals**2 / (parts @ answered), 1e-6 * np.nanvar(column.values())) or 1
            )
            deviations[index] = weights.raked * residuals[:count]
        table = _named(columns).assign(
            variance=np.array(variances, float), cluster_effect=cluster_effects(tables, deviations)
        )
        groupings = self._groupings(tables, len(columns)) if columns else []
        return {
            "residual_variances": table,
            "cell_moments": cell_moments(columns, groupings, len(weights.factors)),
        }

    def weigher(self, tables: Tables) -> Weigher:
        columns, rows = _shared_columns(tables), len(tables["respondents"])
        if columns:
            return _Steering(tables, columns, Cells(tables, columns), self)
        raker = Raker(margins_of(tables), self.rules, rows)

        def by_effective_size(weights: Weights, notes: Outputs | None) -> Weights:
            share = effective_size_share(weights)
            weights = replace(weights, final=raker(mix(weights, share), weights.factors))
            if notes is not None:
                notes |= blend_notes(weights, share, meets_margins=True, outcomes_compared=0)
            return weights

        return by_effective_size

    def _groupings(self, tables: Tables, columns: int) -> list[Variable]:
        levelled = {v.name: v for v in variables(tables, "covariate") if v.kind != "numeric"}
        if (named := self.settings.groups) is not None:
            if (
                sum(len(levelled[name].levels) for name in named if name in levelled) * columns
                > 10 * MOST_GROUP_CELLS
            ):
                message = f"composite.groups gives over {10 * MOST_GROUP_CELLS:,} targets."
                raise InputError(Problem("too-many-groups", message, "Name fewer covariates.", file="study"))
            return [levelled[name] for name in named]
        raked = {
            part for margin in tables["targets"]["margin"].unique() for part in (margin, *margin.split(":"))
        }
        chosen: list[Variable] = []
        room = min(MOST_GROUP_CELLS, probability_count(tables) // 2)
        for variable in [v for v in levelled.values() if v.name in raked] or levelled.values():
            if len(variable.levels) * columns <= room and len(chosen) < min(5, MOST_GROUP_BLOCKS // columns):
                chosen.append(variable)
                room -= len(variable.levels) * columns
        return chosen


@dataclass(frozen=True)
class _Summary:
    """One sample's, or one vendor's, view of the cells."""

    means: Floats
    """Less the cells' centres."""
    answered: Floats
    inverse_sizes: Floats
    """One over each cell's effective size; huge where it is empty."""
    residual_means: Floats


class _Steering:
    """Sets each cell's target from the samples' gaps, then calibrates the blend to the targets and margins."""

    def __init__(
        self, tables: Tables, columns: Sequence[Modelled], cells: Cells, stage: AdaptiveComposite
    ) -> None:
        self._columns, self._cells, self._count = columns, cells, probability_count(tables)
        rows = len(tables["respondents"])
        self._raker = Raker(margins_of(tables), stage.rules, rows, cells.blocks)
        self._residuals = Design.of(
            [Block.of_numbers(np.nan_to_num(c.values() - c.predictions(tables))) for c in columns]
        )
        held = tables["residual_variances"]
        self._variances, self._cluster_effects = (
            held["variance"].to_numpy(),
            held["cluster_effect"].to_numpy(),
        )
        self._vendors = vendor_rows(tables)
        _, starts, levels = np.unique(pd.factorize(held["outcome"])[0], return_index=True, return_counts=True)
        self._starts = starts
        # An outcome's shares sum to 1, so k levels hold k - 1 observations.
        self._counts = np.repeat(np.maximum(levels - 1, 1) / levels, levels)

    def __call__(self, weights: Weights, notes: Outputs | None) -> Weights:
        count, factors = self._count, weights.factors
        reference = self._summarise(weights.raked, factors[:count], 0)
        each = []
        for rows in self._vendors.values():
            each.append(np.zeros(len(weights.pseudo)))
            each[-1][rows] = weights.pseudo[rows] * (weights.raked.sum() / weights.pseudo[rows].sum())
        evidence = [
            self._weigh_evidence(reference, self._summarise(own, factors[count:], count)) for own in each
        ]
        gaps, scores, shares, pooled, leans, departures, within = (
            np.array(part) for part in zip(*evidence, strict=True)
        )
        shares, pooled, within = combine_vendors(shares), combine_vendors(pooled), combine_vendors(within)

        targets = reference.means + ((shares * gaps)[:, :, None] * leans + within * departures).sum(axis=0)
        weights = replace(
            weights, pseudo=sum(own * part for own, part in zip(each, pooled / pooled.sum(), strict=True))
        )
        start = mix(weights, 1 - pooled.sum())
        answered = self._cells.answered(start, 0)
        columns, groups = self._cells.shape
        looseness = np.r_[OVERALL_SLACK * columns, np.full(groups - 1, GROUP_SLACK * columns * (groups - 1))]
        slack = (
            looseness
            / effective_size(start, factors)
            * self._cells.variances
            * np.maximum(answered, 1e-6 * start.sum())
        )
        weights = replace(
            weights, final=self._raker(start, factors, (targets * answered).ravel(), slack.ravel())
        )
        if notes is not None:
            notes |= blend_notes(
                weights, 1 - pooled.sum(), meets_margins=True, outcomes_compared=len(self._starts)
            )
            overall = targets[:, 0] + self._cells.centres[:, 0]
            by_vendor = [
                _named(self._columns).assign(
                    vendor=pd.array([vendor] * columns, "str"),
                    gap=gap,
                    z=z,
                    opt_in_share=share,
                    target=overall,
                )
                for vendor, gap, z, share in zip(self._vendors, gaps, scores, shares, strict=True)
            ]
            notes["outcome_shares"] = pd.concat(by_vendor, ignore_index=True)
            if len(each) > 1:
                sizes = [effective_size(own) for own in each]
                notes["vendors"] = pd.DataFrame(
                    {
                        "vendor": list(self._vendors),
                        "n": list(map(len, self._vendors.values())),
                        "effective_size": sizes,
                        "share": pooled,
                    }
                )
        return weights

    def _summarise(self, weights: Floats, factors: Floats, first_row: int) -> _Summary:
        cells = self._cells
        answered = cells.answered(weights, first_row)
        divisors = np.where(answered > 0, answered, np.inf)
        squares = cells.answered(weights * per_copy(weights, factors), first_row)
        residuals = self._residuals.slice(first_row, first_row + len(weights)).totals(weights)
        return _Summary(
            self._raker.extra_totals(weights, first_row).reshape(cells.shape) / divisors,
            answered,
            np.where(answered > 0, squares / divisors**2, 1e9),
            residuals / divisors[:, 0],
        )

    def _weigh_evidence(self, reference: _Summary, vendor: _Summary) -> tuple:
        cells = self._cells
        own = reference.inverse_sizes * self._cluster_effects[:, None]
        theirs = vendor.inverse_sizes
        unit = np.min(own[:, 0] + theirs[:, 0])
        gaps = vendor.residual_means - reference.residual_means
        standard = gaps / np.sqrt(self._variances * unit)
        shares, posterior = opt_in_shares(
            standard, own[:, 0] / unit, theirs[:, 0] / unit, self._starts, self._counts
        )
        pooled = unseen_share(posterior, own[:, 0].mean() / (own[:, 0] + theirs[:, 0]).mean())
        # A few declared outcomes can all seem to stand apart; an undeclared one is no safer than they are.
        pooled = min(pooled, np.average(shares, weights=self._counts))

        # A bias that is even on the logit scale leans on each group in proportion to its variance.
        leans = cells.variances.copy()
        leans[np.array([column.level is None for column in self._columns])] = 1
        if cells.shape[1] > 1:
            leans[:, 0] = (leans * reference.answered)[:, 1:].sum(axis=1) / reference.answered[:, 1:].sum(
                axis=1
            ).clip(1e-300)
        leans /= leans[:, :1].clip(1e-300)
        differences = vendor.means - reference.means
        departures, within = differences - differences[:, :1] * leans, np.zeros(cells.shape)
        if groups := cells.shape[1] - 1:
            standard = (departures / np.sqrt(cells.variances * unit))[:, 1:]
            part = reference.answered[:, 1:] / reference.answered[:, :1].clip(1e-300)
            own_part, their_part = (sizes[:, 1:] * (1 - part).clip(0.05) / unit for sizes in (own, theirs))
            counts = (self._counts[:, None] * (1 - part)).ravel()
            found = opt_in_shares(
                standard.ravel(), own_part.ravel(), their_part.ravel(), self._starts * groups, counts
            )[0]
            within[:, 1:] = found.reshape(-1, groups)
        return (
            gaps,
            gaps / np.sqrt(self._variances * (own[:, 0] + theirs[:, 0])),
            shares,
            pooled,
            leans,
            departures,
            within,
        )


def _shared_columns(tables: Tables) -> list[Modelled]:
    return [column for column in modelled(tables) if column.outcome.in_both]


def _named(columns: Sequence[Modelled]) -> pd.DataFrame:
    names = {
        "outcome": [column.outcome.name for column in columns],
        "level": [column.level for column in columns],
    }
    return pd.DataFrame(names, dtype="str")
