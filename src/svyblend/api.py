"""The Python call."""

import warnings

import pandas as pd

from svyblend.errors import SvyblendError, ThresholdWarning
from svyblend.parallel.workers import Workers
from svyblend.readers.ingest import ingest
from svyblend.recipe import build_recipe, run_stages
from svyblend.result import Result
from svyblend.study.schema import StudyLike, load_study
from svyblend.study.thresholds import MEASURE_TABLES, judge


def weight(
    probability: pd.DataFrame | None,
    nonprobability: pd.DataFrame | None,
    study: StudyLike,
    *,
    workers: int | Workers | None = None,
) -> Result:
    """Blend two samples in memory, writing nothing. For a sample given as None, read the study's file.

    Raises InputError for a bad study or data, and CheckError for a broken invariant. Their text quotes
    offending values; `str` of each of their `problems` does not. A crossed threshold is a row of `Result.checks`
    and a ThresholdWarning.
    """
    study = load_study(study)
    pool = workers if isinstance(workers, Workers) else Workers(workers)
    try:
        tables = run_stages(build_recipe(study), ingest(study, probability, nonprobability), pool)
    except SvyblendError as error:
        error.shows_examples = True
        raise
    verdicts = [row for name in MEASURE_TABLES for row in judge(name, tables[name], study.checks)]
    for verdict in verdicts:
        if verdict["status"] != "passed":
            warnings.warn(verdict["message"], ThresholdWarning, stacklevel=2)
    return Result(study, tables | {"checks": pd.DataFrame(verdicts)})
