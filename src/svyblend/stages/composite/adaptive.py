"""The composite of `auto`: it leans on the opt-in sample only as far as the outcomes show that it can."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher
from svyblend.core.variables import Variable, selected_covariates, uniform_by_id, variables
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Floats
from svyblend.methods.raking import Raker
from svyblend.methods.shrinkage import BiasDraws
from svyblend.stages.composite.base import CompositeStage, blend_notes, effective_size_share, mix
from svyblend.stages.composite.cells import cell_moments
from svyblend.stages.composite.cluster_effects import cluster_effects
from svyblend.stages.composite.steering import Steering
from svyblend.stages.outcome_models import Modelled, modelled
from svyblend.stages.rake import margins_of
from svyblend.study.composite import AdaptiveSettings

MAX_GROUP_CELLS, MAX_GROUP_BLOCKS = 240, 60


class AdaptiveComposite(CompositeStage[AdaptiveSettings]):
    inputs = (
        *CompositeStage.inputs,
        *(
            "covariates",
            "covariate_levels",
            "feature_ranking",
            "outcomes",
            "outcome_levels",
            "outcome_models",
            "predictions",
        ),
    )
    held = ("residual_variances", "cell_moments")

    def choose(self, tables: Tables) -> Outputs:
        """Each outcome's variance about its prediction, and how much the clusters inflate it."""
        weights, columns = self.weights_so_far(tables), _shared_columns(tables)
        count = len(weights.raked)
        deviations, spreads = np.zeros((len(columns), count)), np.empty((len(columns), 2))
        for index, column in enumerate(columns):
            deviations[index], spreads[index] = _residual_spreads(tables, column, weights)
        table = _named(columns).assign(
            probability_variance=spreads[:, 0],
            variance=spreads[:, 1],
            cluster_effect=cluster_effects(tables, deviations),
        )
        draws = self._draws(tables, len(columns))
        table["draw_centre"] = draws.signed_sums(weights.factors[count:])[: len(columns)]
        table["draw_scale"] = 0.0
        groupings = self._groupings(tables, len(columns)) if columns else []
        held = {
            "residual_variances": table,
            "cell_moments": cell_moments(columns, groupings, len(weights.factors)),
        }
        if columns:
            allowances = Steering({**tables, **held}, columns, self.rules, draws).bias_allowances(weights)
            table["draw_scale"] = allowances / np.sqrt(np.maximum(draws.rows, 1))
        return held

    def weigher(self, tables: Tables) -> Weigher:
        columns, rows = _shared_columns(tables), len(tables["respondents"])
        if columns:
            return Steering(tables, columns, self.rules, self._draws(tables, len(columns)))
        raker = Raker(margins_of(tables), self.rules, rows)

        def by_effective_size(weights: Weights, notes: Outputs | None) -> Weights:
            share = effective_size_share(weights)
            weights = replace(weights, final=raker(mix(weights, share), weights.factors))
            if notes is not None:
                notes |= blend_notes(weights, share, meets_margins=True, outcomes_compared=0)
            return weights

        return by_effective_size

    def _draws(self, tables: Tables, columns: int) -> BiasDraws:
        return BiasDraws(uniform_by_id(tables, Samples.of(tables).opt_in.rows, self.seed), max(columns, 1))

    def _groupings(self, tables: Tables, columns: int) -> list[Variable]:
        levelled = {v.name: v for v in variables(tables, "covariate") if v.kind != "numeric"}
        if (named := self.settings.groups) is not None:
            if (
                sum(len(levelled[name].levels) for name in named if name in levelled) * columns
                > 10 * MAX_GROUP_CELLS
            ):
                message = f"composite.groups gives over {10 * MAX_GROUP_CELLS:,} targets."
                raise InputError(Problem("too-many-groups", message, "Name fewer covariates.", file="study"))
            return [levelled[name] for name in named]
        raked = {
            part for margin in tables["targets"]["margin"].unique() for part in (margin, *margin.split(":"))
        }
        chosen: list[Variable] = []
        room = min(MAX_GROUP_CELLS, len(Samples.of(tables).probability) // 2)
        for variable in [v for v in levelled.values() if v.name in raked] or levelled.values():
            if len(variable.levels) * columns <= room and len(chosen) < min(5, MAX_GROUP_BLOCKS // columns):
                chosen.append(variable)
                room -= len(variable.levels) * columns
        return chosen


def _residual_spreads(tables: Tables, column: Modelled, weights: Weights) -> tuple[Floats, Floats]:
    """The probability rows' weighted residuals, and the residual variance of each sample.

    Pooling steadies the variances. But wild numbers in the opt-in sample must not make the probability
    sample look imprecise, so a number's variance there is at most twice its own.
    """
    values = column.values()
    residuals, count, own_variances = values - column.predictions(tables), len(weights.raked), []
    for own, part in ((weights.raked, residuals[:count]), (weights.pseudo, residuals[count:])):
        answered = ~np.isnan(part)
        part[:] = np.nan_to_num(part - np.nansum(own * part) / (own @ answered or 1))
        # A row's part in the variance of a mean goes with its squared weight.
        own_variances.append(own**2 @ part**2 / (own**2 @ answered or 1))
    pooled = max(np.mean(own_variances), 1e-6 * np.nanvar(values)) or 1.0
    probability = (
        pooled
        if column.level is not None or not np.nanvar(values)
        else np.clip(2 * own_variances[0], 1e-6 * pooled, pooled)
    )
    return weights.raked * residuals[:count], np.array([probability, 2 * pooled - probability])


def _shared_columns(tables: Tables) -> list[Modelled]:
    """The pseudo-weights balance an outcome that is also a covariate, so its gap says nothing of bias."""
    balanced = {variable.name for variable in selected_covariates(tables)}
    return [
        column
        for column in modelled(tables)
        if column.outcome.in_both and column.outcome.name not in balanced
    ]


def _named(columns: Sequence[Modelled]) -> pd.DataFrame:
    names = {
        "outcome": [column.outcome.name for column in columns],
        "level": [column.level for column in columns],
    }
    return pd.DataFrame(names, dtype="str")
