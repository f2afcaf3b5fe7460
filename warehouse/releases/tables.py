"""A release's tables as Parquet, which any tool reads and which keeps every digit."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from svyblend.warehouse.store.frames import from_arrow, layout_of, sql_names, to_arrow

_LAYOUT = b"svyblend.layout"


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    table = to_arrow(frame).rename_columns(sql_names(frame))
    with path.open("wb") as file:
        pq.write_table(
            table.replace_schema_metadata({_LAYOUT: json.dumps(layout_of(frame))}),
            file,
            use_dictionary=[field.name for field in table.schema if not pa.types.is_floating(field.type)],
        )


def read_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        table = pq.ParquetFile(file).read()
    plain = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return from_arrow(table.cast(pa.schema(plain)), json.loads(table.schema.metadata[_LAYOUT]))
