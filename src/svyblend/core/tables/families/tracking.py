"""A tracker's history, this wave's gaps, and what is learned from both."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svyblend.core.tables.cells import Cells
from svyblend.core.tables.columns import (
    COUNT,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    POSITIVE_COUNT,
    SHARE,
    TEXT,
    Column,
    one_of,
)
from svyblend.core.tables.relations import Relation, refers
from svyblend.core.tables.table import Table

_ANSWER = {"question": TEXT, "level": TEXT.or_null}
_CELL = {**_ANSWER, "by": TEXT.or_null, "group": TEXT.or_null}
_GAP = {
    "cell": Column("integer"),
    "gap": NUMBER,
    "probability_variance": POSITIVE,
    "opt_in_variance": POSITIVE,
}
_CUT = {"question": TEXT, "cut": NUMBER.or_null}


def _a_row_a_replicate(table: str, replicates: Callable[[Cells], Any]) -> Relation:
    """`replicates` gives their number for each row of `table`, or once for all."""

    def holds(cells: Cells) -> bool:
        return len(cells) == np.broadcast_to(replicates(cells), len(cells.table(table))).sum()

    return Relation("complete", "its rows", f"be one a replicate for each row of {table}", holds)


def _earlier_replicates(cells: Cells) -> np.ndarray:
    return cells.table("raw_history")["replicates"][cells.table("raw_history_gaps")["wave"] - 1]


def _replicates(cells: Cells) -> int:
    return len(cells.table("tracker_target_replicates")) // len(cells.table("tracker_targets"))


def _every_question(cells: Cells) -> bool:
    return len(cells) == cells.table("raw_history")["question_rows"].sum()


def _every_break(cells: Cells) -> bool:
    return cells["kind"].tolist().count("detected") == cells.table("tracked_vendors")["breaks"].sum()


def _detected_once(cells: Cells) -> bool:
    """A study may declare one break twice."""
    found = cells.counts("kind", "wave", "vendor", "question")
    return all(count == 1 for (kind, *_), count in found.items() if kind == "detected")


TABLES = (
    Table(
        "raw_history",
        "ingest",
        "A tracker's earlier waves. `replicates` is 0 for a wave that is not learned from, and `question_rows` counts "
        "its rows in `raw_history_questions`.",
        {
            "wave": POSITIVE_COUNT,
            "release": TEXT.or_null,
            "seal": TEXT.or_null,
            "date": TEXT.or_null,
            "replicates": COUNT,
            "question_rows": COUNT,
        },
        key=("wave",),
        may_be_empty=True,
    ),
    Table(
        "raw_history_gaps",
        "ingest",
        "Their `gaps`.",
        {"wave": POSITIVE_COUNT, **_GAP},
        relations=(refers("wave", "raw_history"),),
    ),
    Table(
        "raw_history_errors",
        "ingest",
        "Their `gap_errors`.",
        {"error": NUMBER},
        relations=(_a_row_a_replicate("raw_history_gaps", _earlier_replicates),),
    ),
    Table(
        "raw_history_questions",
        "ingest",
        "The last of their `tracked_questions` for each question.",
        _CUT,
        key=("question", "cut"),
        relations=(Relation("complete", "its rows", "be as many as raw_history says", _every_question),),
    ),
    Table(
        "gaps",
        "track",
        "What later waves need: each vendor's mean less the probability sample's, with each side's sampling "
        "variance. `cell` is a hash of the names, and `reach` the part of the group that the vendor stands for.",
        {"vendor": TEXT.or_null, **_CELL, **_GAP, "reach": SHARE},
        key=("cell",),
        may_be_empty=True,
        private=True,
        relations=(refers("vendor question level", "vendor_bias"),),
    ),
    Table(
        "gap_errors",
        "track",
        "For each row of `gaps` in turn, each replicate's departure from it, times the root of the replicate's scale.",
        {"error": NUMBER},
        may_be_empty=True,
        private=True,
        relations=(_a_row_a_replicate("gaps", _replicates),),
    ),
    Table(
        "tracked_questions",
        "track",
        "The tracked questions and covariates. A number has a row for each point at which it is cut into ranges.",
        _CUT,
        key=("question", "cut"),
        may_be_empty=True,
        private=True,
    ),
    Table(
        "tracker_targets",
        "track",
        "The mean that the weights are steered to, for each tracked answer in everyone and in each group.",
        {**_CELL, "target": NUMBER},
        private=True,
        key=tuple(_CELL),
        relations=(refers("question", "tracked_questions"),),
    ),
    Table(
        "tracker_target_replicates",
        "track",
        "For each row of `tracker_targets` in turn, each replicate's target.",
        {"target": NUMBER},
        private=True,
        relations=(_a_row_a_replicate("tracker_targets", _replicates),),
    ),
    Table(
        "tracker_rows",
        "track",
        "The weights that are steered: each sample raked to the margins, and given its share.",
        {"own_weight": NON_NEGATIVE, "share": SHARE},
        respondents="all",
    ),
    Table(
        "vendor_bias",
        "track",
        "Each answer's gap in this wave, its bias as learned so far, and the weight of the vendor's mean in its "
        "target. `sd` is the answer's standard deviation.",
        {
            "vendor": TEXT.or_null,
            **_ANSWER,
            "sd": POSITIVE,
            "gap": NUMBER.or_null,
            "gap_se": POSITIVE.or_null,
            "bias": NUMBER,
            "bias_se": NON_NEGATIVE,
            "opt_in_share": NUMBER,
        },
        key=("vendor", "question", "level"),
        may_be_empty=True,
        relations=(refers("vendor", "tracked_vendors"),),
    ),
    Table(
        "tracked_vendors",
        "track",
        "For each vendor: in how many waves it was compared, how many months ago last, and the typical size of its "
        "bias and of a month's drift, in standard deviations. `breaks` counts those detected.",
        {
            "vendor": TEXT.or_null,
            "comparisons": COUNT,
            "months_since": NON_NEGATIVE.or_null,
            "bias_sd": NON_NEGATIVE,
            "drift_sd": NON_NEGATIVE,
            "opt_in_share": NUMBER,
            "breaks": COUNT,
        },
        key=("vendor",),
    ),
    Table(
        "bias_breaks",
        "track",
        "The breaks in bias known at this wave. No question means all of them.",
        {
            "wave": POSITIVE_COUNT,
            "vendor": TEXT.or_null,
            "question": TEXT.or_null,
            "kind": one_of("declared", "detected"),
            "reason": TEXT.or_null,
        },
        may_be_empty=True,
        relations=(
            Relation("unique", "a detected break", "be listed once", _detected_once),
            Relation("complete", "the detected breaks", "be as many as tracked_vendors says", _every_break),
        ),
    ),
)
