"""The audit trail: runs, show, trace, diff, sql and prune."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from svyblend.cli.commands.release import ReleasesFolder, RunOrRelease
from svyblend.cli.output import AsJson, RunsFolder, messages, plain, print_json, print_table, say
from svyblend.cli.rendering import audit as audit_text
from svyblend.errors import InputError, Problem
from svyblend.report.formats import counted
from svyblend.warehouse.audit.prune import plan_pruning, remove_runs, size_on_disk
from svyblend.warehouse.releases.record import Release, find_release, find_run_or_released, locate_release
from svyblend.warehouse.runs.finding import Run, find_run, open_run, run_directories, runs_folder

MAX_SHOWN_ROWS = 100


class Source(StrEnum):
    PROBABILITY = "probability"
    NONPROBABILITY = "nonprobability"


def runs(folder: RunsFolder = None, as_json: AsJson = False) -> None:
    """List the runs, newest first."""
    rows = [_listed(directory) for directory in run_directories(runs_folder(folder))]
    if as_json:
        print_json({"runs": rows})
    elif not rows:
        say(f"There are no runs in {runs_folder(folder)}.")
    else:
        keys = ("run_id", "study", "method", "status", "user")
        cells = ([row.get(key, "") for key in keys] for row in rows)
        print_table(["Run", "Study", "Method", "Status", "User"], cells, left=len(keys))


def _listed(directory: Path) -> dict[str, Any]:
    place = {"run_id": directory.name, "directory": directory}
    try:
        manifest = (run := open_run(directory)).manifest
    except InputError as error:
        return place | {"status": "unreadable", "problems": [str(error)]}
    keys = ("run_id", "method", "status", "user", "started", "finished", "resumed_from", "check_counts")
    study = {"study": manifest.study_name, "study_file": run.study_file}
    return place | study | {key: getattr(manifest, key) for key in keys}


def show(
    run: RunOrRelease, folder: RunsFolder = None, releases: ReleasesFolder = None, as_json: AsJson = False
) -> None:
    """Show a run's record: who, when, inputs, stages, checks and outputs."""
    found = find_run_or_released(run, folder, releases)
    if as_json:
        print_json(found.manifest.as_json() | {"directory": found.directory})
    else:
        audit_text.print_run(found)


def trace(
    run: RunOrRelease,
    respondent: Annotated[str, typer.Argument(metavar="ID", help="The respondent's id.")],
    source: Annotated[Source | None, typer.Option(help="The sample, if both have this id.")] = None,
    folder: RunsFolder = None,
    releases: ReleasesFolder = None,
    as_json: AsJson = False,
) -> None:
    """Follow one respondent's weight through each factor."""
    from svyblend.warehouse.audit.trace import trace_respondent

    found = find_run_or_released(run, folder, releases)
    traces = trace_respondent(found, respondent, source)
    if as_json:
        print_json({"run_id": found.id, "id": respondent, "traces": traces})
    else:
        for each in traces:
            audit_text.print_trace(each)


def diff(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help="A run or a release.")],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="Another.")],
    folder: RunsFolder = None,
    releases: ReleasesFolder = None,
    as_json: AsJson = False,
) -> None:
    """Say what changed between two runs or releases in data, settings, weights and estimates."""
    from svyblend.warehouse.audit.diff import compare

    def find(name: str) -> Run | Release:
        return find_release(name, releases) if locate_release(name, releases) else find_run(name, folder)

    changes = compare(find(before), find(after))
    (print_json if as_json else audit_text.print_changes)(changes)


def sql(
    run: RunOrRelease,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One query; SHOW TABLES lists the tables.")],
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"The most rows: {MAX_SHOWN_ROWS} by default, or all with --json."),
    ] = None,
    folder: RunsFolder = None,
    releases: ReleasesFolder = None,
    as_json: AsJson = False,
) -> None:
    """Query a run's tables, read-only."""
    from svyblend.warehouse.audit.sql import run_query

    answer = run_query(
        find_run_or_released(run, folder, releases), query, limit or (None if as_json else MAX_SHOWN_ROWS)
    )
    if as_json:
        print_json(vars(answer))
        return
    audit_text.print_rows(answer.columns, answer.rows)
    if answer.truncated:
        messages.print(plain(f"These are the first {len(answer.rows):,} rows; --limit or --json gives more."))


def prune(
    keep: Annotated[
        int | None, typer.Option(min=0, help="Keep this many of each study's newest runs.")
    ] = None,
    older_than: Annotated[
        float | None, typer.Option(min=0, metavar="DAYS", help="Remove only runs older than this.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and remove nothing.")
    ] = False,
    folder: RunsFolder = None,
    as_json: AsJson = False,
) -> None:
    """Remove old runs. Releases, live runs and folders that hold your own files are left alone."""
    if keep is None and older_than is None:
        hint = "Give --keep, --older-than or both; --dry-run shows what would go."
        raise InputError(Problem("prune-unbounded", "Say which runs to remove.", hint))
    plan = list(plan_pruning(runs_folder(folder), 1 if keep is None else keep, older_than or 0))
    going = [run for run, reason in plan if reason is None]
    freed = sum(map(size_on_disk, going))
    if not dry_run:
        remove_runs(runs_folder(folder), going)
    if as_json:
        kept = [{"run_id": run.id, "reason": reason} for run, reason in plan if reason]
        print_json({"dry_run": dry_run, "removed": [run.id for run in going], "kept": kept, "bytes": freed})
        return
    verb = "Would remove" if dry_run else "Removed"
    for run, reason in plan:
        say(f"Kept {run.id}: {reason}." if reason else f"{verb} {run.id}.")
    say(f"{verb} {counted(len(going), 'run')}, {freed / 1e6:,.1f} MB.", "bold")
