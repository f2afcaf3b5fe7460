"""The sections on the estimates, and on what the opt-in sample added to them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svyblend.analysis.bias import ALLOWED_FOR
from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY
from svyblend.disclosure.public import withheld_note
from svyblend.report import charts
from svyblend.report.blocks import (
    MAX_ROWS,
    Block,
    Chart,
    Column,
    Listing,
    Section,
    column,
    listing,
    measure_facts,
    text,
)
from svyblend.report.designs import is_blend
from svyblend.report.formats import ABSENT, absent, count, digits_for, fixed, percent
from svyblend.study.schema import Study

MAX_ESTIMATES = 400
MAX_GROUP_VARIABLES = 8

Row = dict[str, Any]


def level_label(row: Row) -> str:
    return "mean" if absent(row["level"]) else row["level"]


OUTCOME = [text("Outcome", "outcome"), Column("Answer", level_label, "text")]


def in_units(row: Row, name: str, *, sign: str = "", unit: str = "") -> str:
    """A share in percentage points; a mean with as many decimals as its standard error supports."""
    if absent(row[name]):
        return ABSENT
    if not absent(row["level"]):
        return fixed(100 * row[name], 1, sign) + unit
    error = row["se"]
    digits = digits_for(row["estimate"], 4) if absent(error) or error < 1e-9 else digits_for(error, 2)
    return fixed(row[name], digits, sign)


def _value(title: str, name: str, style: str = "number", **options: str) -> Column:
    return Column(title, lambda row: in_units(row, name, **options), style)


def interval_text(row: Row) -> str:
    return ABSENT if absent(row["lower"]) else f"{in_units(row, 'lower')} to {in_units(row, 'upper')}"


def _precision(frame: pd.DataFrame, study: Study) -> list[Column]:
    if frame["se"].isna().all():
        return []
    title = f"{100 * study.estimates.confidence:g}% interval"
    return [Column(title, interval_text), Column("SE", lambda row: in_units(row, "se"))]


def _estimate(row: Row) -> str:
    marks = "†" * bool(row["unreliable"] and not absent(row["estimate"])) + "‡" * (
        row["sample"] == NONPROBABILITY
    )
    return f"{marks} {in_units(row, 'estimate', unit='%')}".strip()


def _estimates(frame: pd.DataFrame, study: Study, labels: list[Column], **options: Any) -> Listing:
    columns = [
        *labels,
        Column("Estimate", _estimate, "key"),
        *_precision(frame, study),
    ]
    if is_blend(study):
        columns.append(_value("Probability only", "probability_estimate", unit="%"))
        columns += [_value("SE", "probability_se")] if frame["probability_se"].notna().any() else []
    shown = frame.head(MAX_ESTIMATES)
    opt_in = shown[shown["sample"] == NONPROBABILITY]
    notes = {
        "† Too unreliable to publish.": shown["unreliable"].any(),
        f"‡ Asked only in the opt-in sample, so {_about_bias(opt_in, study)}.": len(opt_in) > 0,
        withheld_note(study): shown["estimate"].isna().any(),
    }
    note = " ".join(sentence for sentence, applies in notes.items() if applies)
    return listing(frame, columns, most=MAX_ESTIMATES, note=note, **options)


def _about_bias(opt_in: pd.DataFrame, study: Study) -> str:
    if study.tracker and not study.probability:
        return "only earlier waves can show its bias"
    if "bias" in opt_in and (opt_in["bias"] == ALLOWED_FOR).all():
        return "its interval allows for as much bias as the shared questions show"
    return "its bias cannot be checked, and its interval leaves bias out"


def _interval_chart(frame: pd.DataFrame) -> Chart | None:
    """Shares and means fit one axis when each is drawn on the scale of its probability-only estimate."""
    unit = frame["probability_se"].where(frame["probability_se"] > 1e-12)
    if unit.isna().all():
        return None
    centre, lower, upper = (
        ((frame[name] - frame["probability_estimate"]) / unit).to_numpy(float)
        for name in ("estimate", "lower", "upper")
    )

    def draw(axes: Axes) -> None:
        rows = np.arange(len(frame))
        drawn = rows[np.isfinite(centre)]
        axes.hlines(drawn, -2, 2, color=charts.BAND, linewidth=16)
        axes.axvline(0, color=charts.GREY, linewidth=0.8)
        axes.hlines(rows, lower, upper, color=charts.BLUE, linewidth=2)
        axes.plot(centre, rows, "o", color=charts.BLUE)
        reach = 1.05 * np.nanmax(np.abs([3, *lower, *upper]))
        axes.set_xlim(-reach, reach)

    legend = {"Blend, with its interval": charts.BLUE, "Probability only, ± 2 SE": charts.BAND}
    return charts.row_chart(draw, len(frame), "SEs from probability only", width=210, legend=legend)


def estimates_section(study: Study, tables: Tables) -> Section | None:
    if "estimates" not in tables or tables["estimates"].empty:
        return None
    lead = "The blend beside the probability sample alone. " * is_blend(study)
    lead += "Shares are percentages; SE is the standard error."
    return Section("Estimates", lead, [*_estimate_blocks(study, tables), *_further_blocks(study, tables)])


def _estimate_blocks(study: Study, tables: Tables) -> Iterator[Block]:
    estimates = tables["estimates"]
    overall = estimates[estimates["by"].isna()]
    first, rest = overall.iloc[:MAX_ROWS], overall.iloc[MAX_ROWS:]
    yield _estimates(first, study, OUTCOME, chart=_interval_chart(first) if is_blend(study) else None)
    if len(rest):
        yield _estimates(rest, study, OUTCOME, title="More outcomes", folded=True)
    names = estimates["by"].dropna().unique()
    for name in names[:MAX_GROUP_VARIABLES]:
        rows = estimates[estimates["by"] == name]
        labels = [*OUTCOME, text("Group", "group"), column("n", "n", count)]
        yield _estimates(rows, study, labels, title=f"By {name}", folded=True)
    if len(left_out := names[MAX_GROUP_VARIABLES:]):
        yield listing(
            pd.DataFrame({"variable": left_out}), title="More groups, in estimates.csv", folded=True
        )


def _further_blocks(study: Study, tables: Tables) -> Iterator[Block]:
    quantile = column("Quantile", "quantile", lambda share: f"{100 * share:g}%")
    estimator = text("Estimator", "estimator")
    for name, title, labels in (
        ("quantiles", "Quantiles", [OUTCOME[0], quantile]),
        ("cross_checks", "Cross-checks from the outcome models", [*OUTCOME, estimator]),
    ):
        if name in tables and len(frame := tables[name]):
            if name == "quantiles":
                frame = frame[frame["by"].isna()].assign(level=None)
            columns = [*labels, _value("Estimate", "estimate", "key", unit="%"), *_precision(frame, study)]
            yield listing(frame, columns, title=title, folded=True)


def gains_section(study: Study, tables: Tables) -> Section | None:
    blocks: list[Block] = []
    if "gains" in tables and len(gains := tables["gains"]):
        columns = [
            *OUTCOME,
            _value("Probability only", "probability_estimate", unit="%"),
            _value("Opt-in only", "nonprobability_estimate", unit="%"),
            column("Opt-in share", "opt_in_share", lambda share: percent(share, 0)),
            _value("Gap", "gap", sign="+"),
        ]
        precision = [
            _value("SE of gap", "gap_se"),
            column("Effective size alone", "probability_effective_size", count),
            column("Effective size blended", "effective_size", count, "key"),
        ]
        measured = gains["se"].notna().any()
        note = ("A gap of more than about twice its standard error points to bias in the opt-in sample. ") + (
            "The blended effective sizes allow for it."
            if "protection" in tables
            else "Effective sizes measure sampling error only: they do not count that bias."
        )
        blocks.append(listing(gains, columns + precision, note=note) if measured else listing(gains, columns))
    if "blend" in tables:
        blocks.append(measure_facts(tables["blend"], "The blend"))
    if "outcome_shares" in tables and "vendors" not in tables and len(shares := tables["outcome_shares"]):
        title = "Evidence of bias that set each opt-in share"
        clearest = shares.sort_values("z", key=abs, ascending=False, kind="stable")
        blocks.append(
            listing(clearest.dropna(axis="columns", how="all"), order="clearest", title=title, folded=True)
        )
    lead = "Each sample is weighted to the population on its own; the gap is what weighting did not remove."
    return Section("What the opt-in sample bought", lead, blocks) if blocks else None


def domains_section(study: Study, tables: Tables) -> Section | None:
    if "small_area_estimates" not in tables:
        return None
    domains = tables["small_area_estimates"].sort_values("met", kind="stable")
    columns = [
        *OUTCOME,
        text("Domain", "domain"),
        column("Probability n", "probability_n", count),
        column("Opt-in n", "nonprobability_n", count),
        _value("EBLUP", "eblup", "key", unit="%"),
        _value("Blend", "blended", unit="%"),
        column("Met", "met"),
        text("Flag", "flag"),
    ]
    blocks = [listing(domains.assign(estimate=domains["eblup"], se=None), columns, note=withheld_note(study))]
    if "small_area_parameters" in tables:
        blocks.append(listing(tables["small_area_parameters"], title="Fay-Herriot models", folded=True))
    lead = (
        "The model's estimate for each domain, and whether the blend meets it. Any that it misses come first."
    )
    return Section("Small areas", lead, blocks)
