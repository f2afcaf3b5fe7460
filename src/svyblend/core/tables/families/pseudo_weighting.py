"""How the pseudo-weights were made: matches, propensities and what they cover."""

from typing import Any

import numpy as np

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import FLAG, NON_NEGATIVE, NUMBER, POSITIVE, POSITIVE_COUNT, SHARE, TEXT
from svyblend.core.tables.relations import (
    Relation,
    close,
    counted,
    includes,
)
from svyblend.core.tables.table import More, Table


def _places(matches: Cells, column: str, *, probability: bool) -> np.ndarray:
    """Each id's place in its sample, or -1."""
    respondents = matches.table("respondents")
    ids = respondents.frame.loc[respondents.probability == probability, ["id"]].set_index("id").index
    return ids.get_indexer(matches.stored(column))


def _shares_are_whole(matches: Cells) -> Any:
    opt_in = np.count_nonzero(~matches.table("respondents").probability)
    totals = np.bincount(_places(matches, "id", probability=False) + 1, matches["share"], opt_in + 1)
    return close(totals, np.arange(opt_in + 1) > 0)


def _are_those_without_a_match(cells: Cells) -> bool:
    respondents = cells.table("respondents")
    donors = np.unique(_places(cells.table("matches"), "donor_id", probability=True))
    return (
        len(cells) + len(donors) == respondents.probability.sum()
        and not np.isin(_places(cells, "id", probability=True), donors).any()
    )


def _cover_the_selected(cells: Cells) -> bool:
    ranking = cells.table("feature_ranking")
    return set(cells["variable"]) == set(ranking["variable"][ranking["selected"]])


def vendor_columns(cells: Cells) -> list[str]:
    vendors = cells.table("respondents").frame["vendor"].nunique()
    return [f"vendor_{number + 1}" for number in range(vendors or 1)]


TABLES = (
    Table(
        "coverage",
        "pseudo_weights",
        "Whether the pseudo-weights stand for a probability row, and whether no opt-in row is near it.",
        {"represented": FLAG, "uncovered": FLAG},
        respondents="probability",
    ),
    Table(
        "matches",
        "pseudo_weights",
        "Each opt-in row's donor.",
        {"id": TEXT, "donor_id": TEXT, "distance": SHARE, "ties": POSITIVE_COUNT, "share": SHARE},
        relations=(
            Relation(
                "aligned",
                "id",
                "follow the respondents' order",
                lambda cells: np.diff(_places(cells, "id", probability=False)) >= 0,
            ),
            Relation("total", "share", "sum to 1 for each opt-in row", _shares_are_whole),
            Relation(
                "reference",
                "donor_id",
                "be a probability row",
                lambda cells: _places(cells, "donor_id", probability=True) >= 0,
            ),
        ),
    ),
    Table(
        "unmatched",
        "pseudo_weights",
        "Probability rows that no opt-in row took, with the distance to the nearest one.",
        {"distance": SHARE, "uncovered": FLAG},
        respondents="some",
        relations=(
            Relation("complete", "id", "be the probability rows without a match", _are_those_without_a_match),
        ),
    ),
    Table(
        "vendor_propensities",
        "pseudo_weights",
        "Each vendor's model.",
        respondents="probability",
        more=More("one a vendor", SHARE, vendor_columns),
    ),
    Table(
        "covariate_scales",
        "pseudo_weights",
        "How `auto` standardises numbers.",
        {"variable": TEXT, "centre": NUMBER, "scale": POSITIVE},
        key=("variable",),
        relations=(Relation("reference", "variable", "be the selected covariates", _cover_the_selected),),
    ),
    Table(
        "propensities",
        "pseudo_weights",
        "The fitted chance of being opt-in.",
        {"propensity": SHARE},
        respondents="all",
    ),
    Table(
        "propensity_fit",
        "pseudo_weights",
        "Each row's weight in the fit of a flexible propensity, from which the replicates step.",
        {"fit_weight": NON_NEGATIVE},
        respondents="all",
    ),
    Table(
        "tuning",
        "pseudo_weights",
        "The grid and its scores.",
        {"setting": TEXT, "criterion": TEXT, "score": NON_NEGATIVE.or_null, "chosen": FLAG},
        relations=(
            Relation("total", "chosen", "mark one setting", lambda cells: cells["chosen"].sum() == 1),
            counted("pseudo_weight_summary", "settings_tried"),
        ),
        key=("setting",),
    ),
    Table(
        "model_parameters",
        "pseudo_weights",
        "The chosen propensity model.",
        {"term": TEXT, "value": NUMBER},
        may_be_empty=True,
        key=("term", "value"),
        relations=(counted("pseudo_weight_summary", "model_terms"),),
    ),
    Table(
        "pseudo_weight_summary",
        "pseudo_weights",
        "Bandwidth, tie rate and such.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(includes("measure", "uncovered_rows", "uncovered_share"),),
    ),
)
