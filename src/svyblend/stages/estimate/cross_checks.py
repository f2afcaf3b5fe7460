"""Mass-imputation and doubly robust estimates, from the outcome models."""

from collections.abc import Sequence

import numpy as np

from svyblend.analysis.engine import Engine
from svyblend.analysis.estimates import Columns
from svyblend.analysis.measures import Measures
from svyblend.analysis.questions import Banner, Question
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.stages.outcome_models import Modelled


def cross_checks(engine: Engine, columns: Sequence[Modelled]) -> Columns:
    """The replicates hold the models fixed. That suits the doubly robust estimate, whose residuals answer for
    the models' error, but not mass imputation, which therefore has no standard error."""
    everyone = Banner([None], engine.samples.size)
    predictions = [Question("", column.predictions(engine.tables)) for column in columns]
    residuals = [
        Question("", column.values() - predicted.values)
        for column, predicted in zip(columns, predictions, strict=True)
    ]
    imputed = Measures(predictions).means(engine, PROBABILITY, everyone)[:, 0]
    robust = imputed + Measures(residuals).means(engine, NONPROBABILITY, everyone)[:, 0]
    estimates = np.column_stack([imputed[:, 0], robust[:, 0]]).ravel()
    errors = np.column_stack([np.full(len(columns), np.nan), engine.inference.errors(robust)]).ravel()
    rows = engine.inference.interval(estimates, errors)
    is_share = np.repeat([column.level is not None for column in columns], 2)
    return {
        "outcome": np.repeat(np.array([column.outcome.name for column in columns], object), 2),
        "level": np.repeat(np.array([column.level for column in columns], object), 2),
        "estimator": np.tile(np.array(["mass imputation", "doubly robust"], object), len(columns)),
        **{name: np.where(is_share, values.clip(0, 1), values) for name, values in rows.items()},
    }
