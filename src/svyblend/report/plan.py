"""The report of a plan: what to buy, and how the margin or the cost moves with the mix."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from svyblend.analysis.planning import Goal
from svyblend.core.stage import Tables
from svyblend.report import charts
from svyblend.report.blocks import Block, Chart, Column, Section, Verdict, column, listing
from svyblend.report.formats import absent, count, counted, fixed, percent, quoted
from svyblend.report.page import render_page
from svyblend.report.tracker import vendor_label


def whom(row: dict[Any, Any]) -> str:
    return "Everyone" if absent(row["by"]) else f"{row['by']}: {row['group']}"


def _points(margin: float) -> str:
    return f"±{fixed(100 * margin, 1)}"


def advice_columns(goal: Goal, advice: pd.DataFrame) -> list[Column]:
    vendor = column("From", "vendor", lambda name: "" if absent(name) else name, "text")
    return [
        Column("For", whom, "text"),
        column("Probability", "probability_cases", count, "key"),
        column("Opt-in", "opt_in_cases", count, "key"),
        *([vendor] if advice["vendor"].notna().any() else []),
        column("Cost", "cost", count),
        column("Margin", "margin", _points),
        column("Without opt-in", *(("margin_alone", _points) if goal.budget else ("cost_alone", count))),
    ]


def plan_verdict(goal: Goal, advice: pd.DataFrame) -> Verdict:
    row = advice.to_dict("records")[0]
    source = "" if absent(row["vendor"]) else f" from {quoted(row['vendor'])}"
    opt_in = (
        f"{count(row['opt_in_cases'])} opt-in cases{source}" if row["opt_in_cases"] else "no opt-in cases"
    )
    headline = (
        f"Buy {count(row['probability_cases'])} probability cases and {opt_in}{' a wave' * (goal.waves > 1)}"
    )
    over = f", on average over {counted(goal.waves, 'wave')}" * (goal.waves > 1)
    sentences = [f"A share of 50% would have a margin of error of {_points(row['margin'])} points{over}."]
    if not row["opt_in_cases"]:
        sentences.append(
            "At these prices, opt-in cases do not narrow it enough to pay, given what is unknown of their bias."
        )
    elif goal.budget:
        sentences.append(
            f"Probability cases alone would give {_points(row['margin_alone'])} for the same money."
        )
    else:
        sentences.append(
            f"That costs {percent(1 - row['cost'] / row['cost_alone'], 0)} less than probability cases alone."
        )
    if row["opt_in_cases"]:
        sentences += ["This needs [tracker], and the same vendor throughout."] * (goal.waves > 1)
        sentences.append(
            "The margin allows for bias too small to detect. If there is none, the true errors are those of a "
            f"margin of {_points(row['true_margin'])}."
        )
    return Verdict("passed", headline, sentences)


def render_plan_report(name: str, goal: Goal, tables: Tables) -> str:
    advice, options = tables["advice"], tables["options"]
    note = "Each row is the best purchase for that group alone, in cases of the whole population."
    sections = [Section("What to buy", "", [listing(advice, advice_columns(goal, advice), note=note)])]
    columns = [
        column("Vendor", "vendor", vendor_label, "text"),
        column("Spent on opt-in", "opt_in_spending", lambda share: percent(share, 0)),
        *advice_columns(goal, options[:0])[1:-1],
        *(
            column(title, key, _points)
            for title, key in (("First wave", "first_margin"), ("Last wave", "last_margin"))
        ),
    ]
    for row, (_, own) in zip(
        advice.to_dict("records"), options.groupby(["by", "group"], dropna=False, sort=False), strict=True
    ):
        blocks: list[Block] = [_chart(goal, row, own), listing(own, columns, title="Every mix", folded=True)]
        sections.append(Section(whom(row), "", blocks))
    aim = (
        f"a budget of {count(goal.budget)} a wave"
        if goal.budget
        else f"a margin of {_points(goal.margin or 0)} points"
    )
    return render_page(
        "Plan", name, f"For {aim}, over {counted(goal.waves, 'wave')}", sections, plan_verdict(goal, advice)
    )


def _chart(goal: Goal, best: dict[Any, Any], options: pd.DataFrame) -> Chart:
    key, scale, title = (
        ("margin", 100, "Margin of error, points") if goal.budget else ("cost", 1, "Cost a wave")
    )
    labels = options["vendor"].map(vendor_label)
    legend = dict(zip(labels.unique(), charts.PALETTE, strict=False))

    def draw(figure: Figure) -> None:
        axes = charts.panel(figure, 80, 44, charts.PAGE_WIDTH - 110, 200)
        axes.axhline(scale * best[f"{key}_alone"], color=charts.GREY, linestyle="--", linewidth=1)
        for label, colour in legend.items():
            own = options[labels == label]
            axes.plot(100 * own["opt_in_spending"], scale * own[key], color=colour)
        axes.plot(100 * best["opt_in_spending"], scale * best[key], "o", color=charts.INK, ms=10)
        axes.set(xlabel="Spent on opt-in cases, %", ylabel=title)
        axes.grid(axis="y")

    caption = "The dot is the advice, and the dashed line is probability cases alone."
    return charts.chart(draw, f"{title}, by the mix of cases", height=254, legend=legend, caption=caption)
