"""`svyblend tables`."""

from pathlib import Path
from typing import Annotated

import typer

from svyblend.cli.commands.release import ReleasesFolder, RunOrRelease
from svyblend.cli.output import AsJson, RunsFolder, Shared, print_json, say
from svyblend.warehouse.releases.record import find_stored
from svyblend.warehouse.store.disk import permissions

MAX_LISTED = 20


def tables(
    run: RunOrRelease,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Ending in .xlsx or .html.")],
    spec: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TOML file with a [tables] section, in place of the run's own."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A variable of the banner; sex:region nests two. Repeat it."),
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="CONDITION", help='Limit every base, as in "age >= 18".')
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier file.")] = False,
    runs: RunsFolder = None,
    releases: ReleasesFolder = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Write a topline and banner tables for a client, on a run's frozen weights."""
    found = find_stored(run, runs, releases)
    from svyblend.study.schema import load_study
    from svyblend.tabulation.book import load_settings, make_book

    study = load_study(found.study)
    changes = ({"banner": by} if by else {}) | ({"where": where, "base": None} if where else {})
    settings = load_settings(spec, study).model_copy(update=changes)
    with permissions(shared), found.tables() as stored:
        book = make_book(study, stored, settings)
        book.write(file, overwrite=force)
    sizes = {"tables": len(book.tables), "columns": len(book.tables[0].heads)}
    if as_json:
        print_json(
            {"run_id": found.id, "files": [str(file.absolute())], **sizes, "left_out": dict(book.left_out)}
        )
        return
    say(f"Wrote {file} from the run {found.id}: {sizes['tables']:,} tables of {sizes['columns']} columns.")
    reasons: dict[str, list[str]] = {}
    for name, reason in book.left_out.items():
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        more = f" and {len(names) - MAX_LISTED:,} more" * (len(names) > MAX_LISTED)
        say(
            f"  No table ({reason[0].lower()}{reason[1:].rstrip('.')}): {', '.join(names[:MAX_LISTED])}{more}"
        )
