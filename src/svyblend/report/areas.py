"""The section on the area model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svyblend.core.mirrors import without_mirrors
from svyblend.core.stage import Tables
from svyblend.core.tables import ROW_KEY
from svyblend.disclosure.public import withheld_note
from svyblend.report import charts
from svyblend.report.blocks import MAX_ROWS, Block, Chart, Column, Listing, Section, column, listing, text
from svyblend.report.estimates import OUTCOME, in_units, interval_text
from svyblend.report.formats import absent, count, fixed
from svyblend.study.schema import Study

MAX_RANKINGS = 12


def areas_section(study: Study, tables: Tables) -> Section | None:
    if "area_estimates" not in tables:
        return None
    lead = (
        "These figures come from a model and not from the weights, so the weighted file will not reproduce them. "
        "They add up to the estimates above. Areas whose intervals overlap may not differ, whatever their rank."
    )
    return Section("Small areas", lead, [*_rankings(study, tables["area_estimates"]), *_evidence(tables)])


def area_sentences(study: Study, tables: Tables) -> Iterator[str]:
    """For the methods statement."""
    if study.areas and "area_estimates" in tables:
        names = tables["area_variables"].columns[len(ROW_KEY) :]
        counted = "the reference" if "area_cells" in tables else "the weighted file"
        yield (
            f"Estimates by {' and '.join(study.areas.by)} are model-based: a multilevel regression on "
            f"{', '.join(names)}, poststratified to {counted} "
            "and benchmarked to the overall estimates. Their intervals are posterior intervals, which assume the model."
        )


def _rankings(study: Study, estimates: pd.DataFrame) -> Iterator[Block]:
    by_answer = without_mirrors(estimates).groupby(
        ["outcome", "level"], sort=False, observed=True, dropna=False
    )
    answers = [rows for _, rows in by_answer]
    for place, rows in enumerate(answers[:MAX_RANKINGS]):
        more = "Further answers are in areas.csv." * (place == MAX_RANKINGS - 1 < len(answers) - 1)
        yield _ranking(study, rows, more, folded=place > 0)


def _ranking(study: Study, rows: pd.DataFrame, more: str, folded: bool) -> Listing:
    first, ranked = rows.iloc[0], rows.dropna(subset="estimate").sort_values("estimate", ascending=False)
    notes = [f"Areas withheld: {gone:,}. {withheld_note(study)}"] if (gone := len(rows) - len(ranked)) else []
    ranked = ranked.assign(rank=np.arange(len(ranked)) + 1)
    if len(ranked) > MAX_ROWS:
        notes.append(
            f"The {MAX_ROWS // 2} highest and lowest of {len(ranked):,} are shown; areas.csv has all."
        )
        ranked = pd.concat([ranked.head(MAX_ROWS // 2), ranked.tail(MAX_ROWS // 2)])
    columns = [
        text(first["by"], "group"),
        column("Rank", "rank", count),
        column("n", "n", count),
        Column("Model", lambda row: in_units(row, "estimate", unit="%"), "key"),
        Column(f"{100 * study.estimates.confidence:g}% interval", interval_text),
        Column("Direct", lambda row: in_units(row, "direct_estimate", unit="%")),
    ]
    is_mean = absent(first["level"])
    title = f"{first['outcome']}: {'mean' if is_mean else first['level']}"
    chart = _chart(ranked, is_mean) if len(ranked) else None
    return listing(
        ranked, columns, title=title, note=" ".join([*notes, more]).strip(), chart=chart, folded=folded
    )


def _chart(ranked: pd.DataFrame, is_mean: bool) -> Chart:
    figures = ranked.select_dtypes("number") * (1 if is_mean else 100)

    def draw(axes: Axes) -> None:
        rows = np.arange(len(ranked))
        axes.hlines(rows, figures["lower"], figures["upper"], color=charts.BLUE, linewidth=2, zorder=3)
        axes.plot(figures["estimate"], rows, "o", color=charts.BLUE, zorder=3)
        axes.plot(figures["direct_estimate"], rows, "D", color=charts.GREY, markersize=6, zorder=2)
        if is_mean:  # The direct intervals of the smallest areas would squeeze all else into a corner.
            axes.set_xlim(axes.get_xlim())
        axes.hlines(
            rows, figures["direct_lower"], figures["direct_upper"], color=charts.BAND, linewidth=12, zorder=1
        )

    legend = {"Model, with its interval": charts.BLUE, "Direct, from the weights": charts.GREY}
    return charts.row_chart(draw, len(ranked), "Mean" if is_mean else "Percent", width=300, legend=legend)


def _evidence(tables: Tables) -> Iterator[Block]:
    if len(quality := tables["area_quality"]):
        ratio = column(
            "Model's squared error over the direct estimates'",
            "value",
            lambda value: fixed(value, 2) if value != 0 else "too small to measure",
            "key",
        )
        note = "By cross-validation; below 1, the model helps. The figure is rough unless the areas are many."
        yield listing(quality, [text("Outcome", "subject"), ratio], title="Does the model help?", note=note)
    if len(components := tables["area_components"]):
        answer = Column("Answer", lambda row: "" if absent(row["level"]) else row["level"], "text")
        columns = [OUTCOME[0], answer, text("Term", "term"), column("Standard deviation", "sd")]
        note = "In logits for a share. A term with (opt-in) or a vendor's number is how far that sample's bias varies."
        yield listing(components, columns, title="The model's terms", note=note, folded=True)
