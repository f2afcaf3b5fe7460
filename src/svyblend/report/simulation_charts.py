"""The figures of a simulation's report."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from svyblend.core.tables import PROBABILITY
from svyblend.report.blocks import Chart
from svyblend.report.charts import BLUE, GREY, INK, PAGE_WIDTH, PALETTE, chart, panel, row_chart

Colours = Mapping[str, str]
MAX_BOXES = 80
REDUCTION_RANGE = (-1, 3)


def method_colours(methods: Iterable[str]) -> dict[str, str]:
    palette = cycle(PALETTE)
    return {method: GREY if method == PROBABILITY else next(palette) for method in methods}


def ratios(rows: pd.DataFrame, all_ratios: pd.Series, colours: Colours) -> Chart:
    def draw(axes: Axes) -> None:
        places, marks = np.arange(len(rows)), [colours[method] for method in rows["method"]]
        ratio, error = rows["mse_ratio"], 1.96 * rows["mse_ratio_mc"]
        low, high = (
            np.nanmin([0.5, all_ratios[all_ratios > 0].min()]) / 1.3,
            np.nanmax([2, all_ratios.max()]) * 1.3,
        )
        axes.axvline(1, color=INK, linewidth=0.8)
        axes.hlines(places, np.maximum(ratio - error, low), ratio + error, colors=marks)
        axes.scatter(ratio, places, c=marks, zorder=3)
        axes.set(xscale="log", xlim=(low, high))
        axes.xaxis.set_major_locator(LogLocator(2, numticks=6))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_locator(NullLocator())

    return row_chart(draw, len(rows), "Ratio, 95% interval", width=230)


def box_plots(label: str, rows: pd.DataFrame, colours: Colours) -> Iterator[Chart]:
    """Kern's figure: one outcome's estimates, by setting and method."""
    settings = list(rows.groupby("setting", sort=False))
    step = max(1, MAX_BOXES // (len(colours) + 1))
    for start in range(0, len(settings), step):
        draw = partial(_boxes, label, settings[start : start + step], colours)
        yield chart(draw, f"Estimates of {label}", height=340 if len(colours) > 5 else 220, legend=colours)


def _boxes(label: str, settings: list, colours: Colours, figure: Figure) -> None:
    axes = panel(figure, 56, 28, PAGE_WIDTH - 60, figure.bbox.height - 54)
    width = min(0.84 / len(colours), 0.06 * len(settings))
    offsets = {method: (index - (len(colours) - 1) / 2) * width for index, method in enumerate(colours)}
    for place, (_, rows) in enumerate(settings):
        axes.hlines(rows["truth"].iloc[0], place - 0.47, place + 0.47, INK, "dashed", linewidth=0.9, zorder=4)
        across, marks = place + rows["method"].map(offsets), rows["method"].map(colours).tolist()
        axes.vlines(across, rows["q025"], rows["q975"], colors=marks, linewidth=1)
        axes.bar(across, rows["q75"] - rows["q25"], 0.8 * width, rows["q25"], color=marks, zorder=2)
        axes.hlines(
            rows["median"], across - 0.4 * width, across + 0.4 * width, "white", linewidth=1.4, zorder=3
        )
    room = 100 // len(settings)
    axes.set_xticks(range(len(settings)), [_shortened(name, room) for name, _ in settings])
    axes.use_sticky_edges = False
    axes.set(xlim=(-0.5, len(settings) - 0.5), title=_shortened(label, 100))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")


def known_bias(rows: pd.DataFrame) -> Chart:
    def draw(axes: Axes) -> None:
        axes.barh(np.arange(len(rows)), rows["known_bias"].abs(), 0.5, color=BLUE)

    return row_chart(draw, len(rows), "Absolute known bias", width=460)


def by_outcome(rows: pd.DataFrame, medians: pd.DataFrame, name: str, ideal: float, colours: Colours) -> Chart:
    """Mulrow's figures: for each method, a dot an outcome and a bar at their median."""

    def draw(axes: Axes) -> None:
        axes.axvline(ideal, color=GREY, linewidth=0.9, linestyle="dashed")
        for place, (method, median) in enumerate(zip(medians["method"], medians[name], strict=True)):
            values = rows.loc[rows["method"] == method, name]
            # A known bias near zero gives a reduction of any size, which would squash the others.
            low, high = REDUCTION_RANGE
            for marker, marked in (
                ("<", values < low),
                ("o", values.between(low, high)),
                (">", values > high),
            ):
                shown = values[marked].clip(low, high)
                axes.scatter(
                    shown, np.full(len(shown), place), marker=marker, color=colours[method], alpha=0.7
                )
            axes.vlines(np.clip(median, low, high), place - 0.32, place + 0.32, INK, linewidth=2)
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    return row_chart(draw, len(medians), "Coverage" if "coverage" in name else "Bias reduction", width=560)


def _shortened(text: str, room: int) -> str:
    printable = "".join(filter(str.isprintable, text))
    return printable if len(printable) <= room else f"{printable[: room - 1]}…"
