"""`svyblend verify`."""

from importlib.metadata import version
from typing import Annotated, Any

import typer

from svyblend.cli.commands.release import ReleaseName, ReleasesFolder
from svyblend.cli.output import AsJson, WorkerCount, print_json, print_problems, problems_as_json, say
from svyblend.errors import CheckError, InputError, Problem
from svyblend.report.formats import counted, series
from svyblend.warehouse.releases.record import RESTRICTED, Release, find_release, releases_folder
from svyblend.warehouse.releases.verify import Chain, file_problems, follow_chain

OTHER_VERSION = 4
"""The exit status for an intact release whose numbers only another environment can rebuild."""


def verify(
    release: ReleaseName,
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
    found = find_release(release, releases)
    if recompute and (published_only or found.is_public_copy()):
        message = f"--recompute needs the folder {RESTRICTED}, which a copy for publication leaves out."
        raise InputError(
            Problem("options-conflict", message, "Verify the whole release, or drop --recompute.")
        )
    home = found.directory.parent
    problems = list(file_problems(found, published_only=published_only))
    differences, elsewhere = None, None
    if recompute and not problems:
        differences, unequal, elsewhere = _recomputation(found, workers)
        problems += unequal
    chain = follow_chain(
        found, among_releases=home.name == "releases" or home == releases_folder(releases).resolve()
    )
    problems += chain.problems
    if seal is not None and seal.strip().lower() != found.seal:
        message = f"Its seal is {found.seal}, not the one given."
        problems.append(Problem("seal-differs", message, "Give all 64 characters, or restore the release."))
    outcome: dict[str, Any] = {
        "status": "failed" if problems else "other-version" if elsewhere else "verified",
        "name": found.record.name,
        "directory": found.directory,
        "seal": found.seal,
        "made_by": found.made_by,
        "public_copy": found.is_public_copy(),
        "chain": {"linked": chain.linked, "unchecked": chain.unchecked},
        "recomputed": differences,
        **(elsewhere or {}),
    }
    if problems:
        print_problems(problems)
    if as_json:
        print_json(outcome | {"problems": problems_as_json(problems)})
    elif not problems:
        _print_intact(found, chain, published_only, differences or {}, elsewhere)
    if problems or elsewhere:
        raise typer.Exit(CheckError.exit_status if problems else OTHER_VERSION)


def _recomputation(
    release: Release, workers: int | None
) -> tuple[dict[str, float] | None, list[Problem], dict[str, str] | None]:
    """The differences and their problems, or else why and how to recompute it elsewhere."""
    from svyblend.warehouse.releases.requirements import changed_libraries, recompute_command

    reason = (
        f"It was made by svyblend {release.made_by}, and results can differ in this {version('svyblend')}."
    )
    if release.made_by == version("svyblend"):
        from svyblend.parallel.workers import Workers
        from svyblend.warehouse.releases.recompute import rebuilt_differences, recompute_problems

        differences = rebuilt_differences(release, Workers(workers))
        problems = list(recompute_problems(differences))
        if not (problems and (changed := changed_libraries(release))):
            return differences, problems, None
        reason = f"Its numbers come out differently here, but it was made with {series(changed)}."
    return None, [], {"reason": reason, "command": recompute_command(release)}


def _print_intact(
    release: Release,
    chain: Chain,
    published_only: bool,
    differences: dict[str, float],
    elsewhere: dict[str, str] | None,
) -> None:
    record, public = release.record, release.is_public_copy()
    checked = [
        name
        for name in (record.public if public else record.files)
        if not (published_only and name.startswith(f"{RESTRICTED}/"))
    ]
    what = (
        f"the public copy of {record.name}"
        if public
        else f"the files of {record.name}"
        if elsewhere
        else record.name
    )
    say(f"Verified {what}, released by {record.by} at {record.released}.", "bold green")
    say(f"{counted(len(checked), 'file')} match the manifest, and there are no others.")
    if chain.linked:
        say(f"Its chain holds back through {series(chain.linked)}.")
    if chain.unchecked:
        say(f"Its chain was not checked: this copy is on its own, without {chain.unchecked}.", "yellow")
    for name, difference in differences.items():
        say(f"Rebuilt {name}: {f'equal to within {difference:.1e}' if difference else 'identical'}.")
    say(f"Seal {release.seal}")
    if elsewhere:
        say(f"Not recomputed. {elsewhere['reason']} To recompute it in its own environment:", "yellow")
        say(f"  {elsewhere['command']}")
        say(
            "If your package index has no svyblend, replace its pin with git+URL@COMMIT or the path of its wheel."
        )
