"""The reference, as cells of the population."""

from svyblend.core.tables.columns import (
    ANSWER,
    COUNT,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    POSITIVE_COUNT,
    TEXT,
    between,
    one_of,
)
from svyblend.core.tables.relations import Relation, includes, sums_to
from svyblend.core.tables.table import More, Table

_OF_CELLS = Relation(
    "reference", "cell", "be a row of reference_cells", lambda c: c["cell"] < len(c.table("reference_cells"))
)

TABLES = (
    Table(
        "reference_cells",
        "validate",
        "The reference, collapsed by the variables that the weighting uses: each cell's total and rows.",
        {"total": POSITIVE, "rows": POSITIVE_COUNT},
        more=More("one a variable", ANSWER, lambda c: c.table("reference_levels").distinct("variable")),
        relations=(
            sums_to(
                "total",
                "the population",
                lambda c: dict(c.table("reference_summary").rows("measure", "value"))["population"],
            ),
        ),
        private=True,
    ),
    Table(
        "reference_levels",
        "validate",
        "The levels of the reference's variables, in order; one row for a number.",
        {"variable": TEXT, "kind": one_of("numeric", "ordinal", "nominal"), "level": TEXT.or_null},
        key=("variable", "level"),
    ),
    Table(
        "reference_summary",
        "validate",
        "The reference's rows, cells and effective size, and whether it counts as a sample.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(includes("measure", "rows", "cells", "population", "sampled", "effective_size"),),
    ),
    Table(
        "reference_margins",
        "validate",
        "Each cell's level of each margin that comes from the reference, or null.",
        more=More("one a margin", TEXT.or_null),
        relations=(
            Relation(
                "rows",
                "its rows",
                "be those of reference_cells",
                lambda c: len(c) == len(c.table("reference_cells")),
            ),
        ),
        private=True,
    ),
    Table(
        "reference_errors",
        "validate",
        "For a reference that is a sample: each independent unit's part in the error of each cell's total.",
        {"cell": COUNT, "stratum": between(-1), "unit": COUNT, "error": NUMBER},
        relations=(_OF_CELLS,),
        private=True,
    ),
    Table(
        "reference_rows",
        "pseudo_weights",
        "The rows that stand in for the reference in the propensity model, each with its cell.",
        {"cell": COUNT, "end": POSITIVE, "weight": POSITIVE},
        relations=(
            _OF_CELLS,
            sums_to("weight", "the population", lambda c: c.table("reference_cells")["total"].sum()),
        ),
        private=True,
    ),
    Table(
        "reference_fit_*",
        "pseudo_weights",
        "The table of that name, with the reference's stand-ins as its probability rows.",
        more=More("as in that table"),
        private=True,
    ),
)
