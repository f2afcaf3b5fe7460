"""Writing a styled sheet from top to bottom, and breaking it into printed pages between its tables."""

import math
import re
import textwrap
from typing import Any

import xlsxwriter

from svyblend.export.plain import MAX_EXCEL_CHARACTERS
from svyblend.tabulation.crosstab import Cells

LABEL_WIDTH = 50
PRINT_SCALE, PAGE_WIDTH, PAGE_HEIGHT = 66, 166, 770
"""At that scale a landscape page of A4 or Letter holds so many characters across, and points down."""
LINE_HEIGHT, MAX_HEIGHT, MAX_BREAKS = 13, 409, 1023
WITHHELD = "×"
_INK, _MUTED, _RULE, _BLUE = "#1C2530", "#5B6673", "#D9DEE4", "#1F5F9E"
_LOOKS: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 15, "font_color": _BLUE},
    "head": {"bold": True, "font_color": "#FFFFFF", "bg_color": _BLUE},
    "subhead": {"bg_color": "#DCE7F2", "align": "center", "valign": "bottom", "text_wrap": True},
    "band": {"bg_color": "#EEF1F4", "top": 1, "top_color": _MUTED},
    "letters": {
        "bold": True,
        "font_size": 9,
        "font_color": _BLUE,
        "align": "center",
        "valign": "top",
        "text_wrap": True,
    },
    "base": {"font_size": 9, "font_color": _MUTED},
    "line": {"top": 1, "top_color": "#E8EBEF"},
    "rule": {"top": 1, "top_color": "#9AA4B0"},
    "edge": {"left": 1, "left_color": _RULE},
    "white edge": {"left": 1, "left_color": "#FFFFFF"},
    "link": {"font_color": _BLUE, "underline": 1},
    "muted": {"font_color": _MUTED},
    "flagged": {"font_color": "#737D89", "italic": True},
    "small": {"font_size": 9},
    "bold": {"bold": True},
    "italic": {"italic": True},
    "wrap": {"text_wrap": True},
    "indent": {"indent": 1, "align": "left"},
    "top": {"valign": "top"},
    "left": {"align": "left"},
    "centre": {"align": "center"},
}


def text_height(text: str, width: float) -> float:
    """In points. Excel does not fit a row's height to its text until somebody edits it."""
    width = max(int(1.08 * width), 1)
    return LINE_HEIGHT * (1 if len(text) <= width else len(textwrap.wrap(text[:4000], width)))


def column_width(label: str) -> int:
    """Wide enough for a heading's longest word, and for the whole in about five lines."""
    return min(max(10, *(len(word) + 2 for word in re.split(r"[\s/-]", label)), len(label) // 4), 18)


class Styles:
    """Each combination of looks is added to the workbook once."""

    def __init__(self, file: xlsxwriter.Workbook) -> None:
        self.file = file
        # Columns are measured in the first format's font, and every system has one of this size.
        file.formats[0].set_font_name("Arial")
        file.formats[0].set_font_size(10)
        self._made: dict[tuple[str, ...], Any] = {}

    def __call__(self, *looks: str) -> Any:
        """A look that has no entry in `_LOOKS` is a number format."""
        if looks not in self._made:
            keys = {"font_name": "Arial", "font_size": 10, "font_color": _INK, "valign": "vcenter"}
            for look in looks:
                keys |= _LOOKS.get(look, {"num_format": look})
            self._made[looks] = self.file.add_format(keys)
        return self._made[looks]


class Sheet:
    def __init__(self, styles: Styles, name: str, book_title: str) -> None:
        self.name, self._style, self._sheet = name, styles, styles.file.add_worksheet(name)
        self.widths: list[int] = []
        self._row, self._table_start = -1, 0
        self._heights: list[float] = []
        self._table_spans: list[tuple[int, int]] = []
        self._repeated = 0
        self._sheet.hide_gridlines(2)
        self._sheet.set_landscape()
        self._sheet.set_margins(0.4, 0.4, 0.5, 0.6)
        self._sheet.set_footer(f"&L&8 {book_title[:100].replace('&', '&&')}&R&8 &A, page &P of &N")

    def start(self, widths: list[int], title: str, subtitle: str) -> None:
        self.widths = widths
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)
        self._sheet.fit_to_pages(1, 0)
        self.new_row(26)
        self.text(0, title, "title")
        self.new_row(18)
        self.text(0, subtitle, "muted", "top")

    def new_row(self, height: float = LINE_HEIGHT + 1) -> None:
        self._row += 1
        self._heights.append(min(height, MAX_HEIGHT))
        self._sheet.set_row(self._row, self._heights[-1])

    def freeze(self, columns: int) -> None:
        """The rows so far and these columns stay in view, and are repeated on each printed page."""
        self._repeated = self._row + 1
        self._sheet.freeze_panes(self._repeated, columns)
        self._sheet.repeat_rows(0, self._row)
        if columns:
            self._sheet.repeat_columns(0, columns - 1)

    def begin_table(self) -> int:
        self._table_start = self._row + 1
        return self._table_start

    def end_table(self) -> None:
        self._table_spans.append((self._table_start, self._row + 1))
        self.new_row(10)

    def text(self, column: int, text: str, *looks: str, until: int | None = None) -> None:
        style = self._style(*looks)
        if until is not None and until > column:
            self._sheet.merge_range(self._row, column, self._row, until, "", style)
        if text:
            # XlsxWriter takes a text within these tags for its own XML.
            text = f"{text} " if text.endswith("</r>") else text
            self._sheet.write_string(self._row, column, text[:MAX_EXCEL_CHARACTERS], style)
        else:
            self._sheet.write_blank(self._row, column, None, style)

    def number(self, column: int, value: float, *looks: str) -> None:
        self._sheet.write_number(self._row, column, value, self._style(*looks))

    def link(self, column: int, sheet: str, row: int) -> None:
        style = self._style("line", "link")
        self._sheet.write_url(self._row, column, f"internal:'{sheet}'!A{row + 1}", style, f"Row {row + 1}")

    def figure(self, column: int, cells: Cells, figure: str, row: int, place: int, *looks: str) -> None:
        if not math.isfinite(value := float(cells.figures[figure][row, place])):
            self.text(column, WITHHELD * bool(cells.withheld[row, place]), *looks, "centre", "muted")
            return
        flagged = figure == "estimate" and bool(cells.unreliable[row, place])
        decimals, mark = cells.decimals_of(figure, row, place), '"*"' if flagged else "_*"
        digits = f"0.{'0' * decimals}".rstrip(".")
        if not cells.is_share[row, place]:
            shape = f"_*#,##{digits}{mark}"
        elif figure != "estimate":
            shape = f"_*{digits}%_*"
        else:
            least = 10.0**-decimals
            shape = f'[=0]"–";[<{least / 200:.7f}]_*"<{least:.{decimals}f}%"{mark};_*{digits}%{mark}'
        self.number(column, value, *looks, "centre", shape, *(["flagged"] if flagged else []))

    def base(self, column: int, value: float, small: bool, *looks: str) -> None:
        if math.isnan(value):
            self.text(column, WITHHELD, "base", "centre", *looks)
        else:
            self.number(column, round(value), "base", "centre", '_*#,##0"*"' if small else "#,##0", *looks)

    def p_value(self, first: int, last: int, value: float) -> None:
        looks = "base", "centre", "edge", '[<0.001]"p < 0.001";"p = "0.000'
        self.text(first, "", *looks, until=last)
        self.number(first, value, *looks)

    def fit_width(self) -> None:
        """Print one page across: upright, unless a grid makes the sheet wide."""
        width = sum(self.widths)
        upright = width <= 130
        if upright:
            self._sheet.set_portrait()
        scale = min(PRINT_SCALE * PAGE_WIDTH * (0.73 if upright else 1) / width, 100)
        self._print(int(scale), PAGE_HEIGHT * PRINT_SCALE / scale * (1.38 if upright else 1))

    def print_across(self, breaks: list[int]) -> None:
        """Start a new page at each of these columns."""
        self._sheet.set_v_pagebreaks(breaks)
        self._sheet.print_across()
        self._print(PRINT_SCALE, PAGE_HEIGHT)

    def _print(self, scale: int, page_height: float) -> None:
        self._sheet.set_print_scale(max(scale, 10))
        room, top, breaks = page_height - sum(self._heights[: self._repeated]), self._repeated, []
        for start, stop in self._table_spans:
            if start > top and sum(self._heights[top:stop]) > room:
                breaks.append(top := start)
        self._sheet.set_h_pagebreaks(breaks[:MAX_BREAKS])
