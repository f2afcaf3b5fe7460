"""A book as an Excel workbook: contents, topline, banner tables, their standard errors, and notes."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from svyblend.export.plain import refuse_large_sheet, workbook
from svyblend.tabulation.columns import Head, families, panels
from svyblend.tabulation.crosstab import Table, TableSet
from svyblend.tabulation.sheets import LABEL_WIDTH, PAGE_WIDTH, Sheet, Styles, column_width, text_height

_LEGEND = "* Too unreliable to publish.  × Withheld.  See Notes."
_TOPLINE = {"estimate": "Total", "lower": "Lower bound", "upper": "Upper bound", "se": "Standard error"}


def write_workbook(book: TableSet, path: Path) -> None:
    heads, has_errors = (
        book.tables[0].heads,
        any(np.isfinite(each.cells.figures["se"]).any() for each in book.tables),
    )
    refuse_large_sheet(
        sum(2 * len(table.labels) + 9 for table in book.tables), len(heads) + 1, "Ask for fewer tables."
    )
    with workbook(path) as file:
        file.set_properties({"title": book.title})
        styles = Styles(file)
        contents = Sheet(styles, "Contents", book.title)
        places = {"Topline": _write_topline(Sheet(styles, "Topline", book.title), book, has_errors)}
        sheets = {"Banner": "estimate"} | ({"Standard errors": "se"} if has_errors else {})
        for name, figure in sheets.items() if len(heads) > 1 else ():
            places[name] = write_banner(Sheet(styles, name, book.title), book, figure)
        write_notes(Sheet(styles, "Notes", book.title), book)
        _write_contents(contents, book, places)


def write_notes(sheet: Sheet, book: TableSet) -> None:
    sheet.start([20, 100], "Notes", book.subtitle)
    for heading, note in book.notes.items():
        sheet.new_row(text_height(note, 100) + 8)
        sheet.text(0, heading, "line", "top", "bold")
        sheet.text(1, note, "line", "top", "wrap")


def _write_contents(sheet: Sheet, book: TableSet, places: Mapping[str, Mapping[int, int]]) -> None:
    sheet.start([7, 20, 80, *[15] * len(places)], book.title, book.subtitle)
    sheet.new_row(20)
    for column, title in enumerate(["Table", "Variable", "Question", *places]):
        sheet.text(column, title, "head", "left")
    sheet.freeze(0)
    for number, table in enumerate(book.tables, 1):
        sheet.new_row(max(text_height(table.title, 80), text_height(table.name, 20)) + 3)
        sheet.number(0, number, "line", "left")
        sheet.text(1, table.name, "line", "wrap", "muted")
        sheet.text(2, table.title, "line", "wrap")
        for column, (name, rows) in enumerate(places.items(), 3):
            sheet.link(
                column, name, rows[number if number in rows else max(each for each in rows if each < number)]
            )


def _write_topline(sheet: Sheet, book: TableSet, has_errors: bool) -> dict[int, int]:
    tables, titles = book.topline(), _TOPLINE if has_errors else {"estimate": "Total"}
    width = max(len(titles), *(len(table.heads) for _, table in tables if not table.sizes), 0)
    sheet.start([LABEL_WIDTH + 14, *[13] * width], f"{book.title}: topline", book.subtitle)
    sheet.freeze(0)
    places = {}
    for number, table in tables:
        heads = list(titles.values()) if table.sizes else [head.label for head in table.heads]
        places[number] = sheet.begin_table()
        _write_title(sheet, number, table, heads)
        for row, label in enumerate(table.labels):
            look = _write_label(sheet, label, table.kinds[row], "line")
            if table.sizes:
                for column, figure in enumerate(titles, 1):
                    sheet.figure(
                        column, table.cells, figure, row, 0, *look, *(["muted"] if column > 1 else [])
                    )
            else:
                for column in range(len(heads)):
                    sheet.figure(column + 1, table.cells, "estimate", row, column, *look)
        _write_bases(sheet, table, 1, set(), len(titles) - 1)
        _write_foot(sheet, table)
    sheet.fit_width()
    return places


def write_banner(sheet: Sheet, book: TableSet, figure: str) -> dict[int, int]:
    """Each table's number, with its first row."""
    heads = book.tables[0].heads
    widths, edges = [column_width(head.label) for head in heads], {span.start for span in families(heads)}
    sheet.start([LABEL_WIDTH, *widths], f"{book.title}: {sheet.name.lower()}", _LEGEND)
    pages = [panel.start for panel in panels(heads, widths, PAGE_WIDTH - LABEL_WIDTH - widths[0])[1:]]
    _write_heads(sheet, heads, widths, edges, pages)
    sheet.freeze(2)
    places = {}
    for number, table in enumerate(book.tables, 1):
        places[number] = sheet.begin_table()
        _write_title(sheet, number, table, [""] * len(heads))
        for row, label in enumerate(table.labels):
            look = _write_label(sheet, label, table.kinds[row], "line")
            for column in range(len(heads)):
                sheet.figure(column + 1, table.cells, figure, row, column, *look, *_edge(column, edges))
            if figure == "estimate" and any(letters := table.cells.letters[row]):
                sheet.new_row(max(map(text_height, letters, widths)) - 1)
                for column, own in enumerate(letters):
                    sheet.text(column + 1, own, "letters", *_edge(column, edges))
        _write_bases(sheet, table, len(heads), edges)
        if figure == "estimate" and table.table_tests:
            sheet.new_row()
            sheet.text(0, f"{table.table_tests[0].test} test", "base", "indent")
            for test in table.table_tests:
                sheet.p_value(test.columns.start + 1, test.columns.stop, test.p)
        _write_foot(sheet, table)
    sheet.print_across([start + 1 for start in pages])
    return places


def _edge(column: int, edges: set[int]) -> tuple[str, ...]:
    return ("edge",) if column in edges else ()


def _write_heads(
    sheet: Sheet, heads: Sequence[Head], widths: Sequence[int], edges: set[int], pages: list[int]
) -> None:
    """A heading whose columns run onto another printed page is repeated there."""
    spans = [slice(*ends) for ends in pairwise(sorted({*edges, *pages, len(heads)}))]
    sheet.new_row(
        min(max(text_height(heads[span.start].title, 0.9 * sum(widths[span])) for span in spans), 66) + 4
    )
    sheet.text(0, "", "head")
    for span in spans:
        sheet.text(
            span.start + 1, heads[span.start].title, "head", "centre", "wrap", "white edge", until=span.stop
        )
    sheet.new_row(
        min(max(text_height(head.label, width - 1) for head, width in zip(heads, widths, strict=True)), 118)
        + 4
    )
    sheet.text(0, "", "subhead")
    for column, head in enumerate(heads):
        sheet.text(column + 1, head.label, "subhead", *_edge(column, edges))
    sheet.new_row()
    sheet.text(0, "", "subhead")
    for column, head in enumerate(heads):
        sheet.text(column + 1, head.letter, "subhead", "letters", *_edge(column, edges))


def _write_title(sheet: Sheet, number: int, table: Table, heads: Sequence[str]) -> None:
    title = f"{number}. {table.title}"
    heights = [text_height(head, 13) for head in heads]
    sheet.new_row(max(text_height(title, 0.92 * sheet.widths[0]), *heights) + 6)
    sheet.text(0, title, "band", "bold", "wrap")
    for column, head in enumerate(heads, 1):
        sheet.text(column, head, "band", "centre", "wrap", "small")
    base = f"Base: {table.base}" + ("" if table.name == table.title else f" ({table.name})")
    sheet.new_row(text_height(base, 1.05 * sheet.widths[0]) + 2)
    sheet.text(0, base, "base", "wrap")


def _write_label(sheet: Sheet, label: str, kind: str, *look: str) -> tuple[str, ...]:
    look = (*look, *([] if kind == "answer" else ["bold"]))
    sheet.new_row(text_height(label, (sheet.widths[0] - 2) * (1 if kind == "answer" else 0.92)) + 2)
    sheet.text(0, label, *look, "wrap", "indent")
    return look


def _write_bases(sheet: Sheet, table: Table, columns: int, edges: set[int], blanks: int = 0) -> None:
    if sizes := table.sizes:
        for label, values, look in (
            ("Unweighted", sizes.counts, ("rule",)),
            ("Effective", sizes.effective, ()),
        ):
            sheet.new_row()
            sheet.text(0, f"{label} base{' (smallest)' * sizes.varies_by_row}", "base", "indent", *look)
            for column in range(columns):
                sheet.base(
                    column + 1, values[column], bool(sizes.small[column]), *look, *_edge(column, edges)
                )
            for column in range(columns, columns + blanks):
                sheet.text(column + 1, "", *look)


def _write_foot(sheet: Sheet, table: Table) -> None:
    if note := " ".join(table.notes):
        sheet.new_row(text_height(note, 1.05 * sheet.widths[0]) + 2)
        sheet.text(0, note, "base", "italic", "wrap", "top")
    sheet.end_table()
