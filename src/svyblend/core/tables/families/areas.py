"""The area model's inputs and estimates."""

from svyblend.core.tables.columns import ANSWER, COUNT, NON_NEGATIVE, NUMBER, POSITIVE, TEXT
from svyblend.core.tables.families.diagnostics import MEASURES
from svyblend.core.tables.families.estimates import (
    IN_INTERVAL,
    INTERVAL,
    KNOWN_OUTCOME,
    OUTCOME,
    shares_within,
)
from svyblend.core.tables.families.validated import variable_tables
from svyblend.core.tables.relations import ordered, sum_to_one
from svyblend.core.tables.table import More, Table

_DIRECT = ("direct_lower", "direct_estimate", "direct_upper")


TABLES = (
    *variable_tables("area_variable", "The variables in `[areas]`, with numbers cut into bands."),
    Table(
        "area_cells",
        "validate",
        "The reference, collapsed by the variables in `[areas]`.",
        {"cell_total": POSITIVE},
        more=More("one a variable", ANSWER, lambda c: c.table("area_variable_levels").distinct("variable")),
        private=True,
    ),
    Table(
        "area_predictors",
        "validate",
        "What `[areas] predictors` says of each area; a column of words has a 0 or 1 for each category.",
        {"predictor": TEXT, "category": TEXT.or_null, "area": TEXT, "value": NUMBER},
        key=("predictor", "category", "area"),
        may_be_empty=True,
        private=True,
    ),
    Table(
        "area_estimates",
        "areas",
        "Each area's share or mean from the area model, beside the direct estimate from the weights.",
        {
            **OUTCOME,
            "by": TEXT,
            "group": TEXT,
            "n": COUNT,
            **INTERVAL,
            "estimate": NUMBER,
            "population": POSITIVE,
            **dict.fromkeys(("direct_estimate", "direct_lower", "direct_upper"), NUMBER.or_null),
        },
        key=(*OUTCOME, "group"),
        relations=(
            IN_INTERVAL,
            ordered(*_DIRECT),
            shares_within("estimate", "lower", "upper", *_DIRECT),
            KNOWN_OUTCOME,
            sum_to_one("estimate", "outcome", "group"),
        ),
    ),
    Table(
        "area_components",
        "areas",
        "The standard deviation of each random term: in logits for a share, and the outcome's units for a mean.",
        {**OUTCOME, "term": TEXT, "sd": NON_NEGATIVE},
        key=(*OUTCOME, "term"),
        may_be_empty=True,
    ),
    Table(
        "area_quality",
        "areas",
        "The area model's cross-validated error, which `[checks]` judges.",
        MEASURES,
        key=("measure", "subject"),
        may_be_empty=True,
    ),
)
