"""`svyblend export`."""

from pathlib import Path
from typing import Annotated

import typer

from svyblend.cli.commands.release import ReleasesFolder, RunOrRelease
from svyblend.cli.output import AsJson, RunsFolder, Shared, print_json, say
from svyblend.warehouse.releases.record import find_stored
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
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Export this column although it identifies people. Repeat it."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier export.")] = False,
    runs: RunsFolder = None,
    releases: ReleasesFolder = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Write the respondents' data with weights, and lines for R, Stata and svy."""
    found = find_stored(run, runs, releases)
    from svyblend.export.write import PROTECTION, export_respondents
    from svyblend.study.schema import load_study

    study = load_study(found.study)
    with permissions(shared), found.tables() as tables:
        if estimates:
            from svyblend.tabulation.estimates_workbook import export_estimates

            written = export_estimates(study, tables, file, overwrite=force)
        else:
            written = export_respondents(
                study, tables, file, replicates=replicates, overwrite=force, keep=keep or ()
            )
    if as_json:
        files = [str(path.absolute()) for path in written.files]
        print_json(
            {
                "run_id": found.id,
                "files": files,
                "left_out": written.left_out,
                "long_labels": written.long_labels,
            }
        )
        return
    say(f"Wrote {file} from the run {found.id}.")
    for program, path in zip(("R survey", "Stata", "svy"), written.files[1:], strict=False):
        say(f"  The design for {program}: {path}")
    for path in written.files:
        if path.name == file.name + PROTECTION:
            say(f"  Which columns the weights protect from opt-in bias: {path}")
    if written.long_labels:
        say(written.labels_note(), "yellow")
    if written.left_out:
        columns = ", ".join(f"{name} ({kind})" for name, kind in written.left_out.items())
        say(f"Left out, since they identify people: {columns}. --keep COLUMN keeps one.", "yellow")
