"""A book as one page in the report's style. A wide banner is cut into panels, so that it reads and prints."""

import math
from pathlib import Path
from typing import Any

from markupsafe import Markup

from svyblend.report.formats import ABSENT, count, fixed, percent
from svyblend.report.page import ENVIRONMENT, render_page
from svyblend.tabulation.columns import families, panels
from svyblend.tabulation.crosstab import Cells, Table, TableSet
from svyblend.tabulation.sheets import WITHHELD, column_width

PANEL_WIDTH, MAX_STRETCH = 116, 1.4
"""The characters that a panel's columns may take, and how far they widen to fill it."""


def write_page(book: TableSet, path: Path) -> None:
    views = [_banner(number, table) for number, table in enumerate(book.tables, 1)]
    page = render_page(
        "Tables",
        book.title,
        book.subtitle,
        [],
        template="tables.html",
        topline=[_topline(number, table) for number, table in book.topline()],
        banner=views if len(book.tables[0].heads) > 1 else [],
        notes=book.notes,
    )
    path.write_text(page, encoding="utf-8")


def notebook_table(table: Table) -> str:
    """In a frame that keeps its style apart from the notebook's."""
    view = _banner(None, table)
    page = ENVIRONMENT.get_template("one_table.html").render(view=view)
    height = 110 + 20 * len(table.notes) + len(view["panels"]) * (170 + 44 * len(table.labels))
    frame = '<iframe title="{}" sandbox srcdoc="{}" style="width: 100%; height: {}px; border: 0"></iframe>'
    return str(Markup(frame).format(table.title, page, min(height, 900)))


def _text(cells: Cells, figure: str, row: int, column: int) -> str:
    value, decimals = float(cells.figures[figure][row, column]), cells.decimals_of(figure, row, column)
    if math.isnan(value):
        return WITHHELD * bool(cells.withheld[row, column])
    if not cells.is_share[row, column]:
        return fixed(value, decimals)
    if figure == "estimate" and value < 10.0**-decimals / 200:
        return f"<{percent(10.0**-decimals / 100, decimals)}" if value else ABSENT
    return percent(value, decimals)


def _cell(cells: Cells, row: int, column: int) -> dict[str, Any]:
    text, lower, upper = (_text(cells, figure, row, column) for figure in ("estimate", "lower", "upper"))
    return {
        "text": text,
        "flagged": bool(cells.unreliable[row, column]) and text != ABSENT,
        "letters": cells.letters[row, column],
        "interval": f"{lower} to {upper}" if lower and lower != WITHHELD else "",
    }


def _bases(table: Table, columns: list[int]) -> list[tuple[str, list[tuple[str, bool]]]]:
    if not (sizes := table.sizes):
        return []
    return [
        (
            f"{label} base{' (smallest)' * sizes.varies_by_row}",
            [
                (WITHHELD if math.isnan(values[place]) else count(values[place]), sizes.small[place])
                for place in columns
            ],
        )
        for label, values in (("Unweighted", sizes.counts), ("Effective", sizes.effective))
    ]


def _panel(table: Table, columns: list[int]) -> dict[str, Any]:
    heads = [table.heads[place] for place in columns]
    spans, tests = (
        families(heads),
        {table.heads[test.columns.start].family: test.p for test in table.table_tests},
    )
    widths = [column_width(head.label) for head in heads]
    stretch = min(PANEL_WIDTH / max(sum(widths[1:]), 1), MAX_STRETCH) if table.sizes else 1.15
    chances = [tests.get(heads[span.start].family) for span in spans]
    return {
        "heads": heads,
        "labels": [head.label.replace("/", "/\u200b") for head in heads],  # A line may break after a slash.
        "widths": [widths[0], *(stretch * width for width in widths[1:])],
        "edges": {span.start for span in spans},
        "families": [(heads[span.start].title, span.stop - span.start) for span in spans],
        "rows": [
            (label, kind, [_cell(table.cells, row, column) for column in columns])
            for row, (label, kind) in enumerate(zip(table.labels, table.kinds, strict=True))
        ],
        "bases": _bases(table, columns),
        "test": table.table_tests[0].test if any(each is not None for each in chances) else "",
        "chances": ["" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}" for p in chances],
    }


def _banner(number: int | None, table: Table) -> dict[str, Any]:
    cuts = panels(table.heads, [column_width(head.label) for head in table.heads], PANEL_WIDTH)
    return {
        "number": number,
        "table": table,
        "panels": [_panel(table, [0, *range(cut.start, cut.stop)]) for cut in cuts],
    }


def _topline(number: int, table: Table) -> dict[str, Any]:
    if not table.sizes:
        return {"number": number, "table": table, "panels": [_panel(table, [*range(len(table.heads))])]}
    shares = [
        {
            name: 100 * values[row, 0]
            for name, values in table.cells.figures.items()
            if not math.isnan(values[row, 0])
        }
        if table.cells.is_share[row, 0]
        else {}
        for row in range(len(table.labels))
    ]
    return {"number": number, "table": table, "total": _panel(table, [0]), "shares": shares}
