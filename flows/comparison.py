"""Several methods on the same inputs. Each is a run of its own, so fingerprints do the sharing."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from svyblend.errors import InputError, Problem, raise_problems, suggest
from svyblend.flows.launch import carry_out, launching
from svyblend.flows.lifecycle import Outcome
from svyblend.study.methods import PRESETS, serves
from svyblend.warehouse.runs.finding import COMPARISONS, runs_folder
from svyblend.warehouse.store.disk import write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from svyblend.study.schema import Study
    from svyblend.tasks.job import Progress

USUAL_METHODS = ("auto", "matching", "kw-main", "ipsw-main")


@dataclass(frozen=True)
class MethodComparison:
    directory: Path
    outcomes: dict[str, Outcome]
    tables: dict[str, "pd.DataFrame"]
    """Side by side, for the methods that did not fail."""


def compare_methods(
    study_file: Path,
    methods: Sequence[str] = (),
    *,
    runs: Path | None = None,
    workers: int | None = None,
    day: date | None = None,
    shared: bool = False,
    progress: Callable[[str], "Progress | None"] = lambda method: None,
) -> MethodComparison:
    """A crossed threshold is shown and stops nothing. A method that fails leaves the others to go on."""
    raise_problems(
        Problem("method-unknown", f"There is no method {method!r}.", suggest(method, PRESETS))
        for method in methods
        if method not in PRESETS
    )
    study_file = study_file.absolute()
    folder = runs_folder(runs, study_file)
    with launching(shared) as server:
        from svyblend.flows.starts import dated_study
        from svyblend.warehouse.runs.recorder import Recorder, new_directory

        study = dated_study(study_file, day)
        studies = _variants(study, methods or _usual_methods(study))
        directory, outcomes = new_directory(folder / COMPARISONS), {}
        inputs: dict = {}
        for method, variant in studies.items():
            recorder = Recorder(directory, variant, study_file, shared=shared, inputs=inputs)
            outcome = outcomes[method] = carry_out(
                recorder, server, folder, workers, progress(method), trial=True
            )
            inputs = outcome.run.manifest.inputs
            if outcome.failure and not _concerns_only_the_method(variant, outcome):
                raise outcome.failure
        return MethodComparison(directory, outcomes, _publish(study, directory, outcomes))


def _usual_methods(study: "Study") -> list[str]:
    """The study's own, and those of the usual ones that can weight its design."""
    kinds = {method: PRESETS[method]["pseudo_weights"]["kind"] for method in USUAL_METHODS}
    able = (method for method, kind in kinds.items() if study.probability or serves(kind, "opt-in alone"))
    return [study.study.method, *able]


def _variants(study: "Study", methods: Sequence[str]) -> dict[str, "Study"]:
    from svyblend.study.designs import has_pseudo_weights

    if not has_pseudo_weights(study):
        message = "The methods differ in their pseudo-weights, and this study has none."
        hint = "It needs an opt-in sample, with a probability sample or with [reference] and [covariates]."
        raise InputError(Problem("study-invalid", message, hint, file="study"))
    studies, problems = {}, []
    for method in methods:
        try:
            studies[method] = study.with_method(method)
        except InputError as error:
            problems += [replace(each, message=f"Under {method}: {each.message}") for each in error.problems]
    raise_problems(problems)
    return studies


def _concerns_only_the_method(study: "Study", outcome: Outcome) -> bool:
    from svyblend.tasks.steps import stages_of

    manifest, common = outcome.run.manifest, [stage.name for stage in stages_of(study) if stage.quick]
    failed_in = [stage.name for stage in manifest.stages if stage.status == "failed"]
    return manifest.status in ("refused", "stopped") and bool(failed_in) and failed_in[0] not in common


def _publish(study: "Study", directory: Path, outcomes: dict[str, Outcome]) -> dict[str, "pd.DataFrame"]:
    from svyblend.analysis.comparison import side_by_side
    from svyblend.disclosure.public import PublicTables
    from svyblend.report.comparison import render_comparison_report
    from svyblend.warehouse.store.csv_files import write_csv

    failures = [outcome.failure for outcome in outcomes.values() if outcome.failure]
    if len(failures) == len(outcomes):
        raise failures[0]
    with ExitStack() as stack:
        stored = {
            method: PublicTables(study, stack.enter_context(each.run.tables()))
            for method, each in outcomes.items()
            if not each.failure
        }
        tables, page = side_by_side(stored), render_comparison_report(study, stored)
    for name, table in tables.items():
        write_csv(table, directory / f"{name}.csv")
    write_atomically(directory / "report.html", page)
    return tables
