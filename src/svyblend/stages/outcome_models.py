"""Predict each outcome from the covariates, learning from the opt-in sample."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from svyblend.core.samples import Samples
from svyblend.core.settings import Settings
from svyblend.core.stage import Outputs, Stage, Tables
from svyblend.core.tables.frames import table_of_rows
from svyblend.core.variables import (
    Variable,
    covariate_matrix,
    keyed,
    selected_covariates,
    uniform_by_id,
    variables,
)
from svyblend.methods.arrays import Floats
from svyblend.methods.outcome_models import FOLDS, OutcomeModeller

MAX_TRAINING_ROWS = 50_000
MAX_MODELLED_LEVELS = 12
MAX_SHARED_MODELS = 24
"""Shared outcomes are protected with or without a model, so only the first get one."""


@dataclass(frozen=True)
class Modelled:
    """A numeric outcome, or one level of another as zeros and ones."""

    outcome: Variable
    level: str | None
    column: str

    def values(self) -> Floats:
        numbers = self.outcome.numbers()
        if self.level is None:
            return numbers
        return np.where(np.isnan(numbers), np.nan, numbers == self.outcome.levels.index(self.level))

    def predictions(self, tables: Tables) -> Floats:
        return tables["predictions"][self.column].to_numpy(np.float64)


def modelled(tables: Tables) -> list[Modelled]:
    outcomes, models = {v.name: v for v in variables(tables, "outcome")}, tables["outcome_models"]
    rows = zip(*(models[name].tolist() for name in ("outcome", "level", "column")), strict=True)
    return [
        Modelled(outcomes[name], None if pd.isna(level) else level, column) for name, level, column in rows
    ]


class OutcomeModels(Stage[Settings]):
    name = "outcome_models"
    inputs = (
        "respondents",
        "covariates",
        "covariate_levels",
        "feature_ranking",
        "outcomes",
        "outcome_levels",
        "column_roles",
    )

    def compute(self, tables: Tables) -> Outputs:
        covariates, opt_in = selected_covariates(tables), Samples.of(tables).opt_in
        uniform = uniform_by_id(tables, slice(None), self.seed)
        folds, within_fold = np.divmod(uniform * FOLDS, 1)
        training = opt_in.places[within_fold[opt_in.rows] * len(opt_in) < MAX_TRAINING_ROWS]
        modeller = OutcomeModeller(*covariate_matrix(covariates), folds.astype(np.int64), training)
        # A recode is protected through its question, and declaring one should not move the weights.
        roles = tables["column_roles"]
        recodes = set(roles["variable"][roles["role"] == "recode"])
        outcomes = [v for v in variables(tables, "outcome") if v.in_nonprobability and v.name not in recodes]
        rows = []
        predictions: dict[str, Floats] = {}
        shared = 0
        for outcome in outcomes:
            if outcome.in_probability and shared >= MAX_SHARED_MODELS:
                continue
            for level in _levels_to_model(outcome):
                shared += outcome.in_probability
                column = f"prediction_{len(predictions) + 1}"
                values = Modelled(outcome, level, column).values()
                if answered := int(np.count_nonzero(~np.isnan(values[training]))):
                    fit = modeller.fit(values)
                    predictions[column] = fit.predictions
                    rows.append(
                        (outcome.name, level, column, answered, np.nanstd(values), fit.trees, fit.r_squared)
                    )
        return {
            "predictions": keyed(tables, slice(None), **predictions),
            "outcome_models": table_of_rows("outcome_models", rows),
        }


def _levels_to_model(outcome: Variable) -> list[str | None]:
    """Of two levels, one says it all."""
    if outcome.kind == "numeric":
        return [None]
    common = outcome.common_first()
    return [
        outcome.levels[code] for code in (common[1:] if len(common) <= 2 else common[:MAX_MODELLED_LEVELS])
    ]
