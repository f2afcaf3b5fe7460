"""The report of a series of waves: each question's trend, each vendor's bias, and the breaks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from svyblend.analysis.trend import clear_changes
from svyblend.core.mirrors import without_mirrors
from svyblend.core.stage import Tables
from svyblend.disclosure.public import withheld_note
from svyblend.report import charts
from svyblend.report.blocks import Block, Chart, Column, Section, Verdict, column, listing, text
from svyblend.report.estimates import OUTCOME, in_units, level_label
from svyblend.report.formats import ABSENT, absent, counted, fixed, p_value, quoted
from svyblend.report.page import render_page
from svyblend.report.tracker import breaks_listing, vendor_label
from svyblend.study.schema import Study

MAX_QUESTIONS, MAX_LINES, MAX_TICKS, MAX_ROWS = 40, 6, 12, 240


_WAVE = column("Wave", "wave")
_CHANGE = [
    Column("Estimate", lambda row: in_units(row, "estimate", unit="%"), "key"),
    Column(
        "Interval",
        lambda row: (
            ABSENT if absent(row["lower"]) else f"{in_units(row, 'lower')} to {in_units(row, 'upper')}"
        ),
    ),
    Column("Change", lambda row: in_units(row, "change", sign="+")),
    Column("Its SE", lambda row: in_units(row, "change_se")),
    column("p", "change_p", p_value),
]


def render_trend_report(study: Study, tables: Tables) -> str:
    """`tables` are `waves`, `trend`, `bias` and `breaks`, already under disclosure control."""
    waves, trend = tables["waves"], tables["trend"]
    sections = [
        _questions(study, trend, waves),
        _bias(tables["bias"], tables["breaks"], waves),
        Section("Breaks", "As known at the last wave.", [breaks_listing(tables["breaks"])])
        if len(tables["breaks"])
        else None,
        Section("Waves", "Each figure is as it was released.", [listing(waves, most=MAX_ROWS)]),
    ]
    return render_page(
        "Trend", study.study.name, counted(len(waves), "wave"), sections, _verdict(trend, waves)
    )


def change_sentences(trend: pd.DataFrame) -> list[str]:
    return [
        f"{quoted(row['outcome'])}, {level_label(row)}: {in_units(row, 'change', sign='+')}"
        f"{'' if absent(row['level']) else ' points'}, to {in_units(row, 'estimate', unit='%')}."
        for row in clear_changes(trend).to_dict("records")
    ]


def _verdict(trend: pd.DataFrame, waves: pd.DataFrame) -> Verdict:
    if len(waves) == 1:
        return Verdict("passed", "One wave so far", ["Changes can be tested from the second on."])
    found = change_sentences(trend)
    headline = f"{counted(len(found), 'estimate') if found else 'No estimate'} changed beyond chance in the last wave"
    return Verdict(
        "passed", headline, ["Of the overall estimates, by Holm's method at 5%.", *found[:MAX_QUESTIONS]]
    )


def _questions(study: Study, trend: pd.DataFrame, waves: pd.DataFrame) -> Section:
    blocks: list[Block] = []
    names = trend["outcome"].unique()
    for name in names[:MAX_QUESTIONS]:
        own = trend[trend["outcome"] == name]
        overall, last = own[own["by"].isna()], own[own["by"].notna() & (own["wave"] == own["wave"].max())]
        levels = _shown_levels(overall)
        overall, last = (rows[rows["level"].fillna("mean").isin(levels)] for rows in (overall, last))
        blocks += [
            listing(
                overall[overall["wave"] == overall["wave"].max()], [*OUTCOME, _WAVE, *_CHANGE], title=name
            ),
            _question_chart(name, overall, levels, waves),
            listing(overall, [OUTCOME[1], _WAVE, *_CHANGE], most=MAX_ROWS, title="Every wave", folded=True),
        ]
        if len(last):
            columns = [text("By", "by"), text("Group", "group"), OUTCOME[1], *_CHANGE]
            blocks.append(listing(last, columns, most=MAX_ROWS, title="Groups in the last wave", folded=True))
    lead = (
        f"Bands are {100 * study.estimates.confidence:g}% intervals, and a ring marks a change with p below 0.05, "
        "unadjusted. A change's error allows for returning respondents and for what is learned across waves. "
    )
    if len(names) > MAX_QUESTIONS:
        lead += f"The first {MAX_QUESTIONS} of {len(names):,} questions are shown; trend.csv has all. "
    return Section("Questions", lead + withheld_note(study) * bool(trend["estimate"].isna().any()), blocks)


def _shown_levels(rows: pd.DataFrame) -> list[str]:
    """Of many answers, the commonest."""
    rows = without_mirrors(rows)
    means = rows.groupby(rows["level"].fillna("mean"), sort=False)["estimate"].mean()
    return means.index[means.rank(ascending=False, method="first", na_option="bottom") <= MAX_LINES].tolist()


def _question_chart(name: str, rows: pd.DataFrame, levels: Sequence[str], waves: pd.DataFrame) -> Chart:
    legend, is_share = dict(zip(levels, charts.PALETTE, strict=False)), rows["level"].notna().any()

    def draw(figure: Figure) -> None:
        axes, scale = _wave_axes(figure, waves, "%" if is_share else "Mean"), 100 if is_share else 1
        for level, colour in legend.items():
            own = rows[rows["level"].fillna("mean") == level]
            places, values = _places(waves)[own["wave"] - 1], scale * own["estimate"].to_numpy()
            _band(axes, places, values, scale * own["lower"], scale * own["upper"], colour)
            marked = (own["change_p"] < 0.05).to_numpy()
            axes.plot(places[marked], values[marked], "o", color=colour, ms=14, mfc="none", mew=1.5)

    return charts.chart(draw, f"{name} over the waves", height=230, legend=legend)


def _bias(bias: pd.DataFrame, breaks: pd.DataFrame, waves: pd.DataFrame) -> Section | None:
    if bias.empty:
        return None
    lead = (
        "A vendor's mean less the probability sample's, in the answer's standard deviations. Dots are each wave's "
        "gap; lines are the bias as it had been learned by then, with two standard errors. Dashes mark breaks."
    )
    return Section("Vendors' bias", lead, list(_vendor_blocks(bias, breaks, waves)))


def _vendor_blocks(bias: pd.DataFrame, breaks: pd.DataFrame, waves: pd.DataFrame) -> Iterator[Block]:
    standard = bias.assign(**{name: bias[name] / bias["sd"] for name in ("gap", "bias", "bias_se")})
    for vendor, rows in standard.groupby(bias["vendor"].map(vendor_label), sort=False):
        own_breaks = breaks[breaks["vendor"].isna() | (breaks["vendor"] == vendor)]
        last = rows[rows["wave"] == rows["wave"].max()]
        worst = last.iloc[np.lexsort((-last.index, -last["bias"].abs().round(3)))].drop_duplicates("question")
        columns = [
            text("Question", "question"),
            OUTCOME[1],
            column("Bias", "bias", fixed, "key"),
            column("Its SE", "bias_se", fixed),
        ]
        yield listing(
            worst, columns, most=MAX_LINES, order="worst", title=f"{vendor}, in wave {last['wave'].max()}"
        )
        yield _bias_chart(
            str(vendor), rows.merge(worst[["question", "level"]].head(MAX_LINES)), own_breaks, waves
        )


def _bias_chart(vendor: str, rows: pd.DataFrame, breaks: pd.DataFrame, waves: pd.DataFrame) -> Chart:
    labels = rows["question"] + (": " + rows["level"]).fillna("")
    legend, places = dict(zip(labels.unique(), charts.PALETTE, strict=False)), _places(waves)

    def draw(figure: Figure) -> None:
        axes = _wave_axes(figure, waves, "Standard deviations")
        axes.axhline(0, color=charts.GREY, linewidth=1)
        for label, colour in legend.items():
            own = rows[labels == label]
            at, margins = places[own["wave"] - 1], 2 * own["bias_se"]
            _band(axes, at, own["bias"], own["bias"] - margins, own["bias"] + margins, colour, marker="")
            axes.plot(at, own["gap"], "o", color=colour, ms=4)
        for wave in breaks["wave"][
            breaks["question"].isna() | breaks["question"].isin(rows["question"])
        ].unique():
            axes.axvline(
                places[max(wave - 2, 0) : wave].mean(), color=charts.INK, linestyle="--", linewidth=1
            )

    return charts.chart(draw, f"The bias of {vendor} over the waves", height=280, legend=legend)


def _places(waves: pd.DataFrame) -> np.ndarray:
    """By date, if every wave has one."""
    if waves["date"].isna().any():
        return waves["wave"].to_numpy(float)
    return waves["date"].to_numpy("datetime64[D]").astype(float)


def _wave_axes(figure: Figure, waves: pd.DataFrame, title: str) -> Axes:
    axes = charts.panel(figure, 64, 44, charts.PAGE_WIDTH - 90, figure.bbox.height - 54)
    ticks = slice(None, None, -(-len(waves) // MAX_TICKS))
    axes.set_xticks(_places(waves)[ticks], waves["wave"][ticks])
    axes.set(xlabel="Wave", ylabel=title)
    axes.grid(axis="y")
    return axes


def _band(
    axes: Axes, places: np.ndarray, values: Any, lower: Any, upper: Any, colour: str, marker: str = "o"
) -> None:
    axes.fill_between(places, lower, upper, color=colour, alpha=0.15, linewidth=0)
    axes.plot(places, values, color=colour, marker=marker, ms=6)
