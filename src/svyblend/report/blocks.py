"""What every report is made of: sections of tables, facts, figures and paragraphs. All text is escaped."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd
from markupsafe import Markup

from svyblend.core.tables.frames import measure_values
from svyblend.report.formats import heading, percent, plain

MAX_ROWS = 60
MAX_COLUMNS = 12
LONG_LABEL = 28
Legend = Mapping[str, str]
"""Each series' name, with its colour."""


@dataclass(frozen=True)
class Column:
    title: str
    cell: Callable[[dict[str, Any]], str]
    """The text for a row, which comes as a dict."""
    style: str = "number"
    """`number`, `key` (a number in bold), `text` or `status`."""


def column(title: str, name: str, show: Callable[[Any], str] = plain, style: str = "number") -> Column:
    return Column(title, lambda row: show(row[name]), style)


def text(title: str, name: str) -> Column:
    return column(title, name, style="text")


@dataclass(frozen=True)
class Chart:
    svg: Markup
    legend: Legend = field(default_factory=dict)
    caption: str = ""
    slices: Sequence[Markup] = ()
    """For a chart beside a listing: each row's part of it. `svg` then shows the axis."""
    kind: ClassVar[str] = "chart"


@dataclass(frozen=True)
class Listing:
    """A table. A `chart` from `charts.row_chart` stands beside it, one line of marks to a row."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    title: str = ""
    note: str = ""
    chart: Chart | None = None
    folded: bool = False
    """Closed on screen until it is asked for; always printed."""
    kind: ClassVar[str] = "listing"

    @property
    def headed(self) -> bool:
        """Whether the first label is too long for a column, and so stands on a line above its rows."""
        labelled = [column.style for column in self.columns[:2]] == ["text", "text"]
        return labelled and any(len(row[0]) > LONG_LABEL for row in self.rows)


@dataclass(frozen=True)
class Facts:
    pairs: Mapping[str, str]
    title: str = ""
    kind: ClassVar[str] = "facts"


@dataclass(frozen=True)
class Paragraph:
    text: str
    title: str = ""
    kind: ClassVar[str] = "paragraph"


Block = Chart | Listing | Facts | Paragraph


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Verdict:
    """The box that opens a report."""

    status: str
    """passed, warning, waived or failed."""
    headline: str
    sentences: Sequence[str] = ()
    cautions: Sequence[str] = ()
    figures: Sequence[tuple[str, str]] = ()
    """A few large figures, each with what it is."""


def listing(
    frame: pd.DataFrame,
    columns: Sequence[Column] | None = None,
    *,
    most: int = MAX_ROWS,
    order: str = "first",
    note: str = "",
    **options: Any,
) -> Listing:
    """The first `most` rows, saying so if there are more. Without `columns`, the frame's own."""
    notes = [note]
    if columns is None:
        columns = [
            column(heading(name), name, style="number" if frame[name].dtype.kind in "iuf" else "text")
            for name in frame.columns[:MAX_COLUMNS]
        ]
        if len(frame.columns) > MAX_COLUMNS:
            notes.append(f"The first {MAX_COLUMNS} of {len(frame.columns):,} columns are shown.")
    if len(frame) > most:
        notes.append(f"The {order} {most:,} of {len(frame):,} rows are shown.")
    rows = [[column.cell(row) for column in columns] for row in frame.head(most).to_dict("records")]
    return Listing(columns, rows, note=" ".join(filter(None, notes)), **options)


def measure_facts(frame: pd.DataFrame, title: str = "") -> Facts:
    """A table of measure and value."""
    pairs = measure_values(frame).items()
    return Facts({heading(name): _measure(name, value) for name, value in pairs}, title)


def _measure(name: str, value: float) -> str:
    if name.startswith("meets_"):
        return plain(bool(value))
    return percent(value) if name.endswith(("_share", "_rate")) else plain(value)
