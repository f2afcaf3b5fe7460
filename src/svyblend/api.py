"""The Python call."""

import warnings
from collections.abc import Sequence

import pandas as pd

from svyblend.analysis.estimates import estimate_rows
from svyblend.analysis.means import Means
from svyblend.analysis.trend import WaveEstimates, trend_table
from svyblend.core.settings import as_list
from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY, REFERENCE
from svyblend.core.tables.frames import table_of_parts
from svyblend.core.tables.rules import require_invariants
from svyblend.errors import InputError, Problem, ThresholdWarning, with_examples
from svyblend.history import history_of
from svyblend.parallel.workers import Workers
from svyblend.readers.cells import name_key
from svyblend.readers.ingest import Frames, ingest
from svyblend.recipe import build_recipe, run_stages
from svyblend.result import Names, Result
from svyblend.study.schema import Study, StudyLike, load_study
from svyblend.study.thresholds import MEASURE_TABLES, judge


@with_examples
def weight(
    probability: Frames,
    nonprobability: Frames,
    study: StudyLike,
    reference: pd.DataFrame | None = None,
    history: Sequence[Result] | None = None,
    *,
    workers: int | Workers | None = None,
) -> Result:
    """Weight one sample, or blend two, in memory, writing nothing.

    Args:
        probability: The probability sample. For None, the study's file is read; with no section for it either, the
            sample is absent.
        nonprobability: The same for the opt-in sample. A list or a dict of frames is several vendors.
        study: A study file's path, its contents as a dict, or a `Study`.
        reference: Microdata or cell counts for the population.
        history: The earlier waves' results, oldest first. It turns the tracker on; the first wave's is empty.
        workers: How many replicates to work on at once.

    Raises:
        InputError: The study or the data are wrong. Its text quotes offending values; `str` of each of its
            `problems` does not.
        CheckError: An invariant broke. A crossed threshold is only a ThresholdWarning and a row of `Result.checks`.

    Example:
        >>> len(svyblend.weight(probability, nonprobability, study).data)
        1500
    """
    frames = {PROBABILITY: probability, NONPROBABILITY: nonprobability, REFERENCE: reference}
    study = load_study(study).with_sections(role for role, frame in frames.items() if frame is not None)
    if history is not None:
        study = study.with_sections(["tracker"])
    pool = workers if isinstance(workers, Workers) else Workers(workers)
    earlier = history_of(study, _waves(study, history)) if study.tracker else {}
    # The result reads the frames again later, so it must not see what the caller does to them meanwhile.
    inputs = {name: frame.copy(deep=False) for name, frame in ingest(study, **frames).items()} | earlier
    require_invariants(inputs, inputs)
    tables = run_stages(build_recipe(study), inputs, pool)
    verdicts = [
        row for name in MEASURE_TABLES if name in tables for row in judge(name, tables[name], study.checks)
    ]
    for verdict in verdicts:
        if verdict["status"] != "passed":
            warnings.warn(verdict["message"], ThresholdWarning, stacklevel=3)
    return Result(study, tables | {"checks": pd.DataFrame(verdicts)})


@with_examples
def trend(
    results: Sequence[Result],
    questions: Names | None = None,
    by: Names | None = None,
    where: str | None = None,
) -> pd.DataFrame:
    """The estimates of a series of waves, each with its change from the wave before.

    A change's error allows for respondents and PSUs that return, and for what a tracker's waves have learned from
    one another.

    Args:
        results: The waves, oldest first.
        questions: Any columns, as for `Result.estimate`. The default is each wave's own `estimates`.
        by: With `questions`, the columns whose groups get rows of their own.
        where: With `questions`, only those who meet this condition count.

    Returns:
        `wave`, counted from 1; the columns of `estimates`; `change`, `change_se`, `change_lower`, `change_upper`
        and `change_p`; and `since`, the last wave that had the same estimate.

    Example:
        >>> float(svyblend.trend([result, result], "internet")["change"].max())
        0.0
    """
    _require_results(results, "results", may_be_empty=False)
    if questions is None and by is None and where is None:
        waves = [WaveEstimates.stored(result.tables, result.estimates) for result in results]
    else:
        waves = [
            _chosen(result, names, by, where)
            for result, names in zip(results, _asked(results, questions), strict=True)
        ]
    return trend_table(waves, results[-1].study.estimates.confidence)


def _asked(results: Sequence[Result], questions: Names | None) -> list[list[str]]:
    """For each wave, those of the questions that it has. One that no wave has is left for the last to refuse."""
    if questions is None:
        return [list(result.study.outcomes) for result in results]
    names = as_list(questions)
    found = [[name for name in names if name_key(str(name)) in each._questionnaire.names] for each in results]
    found[-1] += [name for name in names if not any(name in own for own in found)]
    return found


def _chosen(result: Result, names: list[str], by: Names | None, where: str | None) -> WaveEstimates:
    if not names:
        return WaveEstimates.stored(result.tables, result.estimates[:0])
    means = Means(result._engine, *result._questionnaire.selection(names, by, where))
    rows = estimate_rows(means, result.study.estimates.least_effective_size)
    return WaveEstimates.of(table_of_parts("estimates", rows), means)


def _waves(study: Study, history: Sequence[Result] | None) -> list[tuple[Study, Tables]]:
    if history is None and study.tracker and study.tracker.history:
        hint = "Pass them as history=[svyblend.open(name), ...]."
        raise InputError(
            Problem("history-invalid", "The Python call does not read tracker.history's releases.", hint)
        )
    _require_results(history := [] if history is None else history, "history", may_be_empty=True)
    return [(result.study, result.tables) for result in history]


def _require_results(results: Sequence[Result], name: str, *, may_be_empty: bool) -> None:
    listed = isinstance(results, Sequence) and all(isinstance(each, Result) for each in results)
    if not (listed and (results or may_be_empty)):
        hint = "Each comes from svyblend.weight or svyblend.open."
        raise InputError(
            Problem("history-invalid", f"{name} must be a list of the waves' results, oldest first.", hint)
        )
