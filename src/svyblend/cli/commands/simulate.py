"""`svyblend simulate`."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svyblend.cli.commands.run import Scheduler
from svyblend.cli.output import AsJson, Shared, WorkerCount, messages, print_json, print_table, say
from svyblend.core.tables import PROBABILITY
from svyblend.errors import CheckError

if TYPE_CHECKING:
    from svyblend.flows.simulation import SimulationOutcome


class WorkerKinds(StrEnum):
    processes = "processes"
    threads = "threads"
    dask = "dask"


def simulate(
    design: Annotated[
        str,
        typer.Argument(
            metavar="DESIGN",
            help="A design file, or one of kern, kern-both, kern-steps, mulrow, nhis, nhis-clustered, nhis-vendors, "
            "realistic, tracker.",
        ),
    ],
    population: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The population's data file.")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(help="Trials for every method, in place of the design's.")
    ] = None,
    replicates: Annotated[
        int | None, typer.Option(help="Replicates in each trial; 0 skips coverage.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the design's seed.")] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only these; repeat it.")
    ] = None,
    setting: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only these; repeat it.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="The default is 'simulations' beside the design, or in this folder."
        ),
    ] = None,
    workers: WorkerCount = None,
    on: Annotated[
        WorkerKinds | None, typer.Option(help="What the workers are. The default is processes.")
    ] = None,
    scheduler: Scheduler = None,
    shared: Shared = False,
    as_json: AsJson = False,
) -> None:
    """Compare methods by Monte Carlo. Run it again to resume, or to add trials or methods."""
    file = Path(design).expanduser().absolute()
    folder = out or (file.parent if file.is_file() else Path.cwd()) / "simulations"
    overrides = {
        "population": population and str(population.expanduser().absolute()),
        "trials": trials,
        "replicates": replicates,
        "seed": seed,
        "methods": method or [],
        "settings": setting or [],
    }
    pool = {"workers": workers, "kind": on and on.value, "scheduler": scheduler}
    outcome = _launch(str(file) if file.is_file() else design, folder, overrides, pool, shared)
    runs = outcome.tables["runs"]
    gave_nothing = runs["failure"][runs["method"] != PROBABILITY].notna().all()
    if as_json:
        counts = {"computed": outcome.computed, "reused": outcome.reused}
        tables = {
            name: outcome.tables[name].to_dict("records") for name in ("summary", "averages", "failures")
        }
        print_json(
            {
                "status": "failed" if gave_nothing else "completed",
                "directory": outcome.directory,
                **counts,
                **tables,
            }
        )
    else:
        _print_summary(outcome)
    if gave_nothing:
        raise typer.Exit(CheckError.exit_status)


def _launch(
    design: str, folder: Path, overrides: dict[str, Any], pool: dict[str, Any], shared: bool
) -> "SimulationOutcome":
    from svyblend.flows.launch import launching
    from svyblend.tasks.failures import Interrupted, explain
    from svyblend.warehouse.store.disk import permissions

    try:
        with launching(shared) as server:
            from svyblend.flows.server.records import mend_records
            from svyblend.flows.simulation import progress, simulation_flow
            from svyblend.simulation import load_design

            load_design(design, **overrides)  # So that a bad design need not wait for the server.
            server.connect()
            mend_records(private=server.private is not None)
            with _showing_progress() as show:
                progress.set(show)
                process = socket.gethostname(), os.getpid()
                return simulation_flow(design, str(folder), overrides, shared=shared, process=process, **pool)
    except BaseException as error:
        with permissions(shared):
            failure = explain(error, folder)
        if isinstance(failure, Interrupted):
            hint = "The finished trials are kept; the same command goes on from there."
            failure.problems = tuple(replace(problem, hint=hint) for problem in failure.problems)
        raise failure from None


@contextmanager
def _showing_progress() -> Iterator[Callable[[int, int, int], None]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (
        "Runs",
        BarColumn(),
        MofNCompleteColumn(),
        "{task.fields[failed]} failed",
        TimeRemainingColumn(),
    )
    with Progress(
        *columns, console=messages, transient=True, refresh_per_second=2, disable=not messages.is_terminal
    ) as bar:
        tenths: set[int] = set()

        def show(finished: int, wanted: int, failed: int) -> None:
            if not bar.task_ids:
                bar.add_task("", total=wanted, completed=finished, failed=failed)
            bar.update(bar.task_ids[0], completed=finished, failed=failed)
            if not messages.is_terminal and (tenth := 10 * finished // wanted) not in tenths:
                tenths.add(tenth)
                messages.print(f"{finished:,} of {wanted:,} runs finished, {failed:,} failed")

        yield show


def _print_summary(outcome: "SimulationOutcome") -> None:
    from svyblend.report.formats import counted, fixed, percent
    from svyblend.report.simulation import by_scope, with_error

    wide = by_scope(outcome.tables["summary"])
    shown: dict[str, tuple[str, Callable[[Any], str]]] = {
        "mse_ratio": ("MSE ratio", fixed),
        "groups mse_ratio": ("Groups", fixed),
        "undeclared mse_ratio": ("Undeclared", fixed),
        "changes mse_ratio": ("Changes", fixed),
        "coverage": ("Coverage", percent),
    }
    shown = {name: how for name, how in shown.items() if name in wide and wide[name].notna().any()}
    if len(shown) < 3:
        shown["relative_bias"] = "Relative bias", percent
    print_table(
        ["Setting", "Method", *(title for title, _ in shown.values())],
        (
            [
                row["setting"],
                row["method"],
                *(with_error(row, name, show) for name, (_, show) in shown.items()),
            ]
            for row in wide.to_dict("records")
        ),
        title=f"{outcome.name}: mean squared error over that of the probability sample alone",
        left=2,
    )
    say("Each ± is a Monte Carlo standard error.\n")
    for row in outcome.tables["failures"].to_dict("records"):
        say(
            f"{row['method']} failed in {counted(row['trials'], 'trial')} of {row['setting']}: {row['message']}",
            "yellow",
        )
    say(f"{outcome.computed:,} runs computed, {outcome.reused:,} reused.")
    say(f"Report: {outcome.directory / 'report.html'}")
