"""Reading one sheet of a workbook."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from svyblend.errors import InputError, Problem, suggest
from svyblend.readers.cells import cell_text, name_key
from svyblend.readers.codebook import Codebook
from svyblend.readers.layout import TOP_ROWS, find_layout, names_found, unnamed
from svyblend.readers.limits import refuse_size


def read_excel(path: Path, expected: Collection[str], sheet: str | None) -> tuple[pd.DataFrame, Codebook]:
    with CalamineWorkbook.from_path(path) as workbook:
        chosen = _named_sheet(workbook, sheet) if sheet else _only_sheet(workbook, expected)
    refuse_size(chosen.height, chosen.width)
    layout = find_layout(_top_rows(chosen), expected)
    rows = [
        row
        for row in islice(chosen.iter_rows(), layout.first_row, None)
        if any(not isinstance(cell, str) or cell.strip() for cell in row)
    ]
    cells = np.array(rows, dtype=object).reshape(len(rows), len(layout.names))
    columns = {
        name: _column(cells[:, place])
        for place, name in enumerate(layout.names)
        if name != unnamed(place) or (cells[:, place] != "").any()
    }
    return pd.DataFrame(columns), Codebook(layout.labels)


def _column(cells: np.ndarray) -> Any:
    empty = cells == ""
    kinds = set(map(type, cells[~empty]))
    if kinds <= {float, int}:
        return np.where(empty, np.nan, cells).astype(np.float64)
    if kinds != {str}:
        cells = np.array([cell if isinstance(cell, str) else cell_text(cell) for cell in cells], dtype=object)
    return pd.array(np.where(empty, np.nan, cells), dtype="str")


def _top_rows(sheet: CalamineSheet) -> list[Sequence[str]]:
    rows = islice(sheet.iter_rows(), TOP_ROWS) if sheet.height else []
    return [[cell_text(cell) for cell in row] for row in rows]


def _named_sheet(workbook: CalamineWorkbook, sheet: str) -> CalamineSheet:
    for name in workbook.sheet_names:
        if name_key(name) == name_key(sheet):
            return workbook.get_sheet_by_name(name, load_merged_cells=False)
    raise InputError(
        Problem("sheet-absent", f"It has no sheet {sheet!r}.", suggest(sheet, workbook.sheet_names))
    )


def _only_sheet(workbook: CalamineWorkbook, expected: Collection[str]) -> CalamineSheet:
    """The one visible sheet with the expected columns; with none expected, the largest."""
    sheets = [
        workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    named = [max((names_found(row, expected) for row in _top_rows(sheet)), default=0) for sheet in sheets]
    if max(named) < 2:
        return max(sheets, key=lambda sheet: sheet.height * sheet.width)
    fitting = [sheet for sheet, count in zip(sheets, named, strict=True) if count == max(named)]
    if len(fitting) > 1:
        message = (
            f"The sheets {', '.join(repr(sheet.name) for sheet in fitting)} all have the study's columns."
        )
        raise InputError(Problem("sheet-ambiguous", message, "Name one with the key sheet."))
    return fitting[0]
