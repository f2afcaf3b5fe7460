"""`svyblend init`."""

from pathlib import Path
from typing import Annotated

import typer

from svyblend.cli.output import AsJson, print_json, say
from svyblend.errors import InputError, Problem


def init(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="The probability sample's file and then the opt-in files, or one sample's file alone.",
        ),
    ],
    targets: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="The raking targets.")
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="The population's microdata or cell counts."
        ),
    ] = None,
    opt_in: Annotated[
        bool | None,
        typer.Option(
            "--opt-in/--probability",
            help="The first file's kind. By default it is opt-in only if it is alone and has no weight.",
            show_default=False,
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="STUDY", help="The file to write.")
    ] = Path("study.toml"),
    as_json: AsJson = False,
) -> None:
    """Draft a commented study file from the data files."""
    if output.exists() or output.is_symlink():
        message, hint = "It exists, and is left as it is.", "Name another file with --output."
        raise InputError(Problem("file-exists", message, hint, file=str(output)))

    from svyblend.drafting.draft import draft_study

    text = draft_study(files, output.parent, targets, reference, opt_in)
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.open("x", encoding="utf-8") as file:
        file.write(text)
    if as_json:
        print_json({"study": str(output.absolute())})
        return
    edits = text.count("EDIT: ")
    say(f"Wrote {output}. Check its guesses{', above all the lines marked EDIT' if edits else ''}, then run:")
    say(f"  svyblend check {output}")
