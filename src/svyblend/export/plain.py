"""Writing CSV, Parquet and Excel files, which hold labels in place of codes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from svyblend.errors import InputError, Problem
from svyblend.export.fields import Field, relabelled
from svyblend.readers.cells import inert

MAX_EXCEL_ROWS, MAX_EXCEL_COLUMNS, MAX_EXCEL_CELLS = 1_048_575, 16_384, 30_000_000
MAX_EXCEL_CHARACTERS = 32_767


def for_csv(field: Field) -> list[Field]:
    return [_inert(each) for each in field.in_words()]


def _inert(field: Field) -> Field:
    def safe(texts: Iterable[str]) -> list[str]:
        return inert(pa.array(texts, pa.large_string())).to_pylist()

    field = replace(field, name=safe([field.name])[0])
    if not field.is_text:
        return field
    texts = pa.array(field.values.categories, pa.large_string())
    if inert(texts).equals(texts):
        return field
    return replace(
        field,
        values=relabelled(field.values, dict(zip(texts.to_pylist(), safe(texts), strict=True))),
        levels=dict(zip(safe(list(field.levels)), field.levels.values(), strict=True)),
    )


def _arrow(fields: Sequence[Field]) -> pa.Table:
    arrays = [pa.array(field.values, from_pandas=True) for field in fields]
    # A dictionary is for levels; ids and free text are plain strings.
    arrays = [
        array.cast(pa.large_string()) if field.is_text and not field.levels else array
        for field, array in zip(fields, arrays, strict=True)
    ]
    schema = [
        pa.field(field.name, array.type, metadata={"label": field.label} if field.label else None)
        for field, array in zip(fields, arrays, strict=True)
    ]
    return pa.table(arrays, schema=pa.schema(schema))


def write_csv(path: Path, fields: Sequence[Field]) -> None:
    arrow_csv.write_csv(_arrow(fields), path)


def write_rows(path: Path, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    columns = [inert(pa.array(texts, pa.large_string())) for texts in zip(*rows, strict=True)]
    arrow_csv.write_csv(pa.table(columns, names=header), path)


def write_parquet(path: Path, fields: Sequence[Field]) -> None:
    texts = [field.name for field in fields if field.is_text]
    pq.write_table(_arrow(fields), path, use_dictionary=texts, row_group_size=100_000)


@contextmanager
def workbook(path: Path) -> Iterator[xlsxwriter.Workbook]:
    """Rows must be written in order. Text never becomes a formula or a link."""
    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    book = xlsxwriter.Workbook(path, options | {"constant_memory": True, "tmpdir": path.parent})
    yield book
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None


def refuse_large_sheet(rows: int, columns: int, hint: str) -> None:
    if rows > MAX_EXCEL_ROWS or columns > MAX_EXCEL_COLUMNS or rows * columns > MAX_EXCEL_CELLS:
        message = (
            f"{rows:,} rows by {columns:,} columns are too many for Excel; the limits are {MAX_EXCEL_ROWS:,} "
            f"rows, {MAX_EXCEL_COLUMNS:,} columns and {MAX_EXCEL_CELLS:,} cells."
        )
        raise InputError(Problem("too-large", message, hint))


def write_sheet(
    book: xlsxwriter.Workbook, name: str, header: Sequence[str], columns: Sequence[Iterable]
) -> None:
    """Cells are text, numbers, or None and NaN for nothing."""
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for place, title in enumerate(header):
        sheet.write_string(0, place, title, bold)
    for row, cells in enumerate(zip(*columns, strict=True), 1):
        for place, cell in enumerate(cells):
            if isinstance(cell, str):
                sheet.write_string(row, place, cell[:MAX_EXCEL_CHARACTERS])
            elif isinstance(cell, bool):
                sheet.write_boolean(row, place, cell)
            elif cell is not None and cell == cell:
                sheet.write_number(row, place, cell)


def write_excel(path: Path, fields: Sequence[Field]) -> None:
    refuse_large_sheet(len(fields[0].values), len(fields), "Use --no-replicates, or another format.")
    with workbook(path) as book:
        names = [field.name for field in fields]
        write_sheet(book, "Data", names, [np.asarray(field.values) for field in fields])
        write_sheet(
            book, "Variables", ["variable", "label"], [names, [field.label or None for field in fields]]
        )
