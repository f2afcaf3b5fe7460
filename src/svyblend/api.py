"""The Python call."""

import warnings

import pandas as pd

from svyblend.core.tables import NONPROBABILITY, PROBABILITY, REFERENCE
from svyblend.errors import SvyblendError, ThresholdWarning
from svyblend.parallel.workers import Workers
from svyblend.readers.ingest import Frames, ingest
from svyblend.recipe import build_recipe, run_stages
from svyblend.result import Result
from svyblend.study.schema import StudyLike, load_study
from svyblend.study.thresholds import MEASURE_TABLES, judge


def weight(
    probability: Frames,
    nonprobability: Frames,
    study: StudyLike,
    reference: pd.DataFrame | None = None,
    *,
    workers: int | Workers | None = None,
) -> Result:
    """Weight one sample, or blend two, in memory, writing nothing.

    For a frame given as None, the study's file is read. A sample is absent if the study has no section for it either.

    Raises InputError for a bad study or data, and CheckError for a broken invariant. Their text quotes
    offending values; `str` of each of their `problems` does not. A crossed threshold is a row of `Result.checks`
    and a ThresholdWarning.
    """
    frames = {PROBABILITY: probability, NONPROBABILITY: nonprobability, REFERENCE: reference}
    study = load_study(study).with_sections(role for role, frame in frames.items() if frame is not None)
    pool = workers if isinstance(workers, Workers) else Workers(workers)
    try:
        tables = run_stages(build_recipe(study), ingest(study, **frames), pool)
    except SvyblendError as error:
        error.shows_examples = True
        raise
    verdicts = [
        row for name in MEASURE_TABLES if name in tables for row in judge(name, tables[name], study.checks)
    ]
    for verdict in verdicts:
        if verdict["status"] != "passed":
            warnings.warn(verdict["message"], ThresholdWarning, stacklevel=2)
    return Result(study, tables | {"checks": pd.DataFrame(verdicts)})
