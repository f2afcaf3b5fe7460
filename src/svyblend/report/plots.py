"""A frame of estimates as a chart for a notebook."""

import io
import textwrap

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from svyblend.errors import InputError, Problem
from svyblend.report.charts import BLUE, GREY, PALETTE, STYLE

MAX_MARKS = 200


class NotebookFigure(Figure):
    """A Matplotlib figure that a notebook shows although pyplot has not been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=110)
        return picture.getvalue()


def plot(frame: pd.DataFrame) -> Figure:
    """Draw each estimate as a dot with its interval.

    Args:
        frame: From `estimate`, `regress`, `ratio`, `areas` and the like, or some of its rows. A regression's
            intercept is left out.

    Returns:
        A Matplotlib figure, which shows in a notebook and has `savefig`.

    Example:
        >>> len(svyblend.plot(result.estimate("smoker", by="sex")).axes)
        1
    """
    if not (
        isinstance(frame, pd.DataFrame)
        and {"estimate", "lower", "upper"} <= set(frame)
        and 0 < len(frame) <= MAX_MARKS
    ):
        message = f"A chart needs 1 to {MAX_MARKS} rows with the columns estimate, lower and upper."
        raise InputError(
            Problem("chart-invalid", message, "Pass some rows of what `estimate` or `regress` gives.")
        )
    is_model = "outcome" not in frame and "p" in frame
    if "term" in frame and len(frame) > 1:
        frame = frame[frame["term"] != "Intercept"]
    # Questions may be in different units, so each has a panel.
    parts = list(frame.groupby("outcome", sort=False)) if "outcome" in frame else [("", frame)]
    heights = [0.75 + len(part) * _mark_height(part) for _, part in parts]
    with rc_context(STYLE | {"font.size": 9.5, "axes.titlesize": 11}):
        figure = NotebookFigure((7.5, sum(heights) + 0.2), layout="constrained", facecolor="white")
        for axes, (name, part) in zip(
            figure.subplots(len(parts), squeeze=False, height_ratios=heights).flat, parts, strict=True
        ):
            rows, series = _labels(part, ("term", "variable", "level")), _labels(part, ("wave", "group"))
            rows, series = (series, rows) if rows.nunique() == 1 < series.nunique() else (rows, series)
            (places, names), (kinds, legend) = pd.factorize(rows), pd.factorize(series)
            for kind, label in enumerate(legend):
                own, offset = part[kinds == kind], 0.8 * (kind - (len(legend) - 1) / 2) / len(legend)
                colour = PALETTE[kind % len(PALETTE)] if len(legend) > 1 else BLUE
                axes.hlines(
                    places[kinds == kind] + offset, own["lower"], own["upper"], color=colour, linewidth=1.6
                )
                axes.plot(
                    own["estimate"], places[kinds == kind] + offset, "o", color=colour, label=_plain(label)
                )
            axes.set_yticks(np.arange(len(names)), [_plain(each) for each in names])
            axes.set(ylim=(len(names) - 0.5, -0.5), title=_plain(name, 80))
            axes.grid(axis="x")
            if is_model:
                axes.axvline(0, color=GREY, linewidth=1)
            elif "level" in part and part["level"].notna().all():
                axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
            if len(legend) > 1:
                axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _mark_height(frame: pd.DataFrame) -> float:
    """In inches, with room for the longest label's lines."""
    labels = _labels(frame, ("term", "variable", "level", "group"))
    return 0.24 + 0.16 * max(_plain(label).count("\n") for label in labels)


def _labels(frame: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    cells = frame[[key for key in keys if key in frame]].to_numpy(object)
    return pd.Series([": ".join(str(cell) for cell in row if pd.notna(cell)) or "All" for row in cells])


def _plain(label: object, width: int = 36) -> str:
    return textwrap.fill(str(label), width, max_lines=3, placeholder="…")
