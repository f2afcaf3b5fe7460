"""A study's files, or the frames given in their place, as the `raw_` tables."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.errors import InputError, Problem, raise_problems
from svyblend.readers.codebook import codebook_tables
from svyblend.readers.limits import refuse_size
from svyblend.readers.read import read_file
from svyblend.study.data import TARGET_COLUMNS
from svyblend.study.schema import Study


def ingest(
    study: Study, probability: pd.DataFrame | None = None, nonprobability: pd.DataFrame | None = None
) -> dict[str, pd.DataFrame]:
    """A given frame is used untouched; otherwise the study's file is read."""
    tables, codebooks = {}, {}
    problems: list[Problem] = []
    paths = study_files(study)
    given = {PROBABILITY: probability, NONPROBABILITY: nonprobability}
    for role in given | paths:
        try:
            if (frame := given.get(role)) is not None:
                if not isinstance(frame, pd.DataFrame):
                    message = f"It is a {type(frame).__name__}, not a pandas DataFrame."
                    raise InputError(Problem("no-data", message, "Pass a frame, or None for the file.", role))
                refuse_size(len(frame), len(frame.columns), file=role)
            elif role in paths:
                section = study.rake if role == "targets" else getattr(study, role)
                frame, codebooks[role] = read_file(
                    paths[role], _expected(study, role), section.sheet, section.encoding
                )
            else:
                raise InputError(Problem("no-data", "The study names no file.", f"Set [{role}] file.", role))
            tables[f"raw_{role}"] = frame
        except InputError as error:
            problems += error.problems
    raise_problems(problems)
    return tables | codebook_tables(codebooks)


def study_files(study: Study) -> dict[str, Path]:
    """The files that the study names, by role: probability, nonprobability and targets."""
    named = {
        PROBABILITY: study.probability.file,
        NONPROBABILITY: study.nonprobability.file,
        "targets": study.rake.targets,
    }
    return {role: path for role, path in named.items() if isinstance(path, Path)}


def with_file_names(problems: Iterable[Problem], study: Study, skip: Iterable[str] = ()) -> list[Problem]:
    """The problems with each role replaced by its file's name. `skip` lists roles given as frames."""
    names = {role: path.name for role, path in study_files(study).items() if role not in skip}
    return [replace(problem, file=names.get(problem.file or "", problem.file)) for problem in problems]


def _expected(study: Study, role: str) -> list[str]:
    if role == "targets":
        return [name for names in TARGET_COLUMNS.values() for name in names]
    section = getattr(study, role)
    return [section.id, study.probability.weight, *section.rename, *study.covariates, *study.outcomes]
