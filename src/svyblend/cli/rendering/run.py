"""The summary that ends a run."""

import pandas as pd

from svyblend.cli.output import print_table, say
from svyblend.core.mirrors import without_mirrors
from svyblend.core.tables import NONPROBABILITY
from svyblend.disclosure.public import PublicTables
from svyblend.report.designs import is_blend
from svyblend.report.estimates import in_units, level_label
from svyblend.report.exclusion_sentences import response_rate_sentences, screening_sentences
from svyblend.report.formats import ABSENT
from svyblend.report.vendors import VENDOR_COLUMNS, vendor_summary
from svyblend.report.verdict import run_verdict
from svyblend.study.designs import has_pseudo_weights
from svyblend.study.schema import load_study
from svyblend.warehouse.runs.finding import WAREHOUSE, Run

MAX_ESTIMATES = 14


def headline_rows(estimates: pd.DataFrame) -> list[dict]:
    return without_mirrors(estimates[estimates["by"].isna()]).to_dict("records")


def with_error(row: dict, estimate: str, error: str) -> str:
    value, spread = in_units(row, estimate, unit="%"), in_units(row, error)
    return value if ABSENT in (value, spread) else f"{value} ({spread})"


def print_summary(run: Run) -> None:
    with run.tables() as stored:
        tables = PublicTables(study := load_study(run.manifest.study), stored)
        verdict, rows = run_verdict(tables), headline_rows(tables["estimates"])
        vendors = vendor_summary(tables).head(MAX_ESTIMATES).to_dict("records")
        losses = [*response_rate_sentences(tables), *screening_sentences(study, tables)]
    if shown := rows[:MAX_ESTIMATES]:
        errors = ", with standard errors" if any(pd.notna(row["se"]) for row in shown) else ""
        titles = ["Outcome", "Answer", *(["Blend", "Probability only"] if is_blend(study) else ["Estimate"])]
        method = f" by the method {run.manifest.method}" * has_pseudo_weights(study)
        print_table(
            titles,
            (
                [
                    row["outcome"],
                    level_label(row),
                    with_error(row, "estimate", "se"),
                    "opt-in only"
                    if row["sample"] == NONPROBABILITY
                    else with_error(row, "probability_estimate", "probability_se"),
                ][: len(titles)]
                for row in shown
            ),
            title=f"{run.manifest.study_name}: estimates{method}{errors}",
            left=2,
        )
    if len(rows) > len(shown):
        say(f"{len(rows) - len(shown):,} more are in estimates.csv.")
    if vendors:
        print_table(
            [column.title for column in VENDOR_COLUMNS],
            ([column.cell(row) for column in VENDOR_COLUMNS] for row in vendors),
            title="Each vendor, weighted on its own, against the probability sample",
            left=2,
        )
    for paragraph in filter(None, (losses, verdict.sentences)):
        say("\n" + " ".join(paragraph))
    say(f"\n{verdict.headline}.", "bold green" if verdict.status == "passed" else "bold yellow")
    for caution in verdict.cautions:
        say(f"  - {caution}", "yellow")
    say(f"\nRun {run.id} is in {run.directory}")
    say(f"  {', '.join(run.manifest.outputs)}, {WAREHOUSE}")
