"""The command. Its modules import heavy libraries inside their functions, so that it starts quickly."""

import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from svyblend.cli.commands.audit import diff, prune, runs, show, sql, trace
from svyblend.cli.commands.check import check
from svyblend.cli.commands.compare import compare
from svyblend.cli.commands.demo import demo
from svyblend.cli.commands.export import export
from svyblend.cli.commands.init import init
from svyblend.cli.commands.plan import plan
from svyblend.cli.commands.release import publish, release
from svyblend.cli.commands.run import resume, run
from svyblend.cli.commands.serve import serve
from svyblend.cli.commands.simulate import simulate
from svyblend.cli.commands.tables import tables
from svyblend.cli.commands.trend import trend
from svyblend.cli.commands.verify import verify
from svyblend.cli.output import reporting_errors

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"svyblend {version('svyblend')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Blend a probability sample with an opt-in sample into one weighted file with honest margins of error.

    Exit status: 0 done, 1 unexpected failure, 2 bad study or input, 3 stopped by a check, 4 a release
    that only its own version can recompute.
    """


def register(*commands: Callable[..., None]) -> None:
    """Each function becomes the command of its name."""
    for command in commands:
        app.command()(reporting_errors(command))


# One line a module, in the order of `--help`.
register(demo)
register(init)
register(check)
register(run, resume)
register(compare)
register(export)
register(tables)
register(runs, show, trace, diff, sql, prune)
register(release, publish, verify)
register(trend, plan)
register(serve)
register(simulate)


def main() -> None:
    """The command's own process, so it may tune what a library must leave alone."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Redirected on Windows, it cannot hold every character.
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="svyblend")
    except SystemExit as ending:
        # Only a command that used Prefect has imported this.
        if (module := sys.modules.get("svyblend.flows.server.connection")) and module.Server.lost:
            sys.stdout.flush()
            os._exit(int(ending.code or 0))
        raise
    finally:
        gc.freeze()  # Searching a million objects for garbage as Python exits would take a second.
