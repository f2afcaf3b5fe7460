"""`svyblend compare`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from svyblend.cli.commands.run import Day
from svyblend.cli.output import (
    AsJson,
    RunsFolder,
    Shared,
    StudyFile,
    WorkerCount,
    messages,
    print_json,
    problems_as_json,
)
from svyblend.cli.rendering.progress import showing_progress

if TYPE_CHECKING:
    from svyblend.flows.comparison import MethodComparison


def compare(
    study: StudyFile,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "--methods",
            metavar="NAME",
            help="Repeat it, or join names with commas. The default is the study's own method with auto, "
            "matching, kw-main and ipsw-main.",
        ),
    ] = None,
    day: Day = None,
    runs: RunsFolder = None,
    workers: WorkerCount = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Run several methods on the same inputs, and set their results side by side."""
    from svyblend.flows.comparison import compare_methods

    names = [name for given in methods or () for name in given.replace(",", " ").split()]
    with showing_progress() as show:

        def begin(method: str) -> Callable:
            messages.print(method, style="bold")
            # Each method differs from the others in its settings, so the reasons would say nothing.
            return lambda stage: show(replace(stage, reasons=[]))

        comparison = compare_methods(
            study,
            names,
            runs=runs,
            workers=workers,
            day=day.date() if day else None,
            shared=shared,
            progress=begin,
        )
    if as_json:
        print_json(_as_json(comparison))
    else:
        from svyblend.cli.rendering.compare import print_comparison

        print_comparison(comparison)
    if failures := [outcome.failure for outcome in comparison.outcomes.values() if outcome.failure]:
        raise typer.Exit(failures[0].exit_status)


def _as_json(comparison: "MethodComparison") -> dict:
    methods = [
        {
            "method": method,
            "run_id": outcome.run.id,
            "status": outcome.run.manifest.status,
            "directory": outcome.run.directory,
            "stages": outcome.run.manifest.stage_list(),
            "problems": problems_as_json(outcome.failure.problems if outcome.failure else ()),
        }
        for method, outcome in comparison.outcomes.items()
    ]
    status = "failed" if any(method["problems"] for method in methods) else "completed"
    tables = {name: table.to_dict("records") for name, table in comparison.tables.items()}
    return {"status": status, "directory": comparison.directory, "methods": methods, **tables}
