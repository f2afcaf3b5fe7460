"""Published CSV files: every digit kept, and no text that a spreadsheet would run."""

import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from svyblend.readers.cells import inert


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that would be taken for a formula gets a leading apostrophe."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with path.open("wb") as file:
        csv.write_csv(pa.table([_inert(column) for column in table.columns], table.column_names), file)
        file.flush()
        os.fsync(file.fileno())


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return inert(column) if column.type in (pa.string(), pa.large_string()) else column
