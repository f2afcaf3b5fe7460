"""Matplotlib figures as inline SVG, in one style.

Sizes are in CSS pixels. Users' labels go in the page beside a chart, where they wrap and any script shows.
Layout is by hand because Matplotlib's own would double a report's time.
"""

import io
import threading
import zlib
from collections.abc import Callable
from typing import Any

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from svyblend.report.blocks import Chart, Legend

INK, MUTED, RULE, BAND = "#1c2530", "#66717e", "#d9dee4", "#e3e7ec"
BLUE, ORANGE, GREY = "#1f5f9e", "#d9822b", "#9aa4b0"
PALETTE = (BLUE, ORANGE, "#2e8b6f", "#8a5fb0", "#c2453d", "#3aa6c9", "#8c6d3f", "#d06ba5", "#7f8f2a", INK)
PAGE_WIDTH = 840
ROW_HEIGHT = 32
AXIS_HEIGHT = 40
MAX_CHART_ROWS = 26
"""As many as fit on a printed page."""

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "svyblend",
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "font.size": 11.5,
    "font.family": "DejaVu Sans",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": None,
    "savefig.transparent": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 12.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "xtick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.left": False,
    "ytick.labelcolor": MUTED,
    "lines.markersize": 7,
    "lines.markeredgewidth": 0,
}
_style_lock = threading.Lock()  # Matplotlib's settings are global.


def chart(
    draw: Callable[[Figure], object],
    description: str,
    *,
    height: int,
    width: int = PAGE_WIDTH,
    legend: Legend | None = None,
    caption: str = "",
) -> Chart:
    """What `draw` puts on a figure. `description` is for screen readers."""
    return Chart(_svg(_shapes(draw, width, height), width, 0, height, description), legend or {}, caption)


def _shapes(draw: Callable[[Figure], object], width: int, height: int) -> Markup:
    drawing = io.StringIO()
    with _style_lock, rc_context(STYLE):
        figure = Figure((width / 72, height / 72), dpi=72)
        draw(figure)
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Markup(drawing.getvalue().partition("<svg")[2].partition(">")[2].rpartition("</svg>")[0])


def _svg(shapes: Markup, width: int, top: int, height: int, description: str = "") -> Markup:
    """The part of the shapes that starts at `top`."""
    role = (
        Markup('role="img" aria-label="{}"').format(description)
        if description
        else Markup('aria-hidden="true"')
    )
    element = Markup('<svg {0} viewBox="0 {2} {1} {3}" width="{1}" height="{3}">{4}</svg>')
    return element.format(role, width, top, height, shapes)


def panel(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes at these pixels."""
    across, up = figure.bbox.size
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    axes.xaxis.set_major_locator(MaxNLocator(max(4, int(width) // 90), steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    return axes


def row_chart(
    draw: Callable[[Axes], object],
    rows: int,
    axis_title: str,
    *,
    width: int = 260,
    legend: Legend | None = None,
) -> Chart:
    """A chart to stand beside a listing. `draw` puts row i's marks at y = i."""

    def on_figure(figure: Figure) -> None:
        axes = panel(figure, 20, AXIS_HEIGHT, width - 36, rows * ROW_HEIGHT)
        draw(axes)
        axes.set(ylim=(rows - 0.5, -0.5), xlabel=axis_title)
        axes.yaxis.set_visible(False)

    # It is drawn once and shown in slices, so that a row can grow with its label and a page can break.
    shapes = _shapes(on_figure, width, rows * ROW_HEIGHT + AXIS_HEIGHT)
    name = f"chart-{zlib.crc32(shapes.encode()):x}"
    whole, copy = Markup('<g id="{}">{}</g>').format(name, shapes), Markup('<use href="#{}"/>').format(name)
    slices = [_svg(copy, width, row * ROW_HEIGHT, ROW_HEIGHT) for row in range(rows)]
    return Chart(_svg(whole, width, rows * ROW_HEIGHT, AXIS_HEIGHT, axis_title), legend or {}, slices=slices)
