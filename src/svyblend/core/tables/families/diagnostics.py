"""Descriptions of the weights, the measures that thresholds judge, and the checks' results."""

from typing import Any

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import (
    COUNT,
    FLAG,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE_COUNT,
    ROUNDING,
    SHARE,
    TEXT,
    between,
    one_of,
)
from svyblend.core.tables.relations import (
    TOLERANCE,
    Relation,
    close,
    includes,
    measured,
    ordered,
    refers,
    sums_to,
)
from svyblend.core.tables.table import Table

_STAGE = {"stage": TEXT, "source": TEXT}
# A threshold, and not the table's definition, fails a measure that could not be computed.
MEASURES = {"measure": TEXT, "subject": TEXT, "value": NON_NEGATIVE.or_null.or_infinite}


def _count_every_row(cells: Cells) -> Any:
    stages = cells.table("design_effects")
    counted = [
        cells["rows"][(cells["stage"] == stage) & (cells["source"] == source)].sum()
        for stage, source in stages.rows(*_STAGE)
    ]
    return counted == stages["n"]


TABLES = (
    Table(
        "balance",
        "diagnose",
        "Means, and standardised differences from the raked probability sample.",
        {
            "variable": TEXT,
            "level": TEXT.or_null,
            **dict.fromkeys(("probability", "unweighted", "pseudo_weighted", "blended"), NUMBER.or_null),
            **dict.fromkeys(("smd_before", "smd_after", "smd_blended"), NUMBER.or_null),
        },
        may_be_empty=True,
        relations=(refers("variable", "covariate_levels", every=True),),
        key=("variable", "level", "probability", "unweighted"),
    ),
    Table(
        "design_effects",
        "diagnose",
        "Kish's measures for the weights at each stage.",
        {
            **_STAGE,
            "n": POSITIVE_COUNT,
            **dict.fromkeys(("total", "minimum", "median", "mean", "maximum", "cv"), NON_NEGATIVE),
            "design_effect": between(1 - ROUNDING),
            "effective_size": NON_NEGATIVE,
        },
        key=("stage", "source"),
        relations=(
            ordered("minimum", "median", "maximum"),
            ordered("minimum", "mean", "maximum"),
            ordered("effective_size", "n"),
            Relation("formula", "total", "equal n × mean", lambda c: close(c["total"], c["n"] * c["mean"])),
        ),
    ),
    Table(
        "margin_fit",
        "diagnose",
        "Totals against targets; `required` where the blend must meet them.",
        {
            "margin": TEXT,
            "level": TEXT,
            "target": NON_NEGATIVE,
            **dict.fromkeys(("base", "raked", "blended", "raked_error", "blended_error"), NON_NEGATIVE),
            "required": FLAG,
        },
        key=("margin", "level"),
        may_be_empty=True,
        relations=(
            refers("margin level target", "targets", "margin level total", every=True),
            Relation("margins", "raked_weight", "meet the margins", lambda c: c["raked_error"] <= TOLERANCE),
            Relation(
                "margins",
                "weight",
                "meet the margins",
                lambda c: (c["blended_error"] <= TOLERANCE) | ~c["required"],
            ),
        ),
    ),
    Table(
        "weight_distribution",
        "diagnose",
        "Histograms of weight over mean weight.",
        {**_STAGE, "lower": NON_NEGATIVE, "upper": NON_NEGATIVE.or_infinite, "rows": COUNT},
        key=("stage", "source", "lower"),
        relations=(
            Relation("total", "rows", "sum to each stage's rows", _count_every_row),
            ordered("lower", "upper"),
            refers("stage source", "design_effects", every=True),
        ),
    ),
    Table(
        "overlap",
        "diagnose",
        "Histograms of the propensities, as shares of each sample.",
        {
            "lower": NUMBER,
            "upper": NUMBER,
            **dict.fromkeys(("probability", "unweighted", "pseudo_weighted"), SHARE),
        },
        key=("lower",),
        relations=(
            *(
                sums_to(name, "1", lambda cells: 1)
                for name in ("probability", "unweighted", "pseudo_weighted")
            ),
            ordered("lower", "upper"),
        ),
    ),
    Table(
        "quality",
        "diagnose",
        "The values that `[checks]` judges.",
        MEASURES,
        key=("measure", "subject"),
        relations=(
            measured("missing_share", lambda cells: len(cells.table("covariate_levels"))),
            measured("balance", lambda cells: "balance" in cells.tables),
            measured("uncovered_share", lambda cells: "balance" in cells.tables),
            includes("measure", "design_effect", "extreme_weight"),
        ),
    ),
    Table(
        "estimate_quality",
        "estimate",
        "More values that `[checks]` judges.",
        MEASURES,
        key=("measure", "subject"),
        may_be_empty=True,
        relations=(measured("departure", lambda cells: len(cells.table("gains"))),),
    ),
    Table(
        "checks",
        "publish",
        "Each check's result: passed, warning, waived or failed.",
        {
            "stage": TEXT.or_null,
            **dict.fromkeys(("table", "check", "kind", "subject"), TEXT),
            "status": one_of("passed", "warning", "waived", "failed"),
            **dict.fromkeys(("value", "warn", "stop"), NUMBER.or_null.or_infinite),
            "message": TEXT,
        },
    ),
)
