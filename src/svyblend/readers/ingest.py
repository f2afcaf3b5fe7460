"""A study's files, or the frames given in their place, as the `raw_` tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from svyblend.core.tables import NONPROBABILITY, PROBABILITY, REFERENCE
from svyblend.errors import InputError, Problem, raise_problems
from svyblend.readers.codebook import Codebook, codebook_tables
from svyblend.readers.layout import without_header_rows
from svyblend.readers.limits import refuse_size
from svyblend.readers.read import FORMATS, read_file
from svyblend.study.data import TARGET_COLUMNS, Reading
from svyblend.study.inputs import FILE_KEYS, are_distinct, by_label, input_name
from svyblend.study.schema import Study

Frames: TypeAlias = pd.DataFrame | Sequence[pd.DataFrame] | Mapping[str, pd.DataFrame] | None
"""One frame, or several in place of a sample's several files."""


@dataclass(frozen=True)
class Input:
    role: str
    label: str | None
    """The user's name for one of a role's several files."""
    content: Any
    """A path, or a frame."""

    @property
    def name(self) -> str:
        return self.role if self.label is None else input_name(self.role, self.label)


def ingest(
    study: Study, probability: Frames = None, nonprobability: Frames = None, **others: Frames
) -> dict[str, pd.DataFrame]:
    """Frames, given by their role, are never changed; for each other role the study's files are read."""
    given = {PROBABILITY: probability, NONPROBABILITY: nonprobability, **others}
    tables, codebooks, several = {}, {}, []
    problems: list[Problem] = []
    for role in FILE_KEYS:
        named = [each for each in study_inputs(study) if each.role == role]
        try:
            inputs = named if given.get(role) is None else _given_inputs(role, given[role], named)
        except InputError as error:
            problems += error.problems
            continue
        if (
            not inputs
            and role in (PROBABILITY, NONPROBABILITY, REFERENCE)
            and getattr(study, role) is not None
        ):
            problems.append(Problem("no-data", "The study names no file.", f"Set [{role}] file.", role))
        for each in inputs:
            try:
                if isinstance(frame := each.content, Path):
                    frame, codebooks[each.name] = read_file(each.content, **how_to_read(study, each))
                else:
                    frame, codebooks[each.name] = without_header_rows(frame, Codebook())
                tables[f"raw_{each.name}"] = frame
            except InputError as error:
                problems += error.problems
        several += [(each.name, role, each.label) for each in inputs if each.label is not None]
    raise_problems(problems)
    if several:
        tables["raw_files"] = pd.DataFrame(several, columns=["file", "role", "label"])
    return tables | codebook_tables(codebooks)


def study_inputs(study: Study) -> Iterator[Input]:
    for role, (section, key) in FILE_KEYS.items():
        value = getattr(getattr(study, section), key, None)
        entries = by_label(value).items() if isinstance(value, dict | list) else [(None, value)]
        yield from (Input(role, label, path) for label, path in entries if isinstance(path, Path))


def study_files(study: Study) -> dict[str, Path]:
    """The files that the study names, by the inputs' names."""
    return {each.name: each.content for each in study_inputs(study)}


def with_file_names(problems: Iterable[Problem], study: Study, skip: Iterable[str] = ()) -> list[Problem]:
    """The problems with each input's name replaced by its file's. `skip` lists inputs given as frames."""
    paths = {name: path for name, path in study_files(study).items() if name not in skip}
    plain = [path.name for path in paths.values()]
    names = {
        name: path.name if plain.count(path.name) == 1 else str(Path(*path.parts[-2:]))
        for name, path in paths.items()
    }
    return [replace(problem, file=names.get(problem.file or "", problem.file)) for problem in problems]


def how_to_read(study: Study, file: Input) -> dict[str, Any]:
    """The arguments of `read_file`: all that the study says about reading this file."""
    section = getattr(study, FILE_KEYS[file.role][0])
    reading = {key: getattr(section, key, None) for key in Reading.model_fields}
    own = getattr(section, "by_file", {}).get(file.label)
    if file.label is not None:
        # A key for all of a sample's files holds for those whose format has a use for it.
        kind = FORMATS.get(file.content.suffix.lower())
        reading |= {"sheet": None} if kind != "Excel" else {}
        reading |= {"encoding": None} if kind in ("Excel", "Parquet") else {}
        reading |= own.model_dump(include=set(reading), exclude_defaults=True) if own else {}
    if file.role == "targets":
        return {"expected": [name for names in TARGET_COLUMNS.values() for name in names], **reading}
    expected: list[Any] = [*study.covariates, *study.outcomes]
    if file.role == REFERENCE:
        expected += [name for margin in study.rake.margins for name in margin.split(":")]
    for keys in (section, own):
        expected += [getattr(keys, "id", None), getattr(keys, "weight", None), *getattr(keys, "rename", ())]
    return {"expected": sorted(set(filter(None, expected))), **reading}


def _given_inputs(role: str, frames: Any, named: Sequence[Input]) -> list[Input]:
    """A list of frames takes the names of the study's files, if it is as long."""
    inputs = [Input(role, None, frames)]
    if isinstance(frames, Mapping | list | tuple) and frames:
        inputs = [Input(role, label, frame) for label, frame in by_label(frames).items()]
        if not isinstance(frames, Mapping) and len(named) == len(inputs):
            inputs = [replace(file, content=frame) for file, frame in zip(named, frames, strict=True)]
    for each in inputs:
        if not isinstance(each.content, pd.DataFrame):
            message = f"It is a {type(frames).__name__}, not a pandas DataFrame."
            hint = "Pass a frame, a list or dict of frames, or None for the file."
            raise InputError(Problem("no-data", message, hint, role))
        refuse_size(len(each.content), len(each.content.columns), file=each.name)
    if not are_distinct([each.label for each in inputs if each.label is not None]):
        raise InputError(Problem("no-data", "Two frames have one name.", "Name each differently.", role))
    return inputs
