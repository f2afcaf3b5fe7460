"""The sections on how the weights were made and how well they work. Each appears when its table exists."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY, definition
from svyblend.disclosure.public import holds_records
from svyblend.report import charts
from svyblend.report.blocks import Block, Chart, Section, column, listing, measure_facts, text
from svyblend.report.designs import is_blend, yardstick
from svyblend.report.formats import absent, count, fixed, heading, percent, setting
from svyblend.study.schema import Study

SOURCES = {PROBABILITY: "Probability", NONPROBABILITY: "Opt-in", "all": "Both"}
LEVEL = column("Level", "level", lambda level: "" if absent(level) else level, "text")


def source_label(source: object) -> str:
    return SOURCES.get(str(source), heading(source))


def largest_first(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    return frame.sort_values(name, key=np.abs, ascending=False, kind="stable")


def balance_section(study: Study, tables: Tables) -> Section | None:
    if "balance" not in tables or (balance := tables["balance"]).empty:
        return None
    most = charts.MAX_CHART_ROWS
    if len(balance) > most:
        # What is left after weighting matters most, and then what there was to remove.
        balance = largest_first(balance.assign(worst=balance["smd_after"].abs().round(2)), "smd_before")
        balance = largest_first(balance, "worst")
    shown = balance.head(most)
    marks = {
        "smd_before": ("Opt-in, unweighted", charts.GREY),
        "smd_after": ("Opt-in, weighted", charts.ORANGE),
    } | ({"smd_blended": ("Blend", charts.BLUE)} if is_blend(study) else {})

    def draw(axes: Axes) -> None:
        rows = np.arange(len(shown))
        if limit := study.checks.balance.warn:
            axes.axvspan(-limit, limit, color=charts.BAND, alpha=0.6, linewidth=0)
        axes.axvline(0, color=charts.GREY, linewidth=0.8)
        axes.hlines(rows, shown["smd_before"], shown["smd_after"], color=charts.GREY, linewidth=1)
        for (name, (_, colour)), size in zip(marks.items(), (7, 10, 5.5), strict=False):
            axes.plot(shown[name], rows, "o", color=colour, markersize=size)

    chart = charts.row_chart(
        draw, len(shown), "Standardised difference", width=320, legend=dict(marks.values())
    )
    titles = zip(("Before", "After", "Blend"), marks, strict=False)
    columns = [text("Covariate", "variable"), LEVEL, *(column(title, name, fixed) for title, name in titles)]
    lead = f"How far each covariate is from the weighted {yardstick(study)}, in standard deviations."
    if study.checks.balance.warn:
        lead += " The band marks the warning level."
    return Section("Balance", lead, [listing(balance, columns, most=most, order="worst", chart=chart)])


def overlap_section(study: Study, tables: Tables) -> Section | None:
    if "overlap" not in tables or (overlap := tables["overlap"]).empty:
        return None

    def draw(figure: Figure) -> None:
        axes = charts.panel(figure, 44, 42, charts.PAGE_WIDTH - 64, 170)
        edges = np.append(overlap["lower"], overlap["upper"].iloc[-1])
        axes.stairs(overlap["probability"], edges, fill=True, color=charts.BLUE, alpha=0.25, linewidth=0)
        axes.stairs(overlap["probability"], edges, color=charts.BLUE, linewidth=1.2)
        axes.stairs(overlap["unweighted"], edges, color=charts.GREY, linewidth=1.5, linestyle="--")
        axes.stairs(overlap["pseudo_weighted"], edges, color=charts.ORANGE, linewidth=2)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(axis="y")
        axes.set_xlabel("Fitted chance of being in the opt-in sample")

    legend = {
        yardstick(study).split()[0].capitalize(): charts.BLUE,
        "Opt-in, unweighted": charts.GREY,
        "Opt-in, weighted": charts.ORANGE,
    }
    lead = (
        "The share of each sample by propensity. Once weighted, the opt-in sample should follow the "
        f"{yardstick(study)}; where it has nobody, no weight can help."
    )
    chart = charts.chart(draw, "Histograms of the propensities", height=222, legend=legend)
    return Section("Overlap", lead, [chart])


def _weight_histograms(distribution: pd.DataFrame, stages: pd.DataFrame) -> Chart:
    """One histogram beside each row of `stages`. The bins' edges grow by a constant ratio."""
    groups = dict(list(distribution.groupby(["stage", "source"], observed=True)))
    colours = {PROBABILITY: charts.BLUE, NONPROBABILITY: charts.ORANGE}

    def draw(axes: Axes) -> None:
        for row, key in enumerate(zip(stages["stage"], stages["source"], strict=True)):
            rows, floor = groups[key]["rows"].to_numpy(), row + 0.45
            heights = floor - 0.8 * rows / rows.max()
            colour = colours.get(key[1], charts.MUTED)
            axes.stairs(heights, np.arange(len(rows) + 1), baseline=floor, fill=True, color=colour)
        lower = next(iter(groups.values()))["lower"].to_numpy()
        marks = {1 / 16: "1/16", 1 / 4: "1/4", 1: "1", 4: "4", 16: "16"}
        axes.set_xticks([np.abs(lower - mark).argmin() for mark in marks], list(marks.values()))
        axes.set_xlim(0, len(lower))

    return charts.row_chart(draw, len(stages), "Weight ÷ mean weight", width=196)


def weights_section(study: Study, tables: Tables) -> Section | None:
    if "design_effects" not in tables:
        return None
    stages, names = tables["design_effects"], dict[str, str]()
    if not is_blend(study):
        # One sample's own weights are those that are delivered.
        stages, names = stages[stages["stage"] != "blend"], {"raked": "Final", "pseudo": "Final"}
    columns = [
        column("Weights", "stage", lambda stage: names.get(stage) or heading(stage), "text"),
        column("Sample", "source", source_label, "text"),
        column("n", "n", count),
        column("Total", "total", count),
        *(
            column(title, name)
            for title, name in [("Least", "minimum"), ("Median", "median"), ("Most", "maximum")]
        ),
        column("Design effect", "design_effect", fixed),
        column("Effective size", "effective_size", count, "key"),
    ]
    chart = (
        _weight_histograms(tables["weight_distribution"], stages) if "weight_distribution" in tables else None
    )
    lead = "The weights at each stage. Kish's design effect and effective size count unequal weights only."
    return Section("Weights", lead, [listing(stages, columns, chart=chart)])


def margins_section(study: Study, tables: Tables) -> Section | None:
    if "margin_fit" not in tables or (fit := tables["margin_fit"]).empty:
        return None
    most = 40
    columns = [
        text("Margin", "margin"),
        LEVEL,
        column("Target", "target", style="key"),
        *(
            column(title, name)
            for title, name in [("Before raking", "base"), ("Raked", "raked"), ("Blend", "blended")]
        ),
        column("Blend's error", "blended_error", lambda error: percent(error, 1)),
    ]
    lead = "Weighted totals against the population's. "
    if not is_blend(study):
        columns, lead = columns[:-2], lead + "The weights must meet them."
    elif fit["required"].all():
        lead += "The blend must meet them."
    else:
        lead += "The raked probability sample meets them; this method does not hold the blend to them."
    fit = largest_first(fit, "blended_error") if len(fit) > most else fit
    return Section("Margins", lead, [listing(fit, columns, most=most, order="worst")])


def coverage_section(study: Study, tables: Tables) -> Section | None:
    if "pseudo_weight_summary" not in tables or tables["pseudo_weight_summary"].empty:
        return None
    title = "Matching and coverage" if "matches" in tables else "Coverage"
    lead = f"A row of the {yardstick(study)} is uncovered when no opt-in respondent is near; shares are of the weight."
    if "matches" in tables:
        lead += " An unmatched one is nobody's donor, which alone is no sign of poor coverage."
    return Section(title, lead, [measure_facts(tables["pseudo_weight_summary"])])


def ranking_section(study: Study, tables: Tables) -> Section | None:
    if "feature_ranking" not in tables or (ranking := tables["feature_ranking"])["gain"].isna().all():
        return None
    ranking = ranking.sort_values("rank")
    shown = ranking.head(charts.MAX_CHART_ROWS)

    def draw(axes: Axes) -> None:
        colours = np.where(shown["selected"], charts.BLUE, charts.GREY)
        axes.hlines(np.arange(len(shown)), 0, shown["gain"], colors=list(colours), linewidth=14)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    legend = {"Kept": charts.BLUE, "Dropped": charts.GREY}
    chart = charts.row_chart(draw, len(shown), "Share of total gain", width=320, legend=legend)
    columns = [text("Covariate", "variable"), column("Gain", "gain", percent), column("Kept", "selected")]
    lead = (
        f"The covariates by how well they tell the opt-in sample from the {yardstick(study)}, according to XGBoost. "
        f"{ranking['selected'].sum():,} of {len(ranking):,} were kept."
    )
    return Section("Feature ranking", lead, [listing(ranking, columns, most=len(shown), chart=chart)])


def models_section(study: Study, tables: Tables) -> Section | None:
    blocks = list(_model_blocks(tables))
    return Section("Tuning and models", "", blocks) if blocks else None


def _model_blocks(tables: Tables) -> Iterator[Block]:
    if "tuning" in tables and len(tuning := tables["tuning"]) > 1:
        columns = [
            column("Setting", "setting", setting, "text"),
            column(heading(tuning["criterion"].iloc[0]), "score"),
            column("", "chosen", lambda chosen: "chosen" if chosen else "", "key"),
        ]
        ordered = tuning.sort_values(["chosen", "score"], ascending=[False, True], kind="stable")
        yield listing(ordered, columns, most=30, order="best", title="Settings tried, best first")
    for name, title in {"model_parameters": "Propensity model", "outcome_models": "Outcome models"}.items():
        if name in tables and len(tables[name]):
            yield listing(tables[name].drop(columns="column", errors="ignore"), title=title, folded=True)


def own_tables_section(study: Study, tables: Tables) -> Section | None:
    """What a method adds on its own, unless it is about single respondents."""
    frames = {
        name: tables[name] for name in tables if definition(name) is None and not name.startswith("raw_")
    }
    blocks = [
        listing(frame, title=heading(name), folded=True)
        for name, frame in frames.items()
        if len(frame) and not holds_records(name, frame)
    ]
    return Section("More from this method", "", blocks) if blocks else None
