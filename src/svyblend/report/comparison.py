"""The report that sets several methods side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svyblend.analysis.comparison import ESTIMATE_KEY, PROBABILITY_ONLY, side_by_side
from svyblend.core.stage import Tables
from svyblend.disclosure.public import PublicTables
from svyblend.report import charts
from svyblend.report.blocks import Block, Column, Section, Verdict, column, listing, text
from svyblend.report.designs import is_blend
from svyblend.report.diagnostics import LEVEL
from svyblend.report.estimates import MAX_ESTIMATES, OUTCOME, in_units
from svyblend.report.formats import count, counted, fixed, percent, series
from svyblend.report.page import render_page
from svyblend.report.verdict import WORST_FIRST, worst_first
from svyblend.study.schema import Study

METHODS_A_TABLE = 4


def render_comparison_report(study: Study, tables_by_method: Mapping[str, Tables]) -> str:
    """One HTML file. A method's `checks` are shown where its tables have them."""
    tables_by_method = {method: PublicTables(study, tables) for method, tables in tables_by_method.items()}
    compared, methods = side_by_side(tables_by_method), list(tables_by_method)
    checks = {method: tables["checks"] for method, tables in tables_by_method.items() if "checks" in tables}
    raised = pd.concat(checks, names=["method"]).reset_index(level=0) if checks else None
    raised = None if raised is None else worst_first(raised[raised["status"] != "passed"])
    sections = [
        _weights_section(compared["design_effects"]),
        _estimates_section(compared, methods),
        _balance_section(compared["balance"], methods),
        _checks_section(raised),
    ]
    subtitle = (
        f"{counted(len(methods), 'method')} on the same {'two samples' if is_blend(study) else 'sample'}"
    )
    return render_page(
        "Comparison of methods", study.study.name, subtitle, sections, _verdict(list(checks), raised)
    )


def _verdict(methods: Sequence[str], raised: pd.DataFrame | None) -> Verdict | None:
    if raised is None:
        return None
    clean = [method for method in methods if method not in set(raised["method"])]
    sentences = [
        *([f"Every check passed for {series(clean)}."] if clean else []),
        *(
            f"{method}: {series(dict.fromkeys(rows['check'].str.replace('_', ' ')))} ({rows['status'].iloc[0]})."
            for method, rows in raised.groupby("method", sort=False)
        ),
    ]
    advice = "A small standard error does not show that a method is right: it leaves out bias."
    status = min(raised["status"], key=WORST_FIRST.index, default="passed")
    headline = f"{len(clean)} of {counted(len(methods), 'method')} passed every check"
    return Verdict(status, headline, [advice], sentences)


def _weights_section(summary: pd.DataFrame) -> Section:
    shown = summary.head(charts.MAX_CHART_ROWS)

    def draw(axes: Axes) -> None:
        axes.hlines(np.arange(len(shown)), 0, shown["effective_size"], color=charts.BLUE, linewidth=14)
        axes.set_xlim(left=0)

    columns = [
        text("Method", "method"),
        column("Opt-in share", "opt_in_share", lambda share: percent(share, 0)),
        column("Mean imbalance", "mean_smd", lambda value: fixed(value, 3)),
        column("Worst imbalance", "largest_smd", lambda value: fixed(value, 3)),
        column("Largest weight ÷ mean", "largest_weight_over_mean", lambda value: fixed(value, 1)),
        column("Design effect", "design_effect", fixed),
        column("Effective size", "effective_size", count, "key"),
    ]
    chart = charts.row_chart(draw, len(shown), "Effective size", width=200)
    lead = "Kish's design effect and effective size count unequal weights only."
    return Section("Weights", lead, [listing(summary, columns, most=len(shown), chart=chart)])


def _batches(methods: Sequence[str]) -> list[Sequence[str]]:
    return [methods[first : first + METHODS_A_TABLE] for first in range(0, len(methods), METHODS_A_TABLE)]


def _estimates_section(compared: Mapping[str, pd.DataFrame], methods: Sequence[str]) -> Section | None:
    both = compared["estimates"].merge(compared["standard_errors"], on=ESTIMATE_KEY, suffixes=("", " se"))
    if (overall := both[both["by"].isna()]).empty:
        return None

    def with_error(method: str) -> Column:
        def cell(row: dict) -> str:
            # One method's error sets the decimals for the whole row.
            row = row | {"estimate": row[methods[0]], "se": row[f"{methods[0]} se"]}
            error = "" if pd.isna(row[f"{method} se"]) else f" ({in_units(row, f'{method} se')})"
            return in_units(row, method, unit="%") + error

        return Column(method, cell)

    blocks = [
        listing(overall, [*OUTCOME, *map(with_error, [PROBABILITY_ONLY, *batch])], most=MAX_ESTIMATES)
        for batch in _batches(methods)
    ]
    return Section("Estimates", "For the whole population, with standard errors in brackets.", blocks)


def _balance_section(balance: pd.DataFrame, methods: Sequence[str]) -> Section:
    worst = balance.loc[
        balance[list(methods)].abs().max(axis=1).sort_values(ascending=False, kind="stable").index
    ]
    blocks: list[Block] = []
    for batch in _batches(methods):
        columns = [column(name, name, fixed) for name in ("opt-in unweighted", *batch)]
        blocks.append(
            listing(worst, [text("Covariate", "variable"), LEVEL, *columns], most=30, order="worst")
        )
    lead = "How far each blend is from the raked probability sample, in standard deviations, worst first."
    return Section("Balance", lead, blocks)


def _checks_section(raised: pd.DataFrame | None) -> Section | None:
    if raised is None or raised.empty:
        return None
    columns = [text("Method", "method"), text("Check", "message"), column("Result", "status", style="status")]
    return Section("Checks that did not pass", "", [listing(raised, columns, order="worst")])
