"""The ranking of the covariates, and the models of the outcomes."""

import numpy as np

from svyblend.core.tables.columns import (
    COUNT,
    FLAG,
    LARGEST,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE_COUNT,
    ROUNDING,
    SHARE,
    TEXT,
    between,
)
from svyblend.core.tables.relations import equals, refers
from svyblend.core.tables.table import More, Table

TABLES = (
    Table(
        "feature_ranking",
        "select",
        "Covariates by their share of XGBoost's total gain; null where none had to be dropped.",
        {"variable": TEXT, "gain": SHARE.or_null, "rank": POSITIVE_COUNT, "selected": FLAG},
        key=("variable",),
        may_be_empty=True,
        relations=(
            refers("variable", "covariate_levels", every=True),
            equals("rank", "the row's number", lambda cells: np.arange(len(cells)) + 1),
        ),
    ),
    Table(
        "predictions",
        "outcome_models",
        "Cross-fitted predictions of the outcomes.",
        respondents="all",
        more=More(
            "one a row of `outcome_models`",
            NUMBER,
            lambda cells: cells.table("outcome_models").distinct("column"),
        ),
    ),
    Table(
        "outcome_models",
        "outcome_models",
        "One model a numeric outcome or modelled level.",
        {
            "outcome": TEXT,
            "level": TEXT.or_null,
            "column": TEXT,
            "rows": POSITIVE_COUNT,
            "sd": NON_NEGATIVE,
            "trees": COUNT,
            "r_squared": between(-LARGEST, 1 + ROUNDING).or_null,
        },
        key=("outcome", "level"),
        may_be_empty=True,
        relations=(refers("outcome level", "outcome_levels", "variable level"),),
    ),
)
