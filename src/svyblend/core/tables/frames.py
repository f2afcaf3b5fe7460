"""Making tables with the columns and types of their definitions. pandas' own inference is slow on small ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.core.tables import definition
from svyblend.core.tables.columns import Column

TEXT_TYPE = pd.StringDtype("pyarrow", na_value=np.nan)
_NUMPY_TYPES = {"integer": np.int64, "flag": bool, "number": float}


def table_of_rows(name: str, rows: Sequence[Sequence]) -> pd.DataFrame:
    """Each row has a value for each of the table's columns, in their order."""
    columns = enumerate(_columns(name).items())
    return pd.DataFrame(
        {key: _typed(column, [row[place] for row in rows]) for place, (key, column) in columns}, copy=False
    )


def table_of_parts(name: str, *parts: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The parts' columns, one part below another."""
    columns = {
        key: _typed(column, np.concatenate([part[key] for part in parts]) if parts else [])
        for key, column in _columns(name).items()
    }
    return pd.DataFrame(columns, copy=False)


def measures(**values: float) -> pd.DataFrame:
    """A table of `measure` and `value`."""
    names = text(pa.array(list(values), pa.large_string()))
    return pd.DataFrame({"measure": names, "value": np.array(list(values.values()), np.float64)}, copy=False)


def measure_values(table: pd.DataFrame) -> dict[str, float]:
    return dict(zip(table["measure"].tolist(), table["value"].tolist(), strict=True))


def text(values: pa.Array) -> Any:
    return pd.arrays.ArrowStringArray(values, dtype=TEXT_TYPE)


def _columns(name: str) -> Mapping[str, Column]:
    table = definition(name)
    assert table is not None
    return table.columns


def _typed(column: Column, values: Any) -> Any:
    if column.kind == "text":
        return text(pa.array(np.asarray(values, object), pa.large_string(), from_pandas=True))
    return np.asarray(values, _NUMPY_TYPES[column.kind])
