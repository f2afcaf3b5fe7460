"""The Fay-Herriot fits of the composite `small-area`."""

from svyblend.core.tables.columns import COUNT, FLAG, NON_NEGATIVE, NUMBER, TEXT
from svyblend.core.tables.relations import refers
from svyblend.core.tables.table import Table

_OUTCOME = {"outcome": TEXT, "level": TEXT.or_null}

TABLES = (
    Table(
        "small_area_estimates",
        "composite",
        "For `small-area`: each domain's estimates, smoothed variances and EBLUP, and whether it is met.",
        {
            **_OUTCOME,
            "domain": TEXT,
            "probability_n": COUNT,
            "probability_estimate": NUMBER.or_null,
            "probability_variance": NON_NEGATIVE.or_null.or_infinite,
            "nonprobability_n": COUNT,
            "nonprobability_estimate": NUMBER.or_null,
            "nonprobability_variance": NON_NEGATIVE.or_null.or_infinite,
            "eblup": NUMBER,
            "mse": NON_NEGATIVE,
            "blended": NUMBER.or_null,
            "met": FLAG,
            "flag": TEXT.or_null,
        },
        key=("outcome", "level", "domain"),
        may_be_empty=True,
        relations=(refers("outcome level", "small_area_parameters", every=True),),
    ),
    Table(
        "small_area_parameters",
        "composite",
        "The Fay-Herriot fits.",
        {**_OUTCOME, "term": TEXT, "value": NUMBER},
        key=("outcome", "level", "term"),
        may_be_empty=True,
        relations=(refers("outcome level", "outcome_levels", "variable level"),),
    ),
)
