"""Published CSV files: every digit kept, and no text that a spreadsheet would run."""

import os
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from svyblend.readers.cells import inert


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that would be taken for a formula gets a leading apostrophe."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with path.open("wb") as file:
        csv.write_csv(pa.table([_inert(column) for column in table.columns], table.column_names), file)
        file.flush()
        os.fsync(file.fileno())


def read_csv(path: Path, texts: Collection[str]) -> pd.DataFrame:
    """What `write_csv` wrote. `texts` are the columns to keep as text, without the apostrophes."""
    kinds = csv.ConvertOptions(
        column_types=dict.fromkeys(texts, pa.large_string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    table = csv.read_csv(path, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=kinds)
    return pa.table([_as_written(column) for column in table.columns], table.column_names).to_pandas()


def _as_written(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.large_string():
        return column.cast(pa.float64()) if pa.types.is_null(column.type) else column
    bare = pc.utf8_slice_codeunits(column, 1)
    return pc.if_else(pc.and_(pc.not_equal(inert(bare), bare), pc.starts_with(column, "'")), bare, column)


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return inert(column) if column.type in (pa.string(), pa.large_string()) else column
