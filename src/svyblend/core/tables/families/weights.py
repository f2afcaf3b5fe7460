"""The weights at each stage, and their replicates."""

from typing import Any

import numpy as np

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import NON_NEGATIVE, POSITIVE, TEXT, between
from svyblend.core.tables.families.validated import margin_totals
from svyblend.core.tables.relations import (
    Relation,
    close,
    equals,
    includes,
    refers,
    sums_to,
)
from svyblend.core.tables.table import More, Table
from svyblend.methods.replication import SPREAD


def _population(cells: Cells) -> float:
    if "targets" in cells.tables and len(targets := cells.table("targets")):
        return margin_totals(targets)[0]
    if "nonresponse_weights" in cells.tables:
        return cells.table("nonresponse_weights")["nonresponse_weight"].sum()
    return (
        np.nansum(cells.table("respondents")["base_weight"]) or cells.table("reference_cells")["total"].sum()
    )


def _copied(column: str, *tables: str, probability: bool) -> Relation:
    """`tables` may hold the column, the latest first."""

    def holds(cells: Cells) -> Any:
        if not probability and "protection" in cells.tables:
            return True  # The composite of `auto` makes the last adjustment itself.
        latest = next((cells.table(name)[column] for name in tables if name in cells.tables), np.empty(0))
        own = cells.probability == probability
        return close(cells[column][own], latest).all() and cells.null(column)[~own].all()

    return Relation("formula", column, "equal that after the sample's last adjustment", holds)


def _ends_in_weights(cells: Cells) -> bool:
    return set(dict(cells.rows("source", "table_name")).values()) == {"weights"}


def _are_all_there(cells: Cells) -> bool:
    """A lost replicate would lower every variance."""
    if cells["method"][0] == "supplied":
        supplied = "drawn_replicates" if "drawn_replicates" in cells.tables else "supplied_replicates"
        return len(cells) == len(cells.table(supplied).more)
    return cells["method"][0] != "bootstrap" or close(cells["scale"].sum() * SPREAD**2, 1)


def _chunk_replicates(cells: Cells) -> list[str]:
    plan = cells.table("replicate_scales")
    return plan["replicate"][plan["chunk"] == cells.name.rpartition("_")[2]].tolist()


_REPLICATES = More("one a replicate", NON_NEGATIVE, _chunk_replicates)


def _sum_as_delivered(cells: Cells) -> Any:
    """In each replicate, the probability sample's own weights stand for the same population as the delivered ones."""
    delivered = cells.table(cells.name.replace("_sample", ""))
    rows = slice(np.count_nonzero(cells.probability))
    sums = np.array([(cells[name][rows].sum(), delivered[name].sum()) for name in cells.more])
    return close(*sums.T)


TABLES = (
    Table(
        "raked_weights",
        "rake",
        "The probability sample's weights.",
        {"raked_weight": NON_NEGATIVE},
        respondents="probability",
        relations=(sums_to("raked_weight", "the population", _population),),
    ),
    # Inverse propensities, as published, need not sum to the population.
    Table(
        "pseudo_weights",
        "pseudo_weights",
        "The opt-in sample's weights.",
        {"pseudo_weight": NON_NEGATIVE},
        respondents="nonprobability",
    ),
    Table(
        "raked_opt_in_weights",
        "rake",
        "The weights of an opt-in sample alone, raked.",
        {"pseudo_weight": NON_NEGATIVE},
        respondents="nonprobability",
        relations=(sums_to("pseudo_weight", "the population", _population),),
    ),
    Table(
        "trimmed_probability",
        "trim",
        "The probability sample's weights, trimmed.",
        {"raked_weight": NON_NEGATIVE},
        respondents="probability",
        relations=(sums_to("raked_weight", "the population", _population),),
    ),
    Table(
        "trimmed_nonprobability",
        "trim_opt_in",
        "The opt-in sample's weights, trimmed.",
        {"pseudo_weight": NON_NEGATIVE},
        respondents="nonprobability",
    ),
    Table(
        "trimming_*",
        "trim",
        "A sample's design effect before and after trimming, and the cap as a multiple of its mean weight.",
        {"measure": TEXT, "value": NON_NEGATIVE},
        key=("measure",),
        relations=(includes("measure", "design_effect_before", "design_effect", "rows_trimmed"),),
    ),
    Table(
        "weights",
        "composite",
        "The weights at each stage; `weight` is the one to use.",
        {
            "base_weight": POSITIVE.or_null,
            "raked_weight": NON_NEGATIVE.or_null,
            "pseudo_weight": NON_NEGATIVE.or_null,
            "weight": NON_NEGATIVE,
        },
        respondents="all",
        relations=(
            sums_to("weight", "the population", _population),
            equals(
                "base_weight", "that in respondents", lambda cells: cells.table("respondents")["base_weight"]
            ),
            _copied("raked_weight", "trimmed_probability", "raked_weights", probability=True),
            _copied(
                "pseudo_weight",
                "trimmed_nonprobability",
                "raked_opt_in_weights",
                "pseudo_weights",
                probability=False,
            ),
        ),
    ),
    Table(
        "ledger",
        "composite",
        "Each sample's adjustments in order, with the table and column of the weights after each.",
        dict.fromkeys(("step", "source", "title", "table_name", "column_name"), TEXT),
        key=("source", "step"),
        relations=(
            refers("source", "weights", every=True),
            Relation("complete", "step", "lead to the delivered weights", _ends_in_weights),
        ),
    ),
    Table(
        "replicate_scales",
        "replicates",
        "Variance is the sum of scale × (replicate − estimate)².",
        {
            "replicate": TEXT,
            "chunk": TEXT,
            "method": TEXT,
            "scale": NON_NEGATIVE,
            "degrees_of_freedom": between(1),
        },
        key=("replicate",),
        relations=(
            Relation("complete", "replicate", "be as many as the scales are for", _are_all_there),
            Relation(
                "order",
                "replicate",
                "count up from replicate_1",
                lambda cells: (
                    cells["replicate"].tolist() == [f"replicate_{n + 1}" for n in range(len(cells))]
                ),
            ),
            equals(
                "degrees_of_freedom", "that of the first row", lambda cells: cells["degrees_of_freedom"][0]
            ),
        ),
    ),
    Table(
        "replicate_weights_*",
        "replicates",
        "A chunk of replicates of `weight`.",
        respondents="all",
        more=_REPLICATES,
    ),
    Table(
        "replicate_sample_weights_*",
        "replicates",
        "The same of `raked_weight` and `pseudo_weight`, which weight each sample of a blend alone.",
        respondents="all",
        more=_REPLICATES,
        relations=(
            Relation("total", "each replicate", "sum as it does in replicate_weights", _sum_as_delivered),
        ),
    ),
)
