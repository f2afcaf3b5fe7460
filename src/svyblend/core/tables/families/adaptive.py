"""The evidence that the composite of `auto` weighs, and the choices that it holds."""

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import FLAG, NON_NEGATIVE, NUMBER, POSITIVE, POSITIVE_COUNT, SHARE, TEXT
from svyblend.core.tables.families.pseudo_weighting import vendor_columns
from svyblend.core.tables.relations import (
    Relation,
    counted,
    includes,
    measured,
    refers,
    sums_to,
)
from svyblend.core.tables.table import More, Table


def _cover_each_vendor(cells: Cells) -> bool:
    return set(cells.counts("outcome", "level").values()) == {len(vendor_columns(cells))}


def _can_gauge_bias(cells: Cells) -> bool:
    """There are questions that only the opt-in sample was asked, and shared ones to gauge their bias by."""
    asked = cells.table("question_levels")
    return (asked["in_probability"] & asked["in_nonprobability"]).any() and not asked["in_probability"].all()


TABLES = (
    Table(
        "vendor_reach",
        "pseudo_weights",
        "For `auto`: whether each respondent is of a kind that the vendor sampled.",
        {},
        more=More("one a vendor", FLAG, vendor_columns),
        respondents="all",
    ),
    Table(
        "question_cuts",
        "composite",
        "For `auto`: the points at which each number's distribution is compared.",
        {"question": TEXT, "cut": NUMBER},
        key=("question", "cut"),
        may_be_empty=True,
        relations=(counted("blend_plan", "question_cuts"),),
    ),
    Table(
        "outcome_shares",
        "composite",
        "For `auto`: each shared answer's gap, the opt-in share that it allows, and the share's stand-in in "
        "replicates.",
        {
            "outcome": TEXT,
            "level": TEXT.or_null,
            "vendor": TEXT.or_null,
            "gap": NUMBER,
            "se": POSITIVE,
            "z": NUMBER,
            "opt_in_share": SHARE,
            "slope": NUMBER,
            "target": NUMBER,
        },
        key=("outcome", "level", "vendor"),
        relations=(
            Relation("complete", "vendor", "cover the vendors for each answer", _cover_each_vendor),
            refers("outcome", "question_levels", "variable"),
        ),
    ),
    Table(
        "steered_cells",
        "composite",
        "For `auto`: the groups in which a question's gap stands out, and which keep the probability sample's "
        "answers.",
        {"question": TEXT, "by": TEXT, "group": TEXT},
        key=("question", "by", "group"),
        may_be_empty=True,
        relations=(counted("blend_plan", "steered_cells"), refers("question", "question_levels", "variable")),
    ),
    Table(
        "blend_rows",
        "composite",
        "For `auto`: the opt-in share among people like each respondent, that of an opt-in respondent's own "
        "vendor, and the tilt that takes the answers' bias out of its pseudo-weight.",
        {"opt_in_share": SHARE, "vendor_share": SHARE, "tilt": NON_NEGATIVE},
        respondents="all",
    ),
    Table(
        "blend_plan",
        "composite",
        "For `auto`: how far replicates swing the shares, the bias of opt-in-only questions in standard "
        "deviations, and how many cuts and steered cells there are.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(includes("measure", "swing"), measured("opt_in_only_bias", _can_gauge_bias)),
    ),
    Table(
        "protection",
        "composite",
        "For `auto`: whether the weights protect each column from the opt-in sample's bias, and why. `bias_sd` is "
        "what the replicates of `pseudo_weight` allow for in a question that only the opt-in sample was asked.",
        {"variable": TEXT, "protected": FLAG, "reason": TEXT, "bias_sd": NON_NEGATIVE.or_null},
        key=("variable",),
        may_be_empty=True,
        relations=(refers("variable", "column_roles", every=True),),
    ),
    Table(
        "vendors",
        "composite",
        "For `auto` with several vendors: each one's share of the delivered weight.",
        {"vendor": TEXT, "n": POSITIVE_COUNT, "effective_size": NON_NEGATIVE, "share": SHARE},
        key=("vendor",),
        relations=(
            sums_to("n", "the opt-in rows", lambda cells: (~cells.table("respondents").probability).sum()),
            sums_to("share", "the opt-in share", lambda cells: cells.table("blend").value_of("opt_in_share")),
        ),
    ),
)
