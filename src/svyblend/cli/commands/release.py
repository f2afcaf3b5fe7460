"""Sealing a release, and copying it for the public."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from svyblend.cli.output import AsJson, RunName, RunsFolder, Shared, print_json, say
from svyblend.report.formats import series
from svyblend.warehouse.releases.record import find_release, releases_folder
from svyblend.warehouse.runs.finding import find_run

ReleaseName = Annotated[str, typer.Argument(metavar="RELEASE", help="A release's name or folder.")]
ReleasesFolder = Annotated[
    Path | None,
    typer.Option(
        "--releases",
        envvar="SVYBLEND_RELEASES",
        metavar="FOLDER",
        help="The folder of releases. The default is 'releases' beside the study, or in this folder.",
    ),
]
RunOrRelease = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's id, its folder, 'latest', a study file, or a release.")
]


def release(
    run: RunName,
    name: Annotated[str, typer.Option(help="The release's name, which is never used twice.")],
    by: Annotated[str, typer.Option(metavar="PERSON", help="Who answers for it.")],
    note: Annotated[str, typer.Option(help="A remark to seal with it.")] = "",
    folder: RunsFolder = None,
    releases: ReleasesFolder = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Seal a run whose checks passed as a self-contained release."""
    found = find_run(run, folder)
    from svyblend.warehouse.releases.seal import default_releases_folder, make_release

    home = releases_folder(releases) if releases else default_releases_folder(found)
    made = make_release(found, home, name, by, note, shared or found.manifest.shared)
    record = made.record
    if as_json:
        print_json({"status": "released", "directory": made.directory, "seal": made.seal, **record.as_json()})
        return
    after = f", after {record.previous['name']}" if record.previous else ""
    say(f"Released {name}: number {record.number} of the study {record.study_name}{after}.", "bold")
    for message in (*record.warnings, *(waiver["message"] for waiver in record.waivers)):
        say(f"  Recorded: {message}", "yellow")
    say(f"Folder  {made.directory}")
    say(f"Seal    {made.seal}")
    say("Keep the seal somewhere else. The folder holds respondents' data; for the public, use")
    say(f"  svyblend publish {shlex.quote(name)} FOLDER")


def publish(
    release: ReleaseName,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder for the copy.")],
    releases: ReleasesFolder = None,
    as_json: AsJson = False,
) -> None:
    """Write a release's copy for the public: aggregates only, under the same seal."""
    from svyblend.warehouse.releases.public import write_public_copy

    copy = write_public_copy(find_release(release, releases), folder)
    if as_json:
        print_json(
            {
                "status": "published",
                "directory": copy.directory,
                "seal": copy.seal,
                "files": copy.record.public,
            }
        )
        return
    say(f"Wrote the public copy of {copy.record.name}: {series(copy.record.public)}.", "bold")
    say(f"Folder  {copy.directory}")
    say(f"Seal    {copy.seal}")
