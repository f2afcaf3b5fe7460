"""Sealing a release and proving it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from svyblend.cli.output import (
    AsJson,
    RunName,
    RunsFolder,
    Shared,
    WorkerCount,
    print_json,
    print_problems,
    problems_as_json,
    say,
)
from svyblend.errors import CheckError, InputError, Problem
from svyblend.report.formats import counted, series
from svyblend.warehouse.releases.record import RESTRICTED, find_release, releases_folder
from svyblend.warehouse.releases.verify import file_problems, follow_chain
from svyblend.warehouse.runs.finding import find_run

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
    str, typer.Argument(metavar="RUN", help="A run's id, its folder, 'latest', or a release made from it.")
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
    say(
        f"Keep the seal somewhere else. Leave out {RESTRICTED}/ when you publish: it holds the respondents' data."
    )


def verify(
    release: Annotated[str, typer.Argument(metavar="RELEASE", help="A release's name or folder.")],
    recompute: Annotated[
        bool, typer.Option("--recompute", help="Also rebuild the weights and estimates, and compare.")
    ] = False,
    seal: Annotated[str | None, typer.Option(help="The seal that was printed at its release.")] = None,
    published_only: Annotated[
        bool, typer.Option("--published-only", help=f"For a copy without the folder {RESTRICTED}.")
    ] = False,
    releases: ReleasesFolder = None,
    workers: WorkerCount = None,
    as_json: AsJson = False,
) -> None:
    """Find any changed, missing or added file in a release, and any break in its chain."""
    if recompute and published_only:
        message = f"--recompute needs the folder {RESTRICTED}, which --published-only leaves out."
        raise InputError(Problem("options-conflict", message, "Drop one of the two."))
    found = find_release(release, releases)
    home = found.directory.parent
    problems = list(file_problems(found, published_only=published_only))
    differences = None
    if recompute and not problems:
        from svyblend.parallel.workers import Workers
        from svyblend.warehouse.releases.recompute import rebuilt_differences, recompute_problems

        differences = rebuilt_differences(found, Workers(workers))
        problems += recompute_problems(found, differences)
    chain = follow_chain(
        found, at_home=home.name == "releases" or home == releases_folder(releases).resolve()
    )
    problems += chain.problems
    if seal is not None and seal.strip().lower() != found.seal:
        message = f"Its seal is {found.seal}, not the one given."
        problems.append(Problem("seal-differs", message, "Give all 64 characters, or restore the release."))
    outcome: dict[str, Any] = {
        "status": "failed" if problems else "verified",
        "name": found.record.name,
        "directory": found.directory,
        "seal": found.seal,
        "chain": {"linked": chain.linked, "unchecked": chain.unchecked},
        "recomputed": differences,
    }
    if problems:
        print_problems(problems)
    if as_json:
        print_json(outcome | {"problems": problems_as_json(problems)})
    if problems:
        raise typer.Exit(CheckError.exit_status)
    if not as_json:
        record = found.record
        checked = [
            name for name in record.files if not (published_only and name.startswith(f"{RESTRICTED}/"))
        ]
        say(f"Verified {record.name}, released by {record.by} at {record.released}.", "bold green")
        say(f"{counted(len(checked), 'file')} match the manifest, and there are no others.")
        if chain.linked:
            say(f"Its chain holds back through {series(chain.linked)}.")
        if chain.unchecked:
            say(f"Its chain was not checked: this copy is on its own, without {chain.unchecked}.", "yellow")
        for name, difference in (differences or {}).items():
            say(f"Rebuilt {name}: {f'equal to within {difference:.1e}' if difference else 'identical'}.")
        say(f"Seal {found.seal}")
