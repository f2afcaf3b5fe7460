"""What every command shares: the console, `--json`, errors and common options."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from svyblend.errors import Problem, SvyblendError

# Markup is off, so that users' text stays text. Style with `style=` or `Text`.
console = Console(markup=False, emoji=False, highlight=False)
"""Results, on standard output."""
messages = Console(markup=False, emoji=False, highlight=False, stderr=True)
"""Progress and errors, on standard error."""

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, its folder, or 'latest'.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
"""Name this parameter `as_json`, so that errors come as JSON too."""
RunsFolder = Annotated[
    Path | None,
    typer.Option(
        "--runs",
        envvar="SVYBLEND_RUNS",
        metavar="FOLDER",
        help="The folder of runs. The default is 'runs' beside the study, or in this folder.",
    ),
]
WorkerCount = Annotated[
    int | None, typer.Option("--workers", min=1, help="How many workers to use. The default is one a core.")
]
Shared = Annotated[
    bool, typer.Option("--shared", help="Let your umask decide who can read the files, not you alone.")
]

_CONTROL_CHARACTERS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def plain(value: object, style: str = "") -> Text:
    """Users' text, which can hold neither markup nor terminal escapes."""
    return Text(str(value).translate(_CONTROL_CHARACTERS), style=style)


def say(text: object, style: str = "") -> None:
    """A line of the result. It is not wrapped, so that paths and commands can be copied."""
    console.print(plain(text, style), soft_wrap=True)


def print_json(payload: Mapping[str, Any]) -> None:
    """JSON has no NaN or infinity, so they become null."""
    finite = json.loads(json.dumps(payload, default=str), parse_constant=lambda _: None)
    print(json.dumps(finite, indent=2), flush=True)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, title: str = "", left: int = 1
) -> None:
    """The first `left` columns are aligned left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(columns):
        table.add_column(plain(name), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    if title:
        say(f"\n{title}", "bold")
    console.print(table)


def print_problems(problems: Sequence[Problem], *, with_examples: bool | None = None) -> None:
    """Respondents' values go to a terminal only, unless asked for: a redirected stream is often a log."""
    shown = sys.stderr.isatty() if with_examples is None else with_examples
    heading = "Error:" if len(problems) == 1 else f"{len(problems)} problems:"
    messages.print(plain(heading, "bold red"))
    for problem in problems:
        messages.print(plain(f"  - {problem.describe(with_examples=shown)}"), soft_wrap=True)
    if not shown and any(problem.examples for problem in problems):
        messages.print("`svyblend check` shows the values that were found.")


def problems_as_json(problems: Iterable[Problem]) -> list[dict[str, Any]]:
    return [{key: value for key, value in asdict(each).items() if key != "examples"} for each in problems]


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each expected failure turned into a message and its exit status."""

    @wraps(command)
    def guarded(**options: Any) -> None:
        try:
            return command(**options)
        except SvyblendError as error:
            failure = error
        except KeyboardInterrupt as error:
            from svyblend.tasks.failures import explain

            failure = explain(error, None)
        except BrokenPipeError:
            raise
        except OSError as error:
            file = error.filename and str(error.filename)
            failure = SvyblendError(Problem("system-error", f"{error.strerror or error}.", file=file))
        print_problems(failure.problems)
        if options.get("as_json"):
            print_json({"status": "failed", "problems": problems_as_json(failure.problems)})
        raise typer.Exit(failure.exit_status)

    return guarded
