"""Validated columns as pandas holds them, and the table of their levels."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.core.tables.frames import TEXT_TYPE, table_of_rows
from svyblend.methods.arrays import Ints
from svyblend.stages.validate.variables import Column


def typed(column: Column, values: np.ndarray) -> Any:
    return values if column.kind == "numeric" else categorical(values, column.levels)


def level_frame(columns: Sequence[Column], parts: Mapping[str, int]) -> pd.DataFrame:
    """`parts` says which of a column's parts is each sample's."""
    rows = []
    for column in columns:
        asked = [source in parts and column.asked(parts[source]) for source in (PROBABILITY, NONPROBABILITY)]
        rows += [(column.name, column.kind, level, *asked) for level in column.levels or [None]]
    return table_of_rows("covariate_levels", rows)  # Every role's levels have these columns.


def categorical(codes: Ints, levels: tuple[str, ...]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_dtype(levels), validate=False)


@lru_cache(maxsize=1024)
def _dtype(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(levels, dtype=TEXT_TYPE))
