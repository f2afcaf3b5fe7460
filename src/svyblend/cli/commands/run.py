"""`svyblend run` and `svyblend resume`."""

import shlex
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from svyblend.cli.output import (
    AsJson,
    RunName,
    RunsFolder,
    Shared,
    StudyFile,
    WorkerCount,
    messages,
    plain,
    print_json,
    print_problems,
    problems_as_json,
)
from svyblend.cli.rendering.progress import showing_progress
from svyblend.errors import InputError, Problem

if TYPE_CHECKING:
    from svyblend.flows.lifecycle import Outcome
    from svyblend.parallel.workers import Workers
    from svyblend.warehouse.runs.finding import Run

ForceFrom = Annotated[
    str | None, typer.Option(metavar="STAGE", help="Compute this stage and all after it, whatever is stored.")
]
Day = Annotated[
    datetime | None,
    typer.Option("--date", formats=["%Y-%m-%d"], help="The date for {date} in paths. The default is today."),
]
WorkerKind = Annotated[
    str | None,
    typer.Option("--on", metavar="KIND", help="Workers are threads (the default), processes or dask."),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A running Dask scheduler.")]


def run(
    study: StudyFile,
    force_from: ForceFrom = None,
    day: Day = None,
    runs: RunsFolder = None,
    workers: WorkerCount = None,
    on: WorkerKind = None,
    scheduler: Scheduler = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Weight a study. Stages whose settings and inputs are unchanged are reused."""
    from svyblend.flows.launch import run_study

    with showing_progress() as progress:
        outcome = run_study(
            study,
            runs=runs,
            workers=_pool(workers, on, scheduler),
            force_from=force_from,
            day=day.date() if day else None,
            shared=shared,
            progress=progress,
        )
    report_outcome(outcome, as_json=as_json)


def resume(
    name: RunName,
    runs: RunsFolder = None,
    workers: WorkerCount = None,
    on: WorkerKind = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Finish a failed or killed run from its stored study and inputs, as a new run."""
    from svyblend.flows.launch import resume_run
    from svyblend.warehouse.runs.finding import find_run

    earlier = find_run(name, runs)
    if earlier.manifest.status == "running":
        raise InputError(
            Problem("run-alive", f"Run {earlier.id} is still running.", "Wait for it, or stop it.")
        )
    if earlier.manifest.status == "refused":
        messages.print(f"Run {earlier.id} was refused for its inputs, so the data files are read again.")
    with showing_progress() as progress:
        outcome = resume_run(earlier, workers=_pool(workers, on, scheduler), progress=progress)
    report_outcome(outcome, as_json=as_json)


def _pool(count: int | None, kind: str | None, address: str | None) -> "Workers | None":
    if (count, kind, address) == (None, None, None):
        return None  # The server should start before anything more is imported.
    from svyblend.parallel.workers import Workers

    return Workers(count, kind, address)  # type: ignore[arg-type]  # It checks the kind itself.


def run_and_report(study: Path, *, workers: int | None = None, as_json: bool = False) -> "Run":
    """All that `run` does and prints, for another command. It exits unless the run completes."""
    from svyblend.flows.launch import run_study

    with showing_progress() as progress:
        outcome = run_study(study, workers=workers, progress=progress)
    report_outcome(outcome, as_json=as_json)
    return outcome.run


def report_outcome(outcome: "Outcome", *, as_json: bool) -> None:
    run, manifest = outcome.run, outcome.run.manifest
    if outcome.server_lost:
        note = (
            "The Prefect server stopped answering. The run did not need it; the next run mends its records."
        )
        messages.print(plain(note, "yellow"), soft_wrap=True)
    if outcome.failure:
        print_problems(outcome.failure.problems)
        messages.print(plain(_what_next(run)), soft_wrap=True)
    if as_json:
        print_json(
            {
                "run_id": run.id,
                "status": manifest.status,
                "directory": run.directory,
                "stages": manifest.stage_list(),
                "resumed_from": manifest.resumed_from,
                "warnings": [
                    each["message"] for each in manifest.checks if each["status"] in ("warning", "waived")
                ],
                "problems": problems_as_json(outcome.failure.problems if outcome.failure else ()),
            }
        )
    elif not outcome.failure:
        from svyblend.cli.rendering.run import print_summary

        print_summary(run)
    if outcome.failure:
        raise typer.Exit(outcome.failure.exit_status)


def _what_next(run: "Run") -> str:
    failed = [stage.name for stage in run.manifest.stages if stage.status == "failed"]
    ending = f"Run {run.id} ended{f' in {failed[0]}' if failed else ''} and published nothing."
    if run.manifest.status == "refused":
        return ending
    if run.manifest.status == "stopped":
        return f"{ending} Its tables, with `checks`, are in {run.warehouse}"
    return f"{ending} To finish it: svyblend resume {shlex.quote(str(run.directory))}"
