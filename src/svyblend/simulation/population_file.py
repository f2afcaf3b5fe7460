"""A population's file or frame as columns, read by the same rules as a sample's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.errors import InputError, raise_problems
from svyblend.readers.cells import NO_NUMBER, key_of, match_key
from svyblend.readers.codebook import Codebook, codebook_tables
from svyblend.readers.limits import MAX_ROWS
from svyblend.readers.numbers import parse_numbers
from svyblend.readers.read import read_file
from svyblend.simulation.design import design_problem
from svyblend.simulation.formula import UNREAD
from svyblend.simulation.settings import Design
from svyblend.stages.validate.answers import read_answers
from svyblend.stages.validate.coding import Labels, Source
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.numeric import read_numbers
from svyblend.stages.validate.sample import RawSample, is_numeric, missing_codes
from svyblend.study.data import Declaration, SampleColumns

_ROW = "population row"


def read_population(design: Design, frame: pd.DataFrame | None) -> dict[str, np.ndarray]:
    """Only the columns that the design mentions are converted."""
    section, kinds = design.population, design.covariates | design.scored
    file, codebook = "population", Codebook()
    if frame is None:
        if section.file is None:
            hint = "Give its path with --population, or as file under [population]."
            raise InputError(design_problem("It needs a population file.", hint, file=design.simulation.name))
        file = section.file.name
        frame, codebook = read_file(section.file, list(kinds), section.sheet, section.encoding)
    frame = frame.dropna(how="all")
    tables = {"raw_population": frame.assign(**{_ROW: np.arange(len(frame))})}
    tables |= codebook_tables({"population": codebook})
    findings = Findings()
    sample = RawSample(
        "population",
        tables,
        SampleColumns(id=_ROW, decimal=section.decimal, missing=section.missing),
        findings,
    )
    sample.rows = np.sort(sample.rows)
    mentioned, columns = repr(design.model_dump(exclude_unset=True)), {}
    names = {name: sample.find(name) for name in kinds}
    names |= {
        name: sample.find(name) for name in sample.names[:-1] if name in mentioned or not name.isidentifier()
    }
    for name, place in names.items():
        if place is not None and len(sample):
            missing = sample.declared_missing(place) | missing_codes(section.missing)
            columns[name] = _typed(
                Source(name, sample, place, Labels(sample.labels(place)), missing=missing), kinds.get(name)
            )
    # Their hints name keys of a study, which a design lacks.
    hint = "Correct the file, or set missing or decimal under [population]."
    raise_problems(replace(problem, file=file, hint=hint) for problem in findings.problems)
    if not columns:
        message, hint = "It has none of the design's columns.", "Check that this is the right file."
        raise InputError(design_problem(message, hint, file=file))
    return columns | {name: UNREAD for name in sample.names[:-1] if name not in columns}


def one_spelling(texts: Sequence[str], counts: Sequence[int]) -> list[str | None]:
    """Each text as the commonest spelling of its answer, such as `Yes` for `yes`; None for no answer."""
    rows: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        rows[text] += count
    commonest = {key_of(text): text for text in sorted(rows, key=lambda text: (rows[text], text))}
    return [commonest[key_of(text)] or None for text in texts]


def _typed(source: Source, kind: Declaration | None) -> np.ndarray:
    if kind == "numeric" or (is_numeric(source.sample.column(source.place)) and not source.labels):
        return read_numbers(source)
    if (answers := read_answers(source, MAX_ROWS)) is None:
        return UNREAD
    texts = [text for text in answers.texts if text and (kind or match_key(text) not in NO_NUMBER)]
    parsed = parse_numbers(pa.array(texts, pa.large_string()), source.sample.codebook.notation)
    if parsed.doubtful or np.isfinite(parsed.values).all():
        return read_numbers(source)
    return np.array([*one_spelling(answers.texts, answers.counts), None], object)[answers.codes]
