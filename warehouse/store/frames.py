"""Frames to Arrow and back without loss, and their content hashes.

DuckDB folds the case of names and forgets categories, so each table is stored with its layout.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Layout = dict[str, Any]


def layout_of(frame: pd.DataFrame) -> Layout:
    """All that is needed, beside the values, to rebuild a frame. The index is no part of a table."""
    columns = []
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        column = {"name": name, "dtype": str(dtype)}
        if isinstance(dtype, pd.CategoricalDtype):
            levels = dtype.categories
            column |= {"levels": levels.tolist(), "level_dtype": str(levels.dtype), "ordered": dtype.ordered}
        columns.append(column)
    return {"rows": len(frame), "columns": columns, "attrs": frame.attrs}


def sql_names(names: Iterable[object]) -> list[str]:
    """Names that DuckDB can tell apart: `Q1` and `q1` become `Q1` and `q1_2`."""
    wanted = [str(name).replace("\0", "") or "_" for name in names]
    reserved, chosen = {name.lower() for name in wanted}, dict[str, str]()
    for name in wanted:
        candidate, number = name, 1
        while candidate.lower() in chosen or (number > 1 and candidate.lower() in reserved):
            number += 1
            candidate = f"{name}_{number}"
        chosen[candidate.lower()] = candidate
    return list(chosen.values())


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """The columns are named c0, c1 and so on."""
    return pa.table({f"c{index}": _array(column) for index, (_, column) in enumerate(frame.items())})


def _array(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    array = pa.array(column, from_pandas=True)
    values = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return pa.nulls(len(array), pa.large_string()) if pa.types.is_null(values) else array


def from_arrow(table: pa.Table, layout: Layout) -> pd.DataFrame:
    columns = zip(table.columns, layout["columns"], strict=True)
    frame = pd.DataFrame({index: _series(*each) for index, each in enumerate(columns)}, copy=False)
    frame.columns = pd.Index([column["name"] for column in layout["columns"]])
    frame.attrs = layout["attrs"]
    return frame


def _series(values: pa.ChunkedArray, column: dict[str, Any]) -> pd.Series:
    if "levels" in column:
        levels = pd.Index(column["levels"], dtype=column["level_dtype"])
        places = pc.index_in(values, pa.array(column["levels"], values.type))
        dtype = pd.CategoricalDtype(levels, column["ordered"])
        return pd.Series(pd.Categorical.from_codes(places.fill_null(-1).to_numpy(), dtype=dtype))
    if column["dtype"] == "object":
        return pd.Series(values.to_pylist(), dtype=object)
    dtype = pd.api.types.pandas_dtype(column["dtype"])
    if hasattr(dtype, "__from_arrow__"):
        return pd.Series(dtype.__from_arrow__(values), copy=False)
    return pd.Series(np.require(values.to_numpy(), dtype, "W"), copy=False)


def table_hash(frame: pd.DataFrame) -> str:
    """SHA-256 of the names, kinds, levels and values, in their order. Storing does not change it."""
    digest = hashlib.sha256(json.dumps(layout_of(frame)).encode())
    for _, column in frame.items():
        for part in _canonical_bytes(column):
            digest.update(part)
    return digest.hexdigest()


def _canonical_bytes(column: pd.Series) -> Iterator[Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        yield np.ascontiguousarray(column.array.codes)
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = column.to_numpy()
        if column.dtype.kind == "f":  # One zero and one NaN, though each has several bit patterns.
            values = values + 0.0
            values[np.isnan(values)] = np.nan
        yield np.ascontiguousarray(values)
    elif len(column):
        text = pa.chunked_array(_array(column).cast(pa.large_string())).combine_chunks()
        yield pc.binary_length(text).fill_null(-1).to_numpy()
        text = text.fill_null("")
        _, offsets, characters = text.buffers()
        start, end = np.frombuffer(offsets, np.int64)[[text.offset, text.offset + len(text)]]
        yield characters[start:end] if end > start else b""
