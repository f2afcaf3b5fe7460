"""Validated columns as frames of fixed types, built without pandas' inference, which is slow on small tables."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.methods.arrays import Ints
from svyblend.stages.validate.variables import Column

_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


def typed(column: Column, values: np.ndarray) -> Any:
    return values if column.kind == "numeric" else categorical(values, column.levels)


def level_frame(columns: Sequence[Column], parts: Mapping[str, int]) -> pd.DataFrame:
    """`parts` says which of a column's parts is each sample's."""
    rows = []
    for column in columns:
        asked = [source in parts and column.asked(parts[source]) for source in (PROBABILITY, NONPROBABILITY)]
        rows += [(column.name, column.kind, level, *asked) for level in column.levels or [None]]
    return frame_of(
        rows, {"variable": str, "kind": str, "level": str, "in_probability": bool, "in_nonprobability": bool}
    )


def frame_of(rows: Sequence[tuple], kinds: Mapping[str, type]) -> pd.DataFrame:
    columns = {name: [row[place] for row in rows] for place, name in enumerate(kinds)}
    arrays: dict[str, Any] = {
        name: text(pa.array(values, pa.large_string()))
        if kinds[name] is str
        else np.array(values, kinds[name])
        for name, values in columns.items()
    }
    return pd.DataFrame(arrays, copy=False)


def text(values: pa.Array) -> Any:
    return pd.arrays.ArrowStringArray(values, dtype=_TEXT)


def categorical(codes: Ints, levels: tuple[str, ...]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_dtype(levels), validate=False)


@lru_cache(maxsize=1024)
def _dtype(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(levels, dtype=_TEXT))
