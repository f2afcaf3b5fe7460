"""The estimates as a workbook: outcomes down the side, groups across the top."""

from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from svyblend.core.variables import variables
from svyblend.disclosure.public import PublicTables, withheld_note
from svyblend.export.plain import refuse_large_sheet, workbook, write_sheet
from svyblend.study.schema import Study

_LONG_TABLES = {
    "All estimates": "estimates",
    "Totals": "totals",
    "Quantiles": "quantiles",
    "Differences": "differences",
}
_ONE_SAMPLE = {"probability": " (probability sample only)", "nonprobability": " (nonprobability sample only)"}
_HEADER_ROW = 3


def write_crosstabs(path: Path, study: Study, tables: PublicTables) -> None:
    estimates = tables["estimates"]
    banner: list[tuple[str | None, str | None]] = [(None, None)]
    for group in variables(tables, "group"):
        rare = tables.rare_answers(group.levels, group.codes())
        banner += [(group.name, level) for level in group.levels if level not in rare]
    refuse_large_sheet(len(estimates), len(estimates.columns), "Use the run's estimates.csv.")
    refuse_large_sheet(1, len(banner) + 1, "Use the run's estimates.csv.")
    cells: dict[str, dict[str | None, dict[tuple, Any]]] = {}
    for row in estimates.astype(object).where(estimates.notna(), None).itertuples(index=False):
        cells.setdefault(row.outcome, {}).setdefault(row.level, {})[row.by, row.group] = row
    confidence = f"{study.estimates.confidence:.0%}"
    measures = {"Estimates": ("estimate", "Weighted shares and means")}
    if estimates["se"].notna().any():
        measures |= {
            "Standard errors": ("se", "Standard errors"),
            "Lower bounds": ("lower", f"Lower bounds of {confidence} intervals"),
            "Upper bounds": ("upper", f"Upper bounds of {confidence} intervals"),
        }
    note = "* The estimate is too unreliable to publish."
    note += f" {withheld_note(study)}" if estimates["estimate"].isna().any() else ""
    with workbook(path) as book:
        for name, (measure, title) in measures.items():
            _Crosstab(book, name, banner).fill(f"{study.study.name}: {title}", note, cells, measure)
        for name, table in _LONG_TABLES.items():
            if len(frame := tables.get(table, pd.DataFrame())):
                refuse_large_sheet(len(frame), len(frame.columns), "Put fewer variables in [estimates] by.")
                write_sheet(book, name, list(frame.columns), [frame[column].tolist() for column in frame])


class _Crosstab:
    def __init__(
        self, book: xlsxwriter.Workbook, name: str, banner: list[tuple[str | None, str | None]]
    ) -> None:
        self.sheet, self.banner = book.add_worksheet(name), banner
        self.bold = book.add_format({"bold": True})
        self.head = book.add_format({"bold": True, "bottom": 1, "align": "right", "text_wrap": True})
        self.indented = book.add_format({"indent": 1})
        self.base = book.add_format({"num_format": "#,##0", "font_color": "#555555", "indent": 1})
        self.count = book.add_format({"num_format": "#,##0", "font_color": "#555555"})
        self.numbers = {
            (is_share, unreliable): book.add_format(
                {
                    "num_format": ("0.0%" if is_share else "#,##0.00") + ('"*"' if unreliable else "_*"),
                    "italic": unreliable,
                }
            )
            for is_share in (True, False)
            for unreliable in (True, False)
        }

    def fill(
        self, title: str, note: str, cells: dict[str, dict[str | None, dict[tuple, Any]]], measure: str
    ) -> None:
        sheet = self.sheet
        sheet.set_column(0, 0, 42)
        sheet.set_column(1, len(self.banner), 13)
        sheet.freeze_panes(_HEADER_ROW + 1, 1)
        sheet.set_landscape()
        sheet.repeat_rows(_HEADER_ROW - 1, _HEADER_ROW)
        sheet.write_string(0, 0, title, self.bold)
        sheet.write_string(1, 0, note)
        for place, (by, _) in enumerate(self.banner[1:], 1):
            if by != self.banner[place - 1][0]:
                sheet.write_string(_HEADER_ROW - 1, place + 1, by, self.bold)
        for place, (_, group) in enumerate(self.banner, 1):
            sheet.write_string(_HEADER_ROW, place, group or "Total", self.head)
        row = _HEADER_ROW + 1
        for outcome, levels in cells.items():
            row = self._block(row, outcome, levels, measure) + 2

    def _block(self, row: int, outcome: str, levels: dict[str | None, dict[tuple, Any]], measure: str) -> int:
        first = next(iter(levels.values()))
        self.sheet.write_string(row, 0, outcome + _ONE_SAMPLE.get(first[None, None].sample, ""), self.bold)
        for level, by_group in levels.items():
            row += 1
            self.sheet.write_string(row, 0, "Mean" if level is None else level, self.indented)
            for place, group in enumerate(self.banner, 1):
                if (cell := by_group.get(group)) and (value := getattr(cell, measure)) is not None:
                    self.sheet.write_number(
                        row, place, value, self.numbers[level is not None, cell.unreliable]
                    )
        row += 1
        self.sheet.write_string(row, 0, "Unweighted n", self.base)
        for place, group in enumerate(self.banner, 1):
            if (size := first[group].n if group in first else 0) is not None:
                self.sheet.write_number(row, place, size, self.count)
        return row
