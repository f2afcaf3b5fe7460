"""A comparison as a person reads it."""

from svyblend.analysis.comparison import ESTIMATE_KEY, PROBABILITY_ONLY
from svyblend.cli.output import console, print_table, say
from svyblend.cli.rendering.run import MAX_ESTIMATES, headline_rows, with_error
from svyblend.flows.comparison import MethodComparison
from svyblend.report.estimates import level_label
from svyblend.report.formats import count, fixed, percent

LABEL_WIDTH, METHOD_WIDTH = 30, 16


def print_comparison(comparison: MethodComparison) -> None:
    tables = comparison.tables
    summary = tables["design_effects"].to_dict("records")
    both = tables["estimates"].merge(tables["standard_errors"], on=ESTIMATE_KEY, suffixes=("", " se"))
    rows = [
        row | {"se": row[f"{PROBABILITY_ONLY} se"], "estimate": row[summary[0]["method"]]}
        for row in headline_rows(both)
    ]
    names = [PROBABILITY_ONLY, *(row["method"] for row in summary)]
    abreast = max(1, (console.width - LABEL_WIDTH) // METHOD_WIDTH)
    for first in range(0, len(names) if rows else 0, abreast):
        batch = names[first : first + abreast]
        print_table(
            ["Outcome", "Answer", *batch],
            (
                [row["outcome"], level_label(row), *(with_error(row, name, f"{name} se") for name in batch)]
                for row in rows[:MAX_ESTIMATES]
            ),
            title="Estimates, continued" if first else "Estimates, with standard errors",
            left=2,
        )
    print_table(
        ["Method", "Design effect", "Effective size", "Opt-in share", "Largest SMD"],
        (
            [
                row["method"],
                fixed(row["design_effect"]),
                count(row["effective_size"]),
                percent(row["opt_in_share"], 0),
                fixed(row["largest_smd"], 3),
            ]
            for row in summary
        ),
        title="Weights and balance",
    )
    say("")
    for method, outcome in comparison.outcomes.items():
        if outcome.failure:
            say(f"{method} failed: {outcome.failure}", "red")
        for check in outcome.run.manifest.checks:
            if check["status"] != "passed" and not outcome.failure:
                say(f"{method}: {check['message']}", "yellow")
    say(f"The comparison is in {comparison.directory}")
    say(f"  report.html, {', '.join(f'{name}.csv' for name in tables)}")
