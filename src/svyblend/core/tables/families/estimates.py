"""The estimates. An error and its interval are null where there are no replicates, or one respondent."""

from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.tables.cells import Cells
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
from svyblend.core.tables.relations import (
    Relation,
    close,
    includes,
    ordered,
    refers,
    sum_to_one,
)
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


_WEIGHTS = {"both": "weight", "probability": "raked_weight", "nonprobability": "pseudo_weight"}


def _are_weighted_means(cells: Cells) -> Any:
    """The estimates for everyone, worked out again from the delivered weights."""
    outcomes, rows = cells.table("outcomes"), np.flatnonzero(cells.null("by"))
    means: dict[str, dict] = {}
    found, sizes = np.empty((2, len(rows)))
    for place, row in enumerate(rows):
        name, level, sample = (cells[column][row] for column in ("outcome", "level", "sample"))
        if name not in means:
            means[name] = _weighted_means(outcomes.stored(name), cells.table("weights")[_WEIGHTS[sample]])
        found[place], sizes[place] = means[name].get(level, (0, 1))
    return close(cells["estimate"][rows], found, sizes)


def _weighted_means(answers: Any, weights: np.ndarray) -> dict[str | None, tuple[float, float]]:
    """Each level's share, or under None the mean, with the size of the terms that it sums."""
    weights = np.where(np.isnan(weights) | pd.isna(answers), 0, weights)
    if answers.dtype.kind == "f":
        terms = np.where(weights > 0, answers, 0) * weights / weights.sum()
        return {None: (terms.sum(), np.abs(terms).sum())}
    levelled = answers if isinstance(answers, pd.Categorical) else pd.Categorical(answers)
    shares = np.bincount(levelled.codes + np.intp(1), weights)[1:] / weights.sum()
    return {level: (share, 1) for level, share in zip(levelled.categories.tolist(), shares, strict=False)}


def _cover_the_numbers(cells: Cells) -> bool:
    numbers = {
        (row[0], *row[2:]) for row in cells.table("estimates").counts(*OUTCOME, *GROUP) if row[1] is None
    }
    asked = cells.table("estimate_summary").value_of("quantiles")
    return cells.counts("outcome", *GROUP) == dict.fromkeys(numbers if asked else (), asked)


def _cover_the_pairs(cells: Cells) -> Any:
    """Each pair of groups that answered, or among many groups each with the first, if that one answered."""
    pairs, levels = cells.counts(*OUTCOME, "by"), cells.table("group_levels").counts("variable")
    return [
        pairs[key] in (groups * (groups - 1) // 2, groups - 1)
        or (not pairs[key] and groups < levels[key[2:]])
        for key, groups in cells.table("estimates").counts(*OUTCOME, "by").items()
        if key[2] is not None
    ]


def _cover_the_blended(cells: Cells) -> bool:
    estimates = cells.table("estimates")
    blended = estimates.null("by") & (estimates["sample"] == "both")
    return set(cells.rows(*OUTCOME)) >= set(
        zip(estimates["outcome"][blended], estimates["level"][blended], strict=True)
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
            sum_to_one("estimate", "outcome", *GROUP),
            Relation("formula", "estimate", "equal the weighted mean", _are_weighted_means),
            IN_INTERVAL,
            shares_within("estimate", "lower", "upper", "probability_estimate"),
            refers("outcome level", "outcome_levels", "variable level", every=True),
            KNOWN_GROUP,
        ),
    ),
    Table(
        "estimate_summary",
        "estimate",
        "The intervals' confidence, and how many quantiles the study asks for.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(includes("measure", "confidence", "quantiles"),),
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
        relations=(
            Relation("complete", "its rows", "cover each number's groups", _cover_the_numbers),
            IN_INTERVAL,
        ),
        key=("outcome", "quantile", "by", "group"),
    ),
    Table(
        "differences",
        "estimate",
        "`group` less `other_group`.",
        {**OUTCOME, "by": TEXT, "group": TEXT, "other_group": TEXT, **INTERVAL, "p_value": SHARE.or_null},
        key=(*OUTCOME, *GROUP, "other_group"),
        may_be_empty=True,
        relations=(
            Relation("complete", "its rows", "cover the pairs of groups", _cover_the_pairs),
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
            Relation("complete", "its rows", "cover the blended estimates", _cover_the_blended),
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
        relations=(
            refers("outcome level", "outcome_models", every=True),
            IN_INTERVAL,
            shares_within("estimate", "lower", "upper"),
        ),
    ),
)
