"""Everyone drawn, those excluded, and the adjustment for nonresponse."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svyblend.core.dispositions import DISPOSITIONS, INELIGIBLE, NONRESPONDENTS, RESPONDENTS, UNKNOWN
from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import (
    ANSWER,
    COUNT,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    POSITIVE_COUNT,
    SHARE,
    SOURCE,
    TEXT,
    between,
    one_of,
)
from svyblend.core.tables.families.diagnostics import MEASURES
from svyblend.core.tables.relations import Relation, counted, includes, ordered, sum_to_one, sums_to
from svyblend.core.tables.table import More, Table

_KEY = {"source": SOURCE, "id": TEXT}
_STEP = one_of("eligibility", "nonresponse")


def _responded(cells: Cells) -> np.ndarray:
    return cells.table("drawn").frame["disposition"].isin(RESPONDENTS).to_numpy()


def _are_the_respondents(cells: Cells) -> bool:
    respondents, responded = cells.table("respondents"), _responded(cells)
    return cells.stored("id")[responded].equals(respondents.stored("id")[respondents.probability])


def _have_no_weight(cells: Cells) -> bool:
    respondents = cells.table("respondents")
    ids = (
        [each.stored("id")[each.probability == sample] for each in (cells, respondents)]
        for sample in (True, False)
    )
    return not any(pc.any(pc.is_in(pa.array(kept), pa.array(excluded))).as_py() for excluded, kept in ids)


def _count_the_exclusions(cells: Cells) -> bool:
    """The probability sample's exclusions also hold its nonrespondents."""
    listed = cells.table("exclusions").probability if "exclusions" in cells.tables else np.empty(0, bool)
    excluded, own = cells["excluded"], cells.probability
    return excluded[~own].sum() == (~listed).sum() and excluded[own].sum() <= listed.sum()


def _measure_the_screened(cells: Cells) -> bool:
    screened = cells.table("screening").rows("source", "vendor")
    return set(cells["subject"]).issuperset(", ".join(filter(None, each)) for each in screened)


def _cover_the_outcomes(cells: Cells) -> bool:
    return not len(cells) or set(cells["outcome"]) == set(cells.table("outcome_levels")["variable"])


def _adjusting_steps(cells: Cells) -> dict[str, int]:
    """The steps that lose anybody, each with the cases that it starts from."""
    cases = dict(cells.table("dispositions").rows("disposition", "cases"))
    everyone, lost = sum(cases.values()), sum(cases[name] for name in NONRESPONDENTS)
    steps = {"eligibility": everyone} if cases[UNKNOWN] else {}
    return steps | ({"nonresponse": everyone - cases[UNKNOWN] - cases[INELIGIBLE]} if lost else {})


def _steps_in(cells: Cells, table: str) -> set[str]:
    return set(cells.table(table)["step"]) if table in cells.tables else set()


def _hold_every_case(cells: Cells) -> bool:
    """A step has no classes only if it inverts a model's propensities, and then no modelled step has any."""
    classed, modelled = _steps_in(cells, "response_classes"), _steps_in(cells, "response_model")
    steps = _adjusting_steps(cells)
    wanted = steps.keys() if classed & modelled else steps.keys() - modelled
    return classed == wanted and all(
        cells["cases"][cells["step"] == step].sum() == steps[step] for step in wanted
    )


def _numbers_stay_numbers(cells: Cells) -> bool:
    numbers = sum(cells.stored(name).dtype.kind == "f" for name in cells.more)
    return numbers == cells.table("input_summary").value_of("frame_numbers")


def _cover_the_steps(cells: Cells) -> bool:
    """Only the first step can have classes of its own in place of the model."""
    return "nonresponse" in cells["step"] or "nonresponse" not in _adjusting_steps(cells)


def _cover_the_frame(cells: Cells) -> bool:
    """A variable that no respondent has may be left out."""
    variables, responded = cells.table("drawn_variables"), _responded(cells)
    return set(cells["variable"]) >= {
        name for name in variables.more if not variables.null(name)[responded].all()
    }


_AS_DRAWN = Relation(
    "aligned",
    "id",
    "follow the rows of drawn",
    lambda cells: cells.stored("id").equals(cells.table("drawn").stored("id")),
    ("drawn",),
)


def _adjusted(step: str, about: str, before: str, column: str) -> Table:
    def never_less(cells: Cells) -> np.ndarray:
        return cells[f"{step}_weight"] >= cells.table(before)[column][: len(cells)] * (1 - 1e-9)

    grows = Relation("order", f"{step}_weight", f"be at least {column}", never_less, (before,))
    columns = {f"{step}_weight": POSITIVE}
    return Table(
        f"{step}_weights", "nonresponse", about, columns, respondents="probability", relations=(grows,)
    )


TABLES = (
    Table(
        "exclusions",
        "validate",
        "The rows of the files that have no weight, each with its screening rule or its disposition.",
        {**_KEY, "vendor": TEXT.or_null, "base_weight": POSITIVE.or_null, "rule": TEXT, "reason": TEXT},
        key=("source", "id"),
        relations=(Relation("reference", "id", "be no respondent's", _have_no_weight, ("respondents",)),),
    ),
    Table(
        "screening",
        "validate",
        "For each rule and vendor: the rows screened, those that it flags, and those that no earlier rule did.",
        {
            "source": SOURCE,
            "vendor": TEXT.or_null,
            "rule": TEXT,
            **dict.fromkeys(("screened", "flagged", "excluded"), COUNT),
        },
        key=("source", "vendor", "rule"),
        relations=(
            Relation("total", "excluded", "count the exclusions", _count_the_exclusions),
            ordered("excluded", "flagged", "screened"),
        ),
    ),
    Table(
        "screening_quality",
        "validate",
        "The excluded shares, which `[checks]` judges.",
        MEASURES,
        key=("measure", "subject"),
        relations=(Relation("complete", "subject", "cover those screened", _measure_the_screened),),
    ),
    Table(
        "unscreened_estimates",
        "unscreened",
        "The estimates from weighting with nobody screened out; empty if that fails, or nobody was.",
        {"outcome": TEXT, "level": TEXT.or_null, "n": COUNT, "estimate": NUMBER.or_null},
        key=("outcome", "level"),
        may_be_empty=True,
        relations=(
            Relation("complete", "outcome", "cover the outcomes", _cover_the_outcomes),
            sum_to_one("estimate", "outcome"),
            counted("unscreened_summary", "estimates"),
        ),
    ),
    Table(
        "unscreened_summary",
        "unscreened",
        "How many estimates the weighting with nobody screened out gave.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(includes("measure", "estimates"),),
    ),
    Table(
        "drawn",
        "validate",
        "Everyone drawn for the probability sample, in order of id.",
        {
            **_KEY,
            "base_weight": POSITIVE,
            "stratum": TEXT.or_null,
            "psu": TEXT.or_null,
            "disposition": one_of(*DISPOSITIONS),
        },
        key=("id",),
        relations=(
            Relation(
                "aligned", "disposition", "mark the respondents", _are_the_respondents, ("respondents",)
            ),
        ),
    ),
    Table(
        "drawn_variables",
        "validate",
        "The variables of `[nonresponse]`, for everyone drawn.",
        _KEY,
        more=More("one a variable", ANSWER),
        relations=(
            _AS_DRAWN,
            counted("input_summary", "frame_variables", columns=True),
            Relation(
                "types", "its columns", "hold as many numbers as input_summary says", _numbers_stay_numbers
            ),
        ),
    ),
    Table(
        "drawn_replicates",
        "validate",
        "The file's own replicate weights, for everyone drawn.",
        _KEY,
        more=More("one a replicate", NUMBER),
        relations=(_AS_DRAWN, counted("input_summary", "replicate_weights", columns=True)),
    ),
    _adjusted("eligibility", "The weights after unknown eligibility.", "respondents", "base_weight"),
    _adjusted("nonresponse", "The weights after nonresponse.", "eligibility_weights", "eligibility_weight"),
    Table(
        "dispositions",
        "nonresponse",
        "The cases drawn and their base weight, by what became of them.",
        {"disposition": one_of(*DISPOSITIONS), "cases": COUNT, "weight": NON_NEGATIVE},
        key=("disposition",),
        relations=(
            sums_to("cases", "the rows of drawn", lambda cells: len(cells.table("drawn")), ("drawn",)),
        ),
    ),
    Table(
        "response_rates",
        "nonresponse",
        "AAPOR's outcome rates, by count and by base weight; `e` is the eligible share of the unknown cases.",
        {"rate": TEXT, "unweighted": SHARE, "weighted": SHARE},
        key=("rate",),
        relations=(includes("rate", "RR1", "RR3", "e"),),
    ),
    Table(
        "response_classes",
        "nonresponse",
        "Each step's classes: the cases, those kept, their weighted share, and its inverse.",
        {
            "step": _STEP,
            "class": TEXT,
            "cases": POSITIVE_COUNT,
            "kept": POSITIVE_COUNT,
            "rate": SHARE,
            "factor": between(1 - 1e-9),
        },
        relations=(
            ordered("kept", "cases"),
            Relation("total", "cases", "sum to each step's", _hold_every_case),
        ),
        key=("step", "class", "rate"),
    ),
    Table(
        "response_model",
        "nonresponse",
        "Each step's logistic coefficients; a number's is per standard deviation.",
        {"step": _STEP, "term": TEXT, "value": NUMBER},
        key=("step", "term", "value"),
        relations=(Relation("complete", "step", "cover the modelled steps", _cover_the_steps),),
    ),
    Table(
        "response_balance",
        "nonresponse",
        "Shares and means among the eligible cases, and among the `n` respondents before and after adjusting.",
        {
            "variable": TEXT,
            "level": TEXT.or_null,
            "n": COUNT,
            **dict.fromkeys(("eligible", "respondents", "adjusted"), NUMBER),
        },
        key=("variable", "level", "eligible"),
        relations=(
            Relation("complete", "variable", "cover the frame's variables", _cover_the_frame),
            sum_to_one("eligible", "variable"),
        ),
    ),
    Table(
        "response_quality",
        "nonresponse",
        "The largest factor, which `[checks]` judges.",
        MEASURES,
        key=("measure", "subject"),
    ),
)
