"""The questions that the samples share, declared or not."""

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import SOURCE, TEXT, one_of
from svyblend.core.tables.families.validated import variable_tables
from svyblend.core.tables.relations import (
    Relation,
)
from svyblend.core.tables.table import Table

ROLES = (
    *("question", "partly asked", "recode", "covariate", "opt-in only", "probability only"),
    *("incomparable", "not a question", "ignored"),
)
REMAINDER = " (in skipped groups)"
"""Ends the name of a partly asked question's answers in the groups that only the opt-in sample asked."""


def _cover_the_questions(cells: Cells) -> bool:
    return set(cells["variable"]).issuperset(cells.table("question_levels")["variable"])


def _cover_the_partly_asked(cells: Cells) -> bool:
    roles = cells.table("column_roles")
    return set(cells["variable"]) == set(roles["variable"][roles["role"] == "partly asked"])


TABLES = (
    *variable_tables(
        "question", "The shared and the opt-in-only questions; null in any group that one sample skipped."
    ),
    Table(
        "column_roles",
        "validate",
        "What each outcome and each column of the opt-in file is to the weighting, and why.",
        {"variable": TEXT, "role": one_of(*ROLES), "reason": TEXT},
        key=("variable",),
        may_be_empty=True,
        relations=(Relation("complete", "variable", "cover the questions", _cover_the_questions),),
    ),
    Table(
        "skipped_groups",
        "validate",
        "The groups that the sample `source` did not ask a shared question, though the other did.",
        {"variable": TEXT, "source": SOURCE, "by": TEXT, "group": TEXT},
        key=("variable", "source", "by", "group"),
        may_be_empty=True,
        relations=(
            Relation("complete", "variable", "be the partly asked questions", _cover_the_partly_asked),
        ),
    ),
)
