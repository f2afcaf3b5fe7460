"""Reading one sheet of a workbook."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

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
        if row.count("") < len(row) and any(not isinstance(cell, str) or cell.strip() for cell in row)
    ]
    cells = np.array(rows, dtype=object).reshape(len(rows), len(layout.names))
    columns = {
        name: _column(cells[:, place])
        for place, name in enumerate(layout.names)
        if name != unnamed(place) or (cells[:, place] != "").any()
    }
    return pd.DataFrame(columns), layout.codebook()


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


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "limit" not in str(error):
            raise
        message = f"The sheet {name!r} spans too many cells; a stray cell far from the table does that."
        hint = "Press Ctrl+End to find it, and delete its row and column; or save the table as CSV."
        raise InputError(Problem("too-large", message, hint)) from None


def _named_sheet(workbook: CalamineWorkbook, sheet: str) -> CalamineSheet:
    for name in workbook.sheet_names:
        if name_key(name) == name_key(sheet):
            return _load(workbook, name)
    raise InputError(
        Problem("sheet-absent", f"It has no sheet {sheet!r}.", suggest(sheet, workbook.sheet_names))
    )


def _only_sheet(workbook: CalamineWorkbook, expected: Collection[str]) -> CalamineSheet:
    """The one visible sheet with the expected columns; with none expected, the fullest."""
    sheets, unread = [], list[Problem]()
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            try:
                sheets.append(_load(workbook, about.name))
            except InputError as error:
                unread += error.problems
    tops = [_top_rows(sheet) for sheet in sheets]
    named = [max((names_found(row, expected) for row in top), default=0) for top in tops]
    if max(named, default=0) < 2:
        sizes = [_filled_cells(top, sheet.height) for top, sheet in zip(tops, sheets, strict=True)]
        if unread and (expected or max(sizes, default=0) < TOP_ROWS):
            raise InputError(*unread)
        return sheets[sizes.index(max(sizes))]
    fitting = [sheet for sheet, count in zip(sheets, named, strict=True) if count == max(named)]
    if len(fitting) > 1:
        message = (
            f"The sheets {', '.join(repr(sheet.name) for sheet in fitting)} all have the study's columns."
        )
        raise InputError(Problem("sheet-ambiguous", message, "Name one with the key sheet."))
    return fitting[0]


def _filled_cells(top: Sequence[Sequence[str]], height: int) -> int:
    """Taking the rows further down to be like the last of the top ones."""
    filled = [sum(map(bool, row)) for row in top]
    return sum(filled) + (height - len(top)) * max(filled[-3:], default=0)
