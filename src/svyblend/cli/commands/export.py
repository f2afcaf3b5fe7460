"""`svyblend export`."""

from pathlib import Path
from typing import Annotated

import typer

from svyblend.cli.commands.release import ReleasesFolder, RunOrRelease
from svyblend.cli.output import AsJson, RunsFolder, Shared, print_json, say
from svyblend.errors import InputError, Problem
from svyblend.warehouse.releases.record import find_run_or_released
from svyblend.warehouse.store.disk import permissions


def export(
    run: RunOrRelease,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Ending in .csv, .parquet, .xlsx, .sav or .dta.")
    ],
    estimates: Annotated[
        bool,
        typer.Option("--estimates", help="Write the estimates as an Excel workbook of crosstabs instead."),
    ] = False,
    replicates: Annotated[bool, typer.Option(help="Include the replicate weights.")] = True,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier export.")] = False,
    runs: RunsFolder = None,
    releases: ReleasesFolder = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Write the respondents' data with weights, and lines for R, Stata and svy."""
    found = find_run_or_released(run, runs, releases)
    if found.manifest.status != "completed":
        message = f"The run {found.id} is {found.manifest.status}, so it has nothing to export."
        raise InputError(Problem("run-incomplete", message, "Choose a completed run from `svyblend runs`."))
    if file.absolute().parent.resolve() == found.directory.resolve() and file.name in found.manifest.outputs:
        raise InputError(
            Problem("file-exists", "It is one of the run's own files.", "Choose another name.", str(file))
        )

    from svyblend.export.write import export_estimates, export_respondents
    from svyblend.study.schema import load_study

    study = load_study(found.manifest.study)
    with permissions(shared), found.tables() as tables:
        if estimates:
            written = export_estimates(study, tables, file, overwrite=force)
        else:
            written = export_respondents(study, tables, file, replicates=replicates, overwrite=force)
    if as_json:
        print_json({"run_id": found.id, "files": [str(path.absolute()) for path in written]})
        return
    say(f"Wrote {file} from the run {found.id}.")
    for program, path in zip(("R survey", "Stata", "svy"), written[1:], strict=False):
        say(f"  The design for {program}: {path}")
