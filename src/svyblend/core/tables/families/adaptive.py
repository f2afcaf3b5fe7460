"""The evidence that the composite of `auto` weighs."""

from svyblend.core.tables.columns import NON_NEGATIVE, NUMBER, POSITIVE, POSITIVE_COUNT, SHARE, TEXT
from svyblend.core.tables.relations import refers
from svyblend.core.tables.table import Table

_OUTCOME = {"outcome": TEXT, "level": TEXT.or_null}

TABLES = (
    Table(
        "residual_variances",
        "composite",
        "For `auto`: each outcome's residual variance, the clusters' effect on it, and its bias draw's terms.",
        {
            **_OUTCOME,
            "probability_variance": POSITIVE,
            "variance": POSITIVE,
            "cluster_effect": POSITIVE,
            "draw_centre": NUMBER,
            "draw_scale": NON_NEGATIVE,
        },
        key=("outcome", "level"),
        may_be_empty=True,
        relations=(refers("outcome level", "outcome_models"),),
    ),
    Table(
        "cell_moments",
        "composite",
        "For `auto`: the unweighted mean and variance in each cell that has a target.",
        {**_OUTCOME, "by": TEXT.or_null, "group": TEXT.or_null, "mean": NUMBER, "variance": NON_NEGATIVE},
        key=("outcome", "level", "by", "group"),
        may_be_empty=True,
        relations=(refers("outcome level", "residual_variances", every=True),),
    ),
    Table(
        "vendors",
        "composite",
        "For `auto` with several vendors: the share of the blend that each one's bias allows.",
        {"vendor": TEXT, "n": POSITIVE_COUNT, "effective_size": NON_NEGATIVE, "share": SHARE},
        key=("vendor",),
    ),
    Table(
        "outcome_shares",
        "composite",
        "For `auto`: the evidence of bias in each outcome, and the opt-in share that it allows.",
        {
            **_OUTCOME,
            "vendor": TEXT.or_null,
            "gap": NUMBER,
            "z": NUMBER,
            "opt_in_share": SHARE,
            "target": NUMBER,
        },
        key=("outcome", "level", "vendor"),
        relations=(refers("outcome level", "residual_variances", every=True),),
    ),
)
