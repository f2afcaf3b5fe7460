"""`svyblend plan`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from svyblend.cli.commands.release import ReleasesFolder, RunOrRelease
from svyblend.cli.output import AsJson, RunsFolder, Shared, print_json, print_table, say
from svyblend.warehouse.releases.record import find_stored
from svyblend.warehouse.store.disk import permissions


def plan(
    run: RunOrRelease,
    probability_cost: Annotated[float, typer.Option(metavar="COST", help="Of one probability case.")],
    opt_in_cost: Annotated[
        list[str],
        typer.Option(metavar="[VENDOR=]COST", help="Of one opt-in case. Repeat it for each vendor."),
    ],
    budget: Annotated[float | None, typer.Option(help="What one wave may cost.")] = None,
    margin: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="In place of a budget: the margin wanted for a 50% share."),
    ] = None,
    waves: Annotated[int, typer.Option(help="How many waves to plan for.")] = 1,
    months_apart: Annotated[float, typer.Option(help="The time from one wave to the next.")] = 1.0,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN[=LEVEL]", help="Plan for this group too, or for each level. Repeat it."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the charts. The default is plan.html.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file that --report names.")] = False,
    runs: RunsFolder = None,
    releases: ReleasesFolder = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Say how many cases of each kind to buy next, from the variances and biases that a run measured."""
    found = find_stored(run, runs, releases)
    from svyblend.export.write import write_file
    from svyblend.planning import Request, plan_cases
    from svyblend.report.plan import advice_columns, plan_verdict, render_plan_report
    from svyblend.study.schema import load_study

    study = load_study(found.study)
    request = Request(probability_cost, opt_in_cost, budget, margin, waves, months_apart, group or ())
    with found.tables() as stored:
        goal, tables = plan_cases(study, stored, request)
    page, path = render_plan_report(study.study.name, goal, tables), (report or Path("plan.html")).absolute()
    with permissions(shared):
        write_file(
            study,
            path,
            {".html": lambda draft: draft.write_text(page, encoding="utf-8")},
            force or not report,
        )
    if as_json:
        records = {name: table.to_dict("records") for name, table in tables.items()}
        return print_json({"run_id": found.id, "report": path, "goal": asdict(goal), **records})
    verdict, columns = plan_verdict(goal, tables["advice"]), advice_columns(goal, tables["advice"])
    say(f"{verdict.headline}.", "bold")
    say(" ".join(verdict.sentences) + "\n")
    rows = ([column.cell(row) for column in columns] for row in tables["advice"].to_dict("records"))
    print_table([column.title for column in columns], rows)
    say(f"\nReport: {path}")
