"""The area model's inputs and estimates."""

import numpy as np

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import ANSWER, COUNT, NON_NEGATIVE, NUMBER, POSITIVE, TEXT
from svyblend.core.tables.families.diagnostics import MEASURES
from svyblend.core.tables.families.estimates import (
    IN_INTERVAL,
    INTERVAL,
    KNOWN_OUTCOME,
    OUTCOME,
    shares_within,
)
from svyblend.core.tables.families.validated import recorded_levels_only, variable_tables
from svyblend.core.tables.relations import (
    Relation,
    close,
    counted,
    includes,
    ordered,
    refers,
    sum_to_one,
    sums_to,
)
from svyblend.core.tables.table import More, Table

_DIRECT = ("direct_lower", "direct_estimate", "direct_upper")


def _adds_up(cells: Cells) -> bool:
    """Those who lack an area count towards the whole, so with any of them the areas alone need not give it."""
    known = cells.table("area_cells" if "area_cells" in cells.tables else "area_variables")
    if any(known.null(name).any() for name in known.names if name in cells["by"][0].split(":")):
        return True
    whole = cells.table("estimates")
    released = dict(zip(whole.rows("outcome", "level", "by"), whole["estimate"], strict=True))
    gaps = cells["estimate"] - np.array([released[(*key, None)] for key in cells.rows("outcome", "level")])
    answers = cells.frame.groupby(["outcome", "level"], observed=True, dropna=False).ngroup().to_numpy()
    sums, sizes = (
        np.bincount(answers, cells["population"] * each) for each in (gaps, 1 + abs(cells["estimate"]))
    )
    return bool(close(sums, 0.0, sizes).all())


def _cover_the_areas(cells: Cells) -> bool:
    if not len(cells):
        return "raw_area_predictors" not in cells.tables
    levels = cells.table("area_variable_levels")
    areas = cells.distinct("area")
    return set(cells.counts("predictor", "category").values()) == {len(areas)} and any(
        levels["level"][levels["variable"] == name].tolist() == areas for name in levels.distinct("variable")
    )


def _cover_the_models(cells: Cells) -> bool:
    """An outcome that everyone answered alike has no model, and so no standard errors."""
    estimates = cells.table("area_estimates")
    return set(cells["outcome"]) >= set(estimates["outcome"][~estimates.null("se")])


TABLES = (
    *variable_tables("area_variable", "The variables in `[areas]`, with numbers cut into bands."),
    Table(
        "area_cells",
        "validate",
        "The reference, collapsed by the variables in `[areas]`.",
        {"cell_total": POSITIVE},
        more=More("one a variable", ANSWER, lambda c: c.table("area_variable_levels").distinct("variable")),
        relations=(
            recorded_levels_only("area_variable_levels", "variable"),
            Relation("unique", "its cells", "be distinct", lambda c: not c.frame.duplicated(c.more).any()),
            sums_to(
                "cell_total",
                "the reference's weight",
                lambda c: c.table("input_summary").value_of("area_population"),
            ),
        ),
        private=True,
    ),
    Table(
        "area_predictors",
        "validate",
        "What `[areas] predictors` says of each area; a column of words has a 0 or 1 for each category.",
        {"predictor": TEXT, "category": TEXT.or_null, "area": TEXT, "value": NUMBER},
        key=("predictor", "category", "area"),
        may_be_empty=True,
        relations=(Relation("complete", "area", "cover the areas for each predictor", _cover_the_areas),),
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
            Relation("total", "the areas", "add up to the released estimates", _adds_up, ("estimates",)),
        ),
    ),
    Table(
        "area_components",
        "areas",
        "The standard deviation of each random term: in logits for a share, and the outcome's units for a mean.",
        {**OUTCOME, "term": TEXT, "sd": NON_NEGATIVE},
        key=(*OUTCOME, "term"),
        may_be_empty=True,
        relations=(Relation("complete", "outcome", "cover the modelled outcomes", _cover_the_models),),
    ),
    Table(
        "area_quality",
        "areas",
        "The area model's cross-validated error, which `[checks]` judges.",
        MEASURES,
        key=("measure", "subject"),
        may_be_empty=True,
        relations=(
            counted("area_summary", "cross_validated"),
            refers("subject", "area_estimates", "outcome"),
        ),
    ),
    Table(
        "area_summary",
        "areas",
        "How many outcomes were estimated, and for how many the model could be cross-validated.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(includes("measure", "outcomes", "cross_validated"),),
    ),
)
