"""The reference, as cells of the population."""

from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.tables.cells import Cells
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
from svyblend.core.tables.families import adaptive, models, pseudo_weighting
from svyblend.core.tables.families.validated import recorded_levels_only
from svyblend.core.tables.relations import (
    Relation,
    close,
    counted,
    includes,
    sums_to,
)
from svyblend.core.tables.table import More, Table

_OF_CELLS = Relation(
    "reference", "cell", "be a row of reference_cells", lambda c: c["cell"] < len(c.table("reference_cells"))
)


_PREDICTIONS = More(
    "one a model", NUMBER, lambda c: c.table("reference_fit_outcome_models").distinct("column")
)


def _beside_stand_ins(table: Table) -> Table:
    """The method's own table, in a design whose probability rows are the reference's stand-ins."""

    def aligned(cells: Cells) -> bool:
        ids = [str(number) for number in range(len(cells.table("reference_rows")))]
        ids += cells.table("respondents")["id"].tolist() if table.respondents == "all" else []
        return cells["id"].tolist() == ids

    follows = Relation("aligned", "id", "follow the stand-ins, and then any respondents", aligned)
    own = table.relations if table.name == "covariate_scales" else ()  # The others' speak of respondents.
    return replace(
        table,
        name=f"reference_fit_{table.name}",
        stage="pseudo_weights",
        respondents=None,
        more=_PREDICTIONS if table.name == "predictions" else table.more,
        may_be_empty=table.may_be_empty or table.respondents == "some",
        relations=(follows,) if table.respondents in ("all", "probability") else own,
        private=True,
    )


_FITTED = (*models.TABLES, *pseudo_weighting.TABLES, *adaptive.TABLES)
ABOUT_THE_MODEL = ("feature_ranking", "tuning", "model_parameters", "pseudo_weight_summary")
"""They hold no rows of stand-ins, and keep their names."""


def _give_the_targets(cells: Cells) -> bool:
    totals, targets = cells.table("reference_cells")["total"], cells.table("targets")
    for name in cells.more:
        own = targets["margin"] == name
        found = np.bincount(
            pd.Index(targets["level"][own]).get_indexer(cells.stored(name)) + 1, totals, own.sum() + 1
        )[1:]
        if not close(found / found.sum(), targets["total"][own] / targets["total"][own].sum()).all():
            return False
    return True


def _cover_the_cells(cells: Cells) -> bool:
    """PSUs share out each cell's total. Other units are every cell's replicates, or the cells themselves."""
    totals = cells.table("reference_cells")["total"]
    if cells["unit"].max() + 1 != cells.table("reference_summary").value_of("error_units"):
        return False
    if cells["stratum"][0] >= 0:
        return close(np.bincount(cells["cell"], cells["error"], len(totals)), totals).all()
    return np.ptp(np.bincount(cells["cell"], minlength=len(totals))) == 0


TABLES = (
    Table(
        "reference_cells",
        "validate",
        "The reference, collapsed by the variables that the weighting uses: each cell's total and rows.",
        {"total": POSITIVE, "rows": POSITIVE_COUNT},
        more=More("one a variable", ANSWER, lambda c: c.table("reference_levels").distinct("variable")),
        relations=(
            recorded_levels_only("reference_levels", "variable"),
            sums_to(
                "total",
                "the population",
                lambda c: c.table("reference_summary").value_of("population"),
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
        "The reference's rows, cells, effective size, margins and units of error, and whether it counts as a sample.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(
            includes(
                "measure",
                "rows",
                "cells",
                "population",
                "sampled",
                "effective_size",
                "margins",
                "error_units",
            ),
        ),
    ),
    Table(
        "reference_margins",
        "validate",
        "Each cell's level of each margin that comes from the reference, or null.",
        more=More("one a margin", TEXT.or_null),
        relations=(
            Relation("total", "each margin", "share the population as its targets do", _give_the_targets),
            counted("reference_summary", "margins", columns=True),
            Relation(
                "aligned",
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
        relations=(
            _OF_CELLS,
            Relation("complete", "its rows", "cover the units and cells", _cover_the_cells),
        ),
        private=True,
    ),
    Table(
        "reference_rows",
        "pseudo_weights",
        "The rows that stand in for the reference in the propensity model, each with its cell.",
        {"cell": COUNT, "end": POSITIVE, "weight": POSITIVE},
        relations=(
            Relation("aligned", "end", "rise", lambda c: np.diff(c["end"]) >= 0),
            _OF_CELLS,
            sums_to("weight", "the population", lambda c: c.table("reference_cells")["total"].sum()),
        ),
        private=True,
    ),
    *(
        _beside_stand_ins(table)
        for table in _FITTED
        if table.stage != "composite" and table.name not in ABOUT_THE_MODEL
    ),
    Table(
        "reference_fit_*",
        "pseudo_weights",
        "The table of that name, with the reference's stand-ins as its probability rows.",
        more=More("as in that table"),
        private=True,
    ),
)
