"""`svyblend demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from svyblend.cli.commands.run import run_and_report
from svyblend.cli.output import AsJson, WorkerCount, messages, plain, print_json, print_table, say
from svyblend.warehouse.runs.finding import Run


def demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path(
        "svyblend-demo"
    ),
    waves: Annotated[
        bool, typer.Option("--waves", help="Write the tutorial's six waves of data instead, and run nothing.")
    ] = False,
    workers: WorkerCount = None,
    as_json: AsJson = False,
) -> None:
    """Write an example study with synthetic data, run it, and show the true values beside the estimates."""
    if waves:
        return _write_waves(directory, as_json)
    from svyblend.demo.survey import make_demo

    study = make_demo().write(directory)
    messages.print(plain(f"A synthetic study is in {directory}."), soft_wrap=True)
    run = run_and_report(study, workers=workers, as_json=as_json)
    if not as_json:
        _print_truth(run, directory / "truth.csv")
        say(f"\nNext, open {run.directory / 'report.html'}")
        say(f"or edit the study and run it again: svyblend run {shlex.quote(str(study))}")


def _write_waves(directory: Path, as_json: bool) -> None:
    from svyblend.demo.waves import write_waves

    files = write_waves(directory)
    if as_json:
        print_json({"files": [path.absolute() for path in files]})
    else:
        say("\n  ".join(["Wrote six waves of synthetic data:", *map(str, files)]))


def _print_truth(run: Run, truth: Path) -> None:
    import pandas as pd

    from svyblend.cli.rendering.run import headline_rows
    from svyblend.report.estimates import in_units, level_label

    with run.tables() as tables:
        estimates = tables["estimates"].merge(pd.read_csv(truth), on=["outcome", "level"])
        gains = tables["gains"][["outcome", "level", "nonprobability_estimate"]]
    estimates = estimates.merge(gains, how="left")
    estimates["opt_in"] = estimates["nonprobability_estimate"].fillna(estimates["estimate"])
    names = {
        "True value": "truth",
        "Blend": "estimate",
        "Probability only": "probability_estimate",
        "Opt-in only": "opt_in",
    }
    rows = [
        [row["outcome"], level_label(row), *(in_units(row, name, unit="%") for name in names.values())]
        for row in headline_rows(estimates)
    ]
    title = "The population is synthetic, so the true values are known"
    print_table(["Outcome", "Answer", *names], rows, title=title, left=2)
