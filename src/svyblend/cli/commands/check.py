"""`svyblend check`."""

import json
from typing import TYPE_CHECKING

import typer

from svyblend.cli.commands.run import Day, ForceFrom
from svyblend.cli.output import (
    AsJson,
    RunsFolder,
    StudyFile,
    print_json,
    print_problems,
    print_table,
    problems_as_json,
    say,
)
from svyblend.cli.rendering.progress import because
from svyblend.errors import InputError

if TYPE_CHECKING:
    from svyblend.flows.dry_run import Forecast, Plan

_ACTIONS = {"reuse": "reused", "compute": "computed", "depends": "computed if its inputs change"}


def check(
    study: StudyFile,
    force_from: ForceFrom = None,
    day: Day = None,
    runs: RunsFolder = None,
    as_json: AsJson = False,
) -> None:
    """List every problem in a study and its data, and say which stages would rerun and why."""
    from svyblend.flows.starts import dated_study
    from svyblend.warehouse.runs.finding import runs_folder

    try:
        loaded = dated_study(study, day.date() if day else None)
        from svyblend.flows.dry_run import plan_run

        plan = plan_run(loaded, runs_folder(runs, study), force_from)
    except InputError as error:
        # Showing the offending values is this command's job, so it does so even into a pipe.
        print_problems(error.problems, with_examples=True)
        if as_json:
            print_json({"status": "failed", "problems": problems_as_json(error.problems)})
        raise typer.Exit(error.exit_status) from None
    if as_json:
        stages = [
            {
                "name": each.name,
                "action": each.action,
                "reasons": [reason._asdict() for reason in each.reasons],
            }
            for each in plan.stages
        ]
        changes = plan.tables["preparation"].to_dict("records")
        counts: dict[str, list] = {
            name: json.loads(plan.tables[name].to_json(orient="records"))
            for name in ("dispositions", "response_rates", "screening")
            if name in plan.tables
        }
        print_json({"status": "passed", "problems": [], "stages": stages, "preparation": changes, **counts})
    else:
        _print_plan(plan)


def _print_plan(plan: "Plan") -> None:
    from svyblend.report.designs import SAMPLE_NAMES
    from svyblend.report.exclusion_sentences import response_rate_sentences

    sizes = plan.tables["respondents"]["source"].value_counts()
    say("No problems found.", "bold green")
    say(
        " and ".join(f"{sizes[role]:,} {name}" for role, name in SAMPLE_NAMES.items() if sizes[role])
        + " respondents."
    )
    for sentence in response_rate_sentences(plan.tables):
        say(sentence)
    if "screening" in plan.tables:
        counts = plan.tables["screening"].astype(object).fillna("")
        titles = [name.capitalize() for name in counts]
        print_table(titles, counts.itertuples(index=False), title="Screening", left=3)
    changes = plan.tables["preparation"]
    # Reading codes by their labels changes no answer, and would take a row for every question.
    if len(changes := changes[changes["action"] != "label"]):
        rows = changes.astype(object).fillna("").itertuples(index=False)
        print_table([name.capitalize() for name in changes], rows, title="Changes made to the data", left=4)
    print_table(
        ["Stage", "Would be", "Why"],
        ([each.name, _ACTIONS[each.action], because(_reasons(each))] for each in plan.stages),
        title="The next run",
        left=3,
    )


def _reasons(stage: "Forecast") -> list[str]:
    """What a stage reads from matters only when nothing else would make it run."""
    return [each.detail for each in stage.reasons if stage.action != "compute" or each.name != "upstream"]
