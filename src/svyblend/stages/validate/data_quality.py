"""The measures of the data that `[checks]` judges, and the respondents behind them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.stage import Outputs
from svyblend.core.tables import PROBABILITY
from svyblend.core.tables.frames import table_of_rows
from svyblend.methods.arrays import Floats, Ints
from svyblend.stages.validate.copies import Copies

MAX_OUTLYING_SHARE = 0.02
MIN_SMALL_RATIO = 20
"""A small weight counts only this far below the median, since the least of many is often near zero."""
LISTED_RATIO = 3


def data_quality(copies: Copies, respondents: Mapping[str, Any]) -> Outputs:
    """`respondents` are the columns of that table."""
    source, ids = respondents["source"], respondents["id"]
    measures, outputs = list(copies.measures), {}
    rows, originals = (np.concatenate(part) for part in zip(*copies.pairs, strict=True))
    rows, first = np.unique(rows, return_index=True)
    if len(rows):
        outputs["copies"] = pd.DataFrame(
            {
                "source": source[rows],
                "id": ids[rows],
                "original_source": source[originals[first]],
                "original_id": ids[originals[first]],
            }
        )
    weights = respondents["base_weight"][source == PROBABILITY]
    if len(weights):
        strata = respondents["stratum"].codes[: len(weights)]
        large, small = _beyond_a_gap(weights, strata), _beyond_a_gap(1 / weights, strata, MIN_SMALL_RATIO)
        measures += [
            ("large_base_weight", PROBABILITY, large[0]),
            ("small_base_weight", PROBABILITY, small[0]),
        ]
        if listed := [own for ratio, own in (large, small) if ratio > LISTED_RATIO]:
            rows = np.unique(np.concatenate(listed))
            outputs["outlying_weights"] = pd.DataFrame(
                {"source": source[rows], "id": ids[rows], "base_weight": weights[rows]}
            )
    return outputs | {"data_quality": table_of_rows("data_quality", measures)}


def _beyond_a_gap(values: Floats, strata: Ints, from_median: float = 1) -> tuple[float, Ints]:
    """The greatest ratio between neighbours among the few highest values, and the rows above that gap.

    Whole strata may be sampled at a rate of their own.
    """
    count = min(max(3, int(MAX_OUTLYING_SHARE * len(values))), (len(values) - 1) // 5)
    highest = np.argsort(-values, kind="stable")[: count + 1]
    ratios = values[highest[:-1]] / values[highest[1:]]
    ratios[values[highest[:-1]] < from_median * np.median(values)] = 1
    if not count:
        return 1.0, highest[:0]
    rows = highest[: ratios.argmax() + 1]
    by_design = strata[0] >= 0 and np.isin(strata, strata[rows]).sum() == len(rows)
    return 1.0 if by_design else float(ratios.max()), rows
