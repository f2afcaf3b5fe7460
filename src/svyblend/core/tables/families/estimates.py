"""The estimates. An error and its interval are null where there are no replicates, or one respondent."""

import numpy as np

from svyblend.core.tables.columns import (
    FLAG,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    POSITIVE_COUNT,
    ROUNDING,
    SHARE,
    TEXT,
    one_of,
)
from svyblend.core.tables.relations import Relation, close, ordered, refers
from svyblend.core.tables.table import Table

OUTCOME = {"outcome": TEXT, "level": TEXT.or_null}
GROUP = {"by": TEXT.or_null, "group": TEXT.or_null}
ERROR = NON_NEGATIVE.or_null
INTERVAL = {"estimate": NUMBER.or_null, "se": ERROR, "lower": NUMBER.or_null, "upper": NUMBER.or_null}

IN_INTERVAL = ordered("lower", "estimate", "upper")
KNOWN_OUTCOME = refers("outcome level", "outcome_levels", "variable level")
KNOWN_GROUP = refers("by group", "group_levels", "variable level")


def shares_within(*columns: str, low: float = 0) -> Relation:
    """A row with a level holds shares."""
    return Relation(
        "range",
        ", ".join(columns),
        f"lie between {low:g} and 1 for a share",
        lambda cells: (
            cells.null("level")
            | ~np.any(
                [(cells[name] < low - ROUNDING) | (cells[name] > 1 + ROUNDING) for name in columns], axis=0
            )
        ),
    )


TABLES = (
    Table(
        "estimates",
        "estimate",
        "Shares and means.",
        {
            **OUTCOME,
            **GROUP,
            "n": POSITIVE_COUNT,
            **INTERVAL,
            "probability_estimate": NUMBER.or_null,
            "probability_se": ERROR,
            "sample": one_of("both", "probability", "nonprobability"),
            "effective_size": NON_NEGATIVE.or_null.or_infinite,
            "unreliable": FLAG,
            "degrees_of_freedom": POSITIVE,
            "bias": one_of("none", "protected", "allowed for", "left out"),
        },
        key=(*OUTCOME, *GROUP),
        may_be_empty=True,
        relations=(
            IN_INTERVAL,
            shares_within("estimate", "lower", "upper", "probability_estimate"),
            refers("outcome level", "outcome_levels", "variable level", every=True),
            KNOWN_GROUP,
        ),
    ),
    Table(
        "totals",
        "estimate",
        "Population totals.",
        {**OUTCOME, **GROUP, "n": POSITIVE_COUNT, **INTERVAL},
        key=(*OUTCOME, *GROUP),
        may_be_empty=True,
        relations=(IN_INTERVAL, refers("outcome level by group n", "estimates", every=True)),
    ),
    Table(
        "quantiles",
        "estimate",
        "Quantiles of numeric outcomes.",
        {"outcome": TEXT, "quantile": SHARE, **GROUP, "n": POSITIVE_COUNT, **INTERVAL},
        may_be_empty=True,
        relations=(IN_INTERVAL, refers("outcome by group", "estimates")),
    ),
    Table(
        "differences",
        "estimate",
        "`group` less `other_group`.",
        {**OUTCOME, "by": TEXT, "group": TEXT, "other_group": TEXT, **INTERVAL, "p_value": SHARE.or_null},
        key=(*OUTCOME, *GROUP, "other_group"),
        may_be_empty=True,
        relations=(
            IN_INTERVAL,
            shares_within("estimate", "lower", "upper", low=-1),
            KNOWN_OUTCOME,
            KNOWN_GROUP,
        ),
    ),
    Table(
        "gains",
        "estimate",
        "What the opt-in sample bought, for each outcome in both samples; `gain` is in effective cases.",
        {
            **OUTCOME,
            "estimate": NUMBER.or_null,
            "se": ERROR,
            "probability_estimate": NUMBER.or_null,
            "probability_se": ERROR,
            "nonprobability_estimate": NUMBER.or_null,
            "gap": NUMBER.or_null,
            "gap_se": ERROR,
            "opt_in_share": SHARE,
            "probability_effective_size": NON_NEGATIVE.or_null.or_infinite,
            "effective_size": NON_NEGATIVE.or_null.or_infinite,
            "gain": NUMBER.or_null.or_infinite,
        },
        key=tuple(OUTCOME),
        may_be_empty=True,
        relations=(
            KNOWN_OUTCOME,
            shares_within("estimate", "probability_estimate", "nonprobability_estimate"),
            Relation(
                "formula",
                "gap",
                "equal the opt-in estimate less the probability estimate",
                lambda c: close(c["gap"], c["nonprobability_estimate"] - c["probability_estimate"]),
            ),
        ),
    ),
    Table(
        "cross_checks",
        "estimate",
        "Mass-imputation and doubly robust estimates.",
        {**OUTCOME, "estimator": one_of("mass imputation", "doubly robust"), **INTERVAL},
        key=(*OUTCOME, "estimator"),
        relations=(IN_INTERVAL, shares_within("estimate", "lower", "upper"), KNOWN_OUTCOME),
    ),
)
