"""The respondents, their typed answers and the population's margins."""

from typing import Any

import numpy as np

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import (
    ANSWER,
    FLAG,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    POSITIVE_COUNT,
    SOURCE,
    TEXT,
    one_of,
)
from svyblend.core.tables.relations import Relation, close, counted, includes
from svyblend.core.tables.table import More, Table


def margin_totals(targets: Cells) -> np.ndarray:
    return np.array(
        [targets["total"][targets["margin"] == name].sum() for name in targets.distinct("margin")]
    )


def recorded_levels_only(dictionary: str, variable: str) -> Relation:
    def holds(cells: Cells) -> Any:
        levels: dict[str, set] = {}
        for name, level in cells.table(dictionary).rows(variable, "level"):
            levels.setdefault(name, set()).add(level)
        return np.array([_within(cells, name, levels[name]) for name in cells.more], bool)

    return Relation("levels", "each column", "hold numbers or its recorded levels", holds, (dictionary,))


def _within(cells: Cells, name: str, levels: set) -> bool:
    stored = cells.stored(name)
    if levels == {None}:
        return stored.dtype.kind == "f"
    if hasattr(stored, "categories") and levels.issuperset(stored.categories.tolist()):
        return True
    return levels.issuperset(cells[name][~cells.null(name)].tolist())


def variable_tables(role: str, about: str) -> tuple[Table, Table]:
    dictionary = f"{role}_levels"
    return (
        Table(
            f"{role}s",
            "validate",
            about,
            respondents="all",
            more=More("one a variable", ANSWER, lambda cells: cells.table(dictionary).distinct("variable")),
            relations=(recorded_levels_only(dictionary, "variable"),),
        ),
        Table(
            dictionary,
            "validate",
            f"The levels of the {role}s, in order; one row for a number.",
            {
                "variable": TEXT,
                "kind": one_of("numeric", "ordinal", "nominal"),
                "level": TEXT.or_null,
                "in_probability": FLAG,
                "in_nonprobability": FLAG,
            },
            key=("variable", "level"),
            may_be_empty=True,
            relations=(
                Relation(
                    "formula",
                    "level",
                    "be null for a number",
                    lambda cells: cells.null("level") | (cells["kind"] != "numeric"),
                ),
            ),
        ),
    )


TABLES = (
    Table(
        "respondents",
        "validate",
        "The samples' design: probability rows first, each sample in order of id. Null where undeclared.",
        {
            "source": SOURCE,
            "id": TEXT,
            "base_weight": POSITIVE.or_null,
            "stratum": TEXT.or_null,
            "psu": TEXT.or_null,
            "vendor": TEXT.or_null,
        },
        key=("source", "id"),
        relations=(
            Relation(
                "order",
                "source",
                "put the probability rows first",
                lambda cells: cells.probability[:-1] >= cells.probability[1:],
            ),
            Relation(
                "not_missing",
                "base_weight",
                "be there for each probability row",
                lambda cells: ~(cells.probability & cells.null("base_weight")),
            ),
        ),
    ),
    *variable_tables("covariate", "Typed covariates."),
    *variable_tables("outcome", "Typed outcomes; null where not asked."),
    *variable_tables("group", "The variables in `[estimates] by`."),
    Table(
        "margins",
        "validate",
        "Each row's level of each margin, or null.",
        respondents="all",
        more=More("one a margin", TEXT.or_null, lambda cells: cells.table("targets").distinct("margin")),
        relations=(recorded_levels_only("targets", "margin"),),
    ),
    Table(
        "targets",
        "validate",
        "Population totals; every margin has the same sum. Caps hold within the levels marked `domain`.",
        {"margin": TEXT, "level": TEXT, "total": NON_NEGATIVE, "domain": FLAG},
        key=("margin", "level"),
        may_be_empty=True,
        relations=(
            Relation(
                "total",
                "total",
                "have the same sum in every margin",
                lambda cells: close(totals := margin_totals(cells), totals[:1]),
            ),
        ),
    ),
    Table(
        "supplied_replicates",
        "validate",
        "The file's own replicate weights.",
        respondents="probability",
        more=More("one a replicate", NUMBER),
        relations=(counted("input_summary", "replicate_weights", columns=True),),
    ),
    Table(
        "preparation",
        "validate",
        "Each change made to the data.",
        {"source": TEXT, "variable": TEXT, "action": TEXT, "detail": TEXT, "rows": POSITIVE_COUNT},
        key=("source", "variable", "action", "detail", "rows"),
        may_be_empty=True,
        relations=(counted("input_summary", "changes"),),
    ),
    Table(
        "input_summary",
        "validate",
        "How many changes, supplied replicates and frame variables were found, and the population of the areas.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(
            includes("measure", "changes", "replicate_weights", "frame_variables", "area_population"),
        ),
    ),
)
