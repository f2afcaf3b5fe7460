"""Respondents who are copies of one another, within a sample or across the two."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Ints
from svyblend.methods.cell_tables import collapse
from svyblend.methods.copies import copied_patterns, mirrored_patterns
from svyblend.readers.cells import key_of, name_key
from svyblend.stages.validate.design import is_design_column
from svyblend.stages.validate.sample import RawSample, distinct
from svyblend.stages.validate.variables import Column

MAX_COLUMNS = 60
MAX_ANSWERS = 101
"""An undeclared column with more values may be a time or a key, in which copies differ."""
MIN_COPIES_OF_ONE = 5
SAME_FILE_SHARE = 0.9


@dataclass
class Copies:
    measures: list[tuple[str, str, float]] = field(default_factory=list)
    pairs: list[tuple[Ints, Ints]] = field(default_factory=list)
    """Copies and their originals, as places among all respondents."""


def find_copies(samples: Sequence[RawSample], declared: Sequence[Column]) -> Copies:
    """Rows are compared on the study's variables, and on the files' other questions."""
    found, start = Copies(), 0
    variables = {name_key(column.name): column for column in declared}
    columns = [_codes(np.concatenate(column.parts)) for column in islice(variables.values(), MAX_COLUMNS)]
    others = _Questions(samples, variables.keys(), MAX_COLUMNS - len(columns))
    for sample in samples:
        rows = slice(start, start + len(sample))
        own = [codes[rows] for codes in columns]
        copies, originals = _within(own, others, sample)
        most = int(np.bincount(originals).max(initial=0))
        found.measures += [
            ("copies", sample.source, len(copies) / len(sample)),
            ("most_copied", sample.source, most * (most >= MIN_COPIES_OF_ONE) / len(sample)),
        ]
        found.pairs.append((copies + start, originals + start))
        start = rows.stop
    if len(samples) == 2:
        _across(samples, columns, others, found)
    return found


def _codes(values: np.ndarray) -> Ints:
    return pd.factorize(values)[0] if values.dtype.kind == "f" else values


class _Questions:
    """The columns that are not yet variables, read only if those leave some rows alike."""

    def __init__(self, samples: Sequence[RawSample], declared: Collection[str], most: int) -> None:
        self._samples, self._skipped = samples, {*declared, "source", "vendor"}
        self._most = most
        self._read: dict[str, dict[str, Ints]] = {}
        self._answers: dict[str, int] = {"": -1}

    def of(self, sample: RawSample) -> dict[str, Ints]:
        if sample.source not in self._read:
            self._read[sample.source] = dict(islice(self._coded(sample), self._most))
        return self._read[sample.source]

    def _coded(self, sample: RawSample) -> Iterator[tuple[str, Ints]]:
        for place, name in enumerate(map(name_key, sample.names)):
            if name in self._skipped or is_design_column(name, self._samples):
                continue
            if len(distinct(sample.column(place).iloc[:1000]).values) > MAX_ANSWERS:
                continue
            found = sample.distinct(place)
            if 1 < len(found.values) <= min(MAX_ANSWERS, len(sample) / 4):
                keys = map(key_of, found.values.to_pylist())
                codes = [self._answers.setdefault(key, len(self._answers)) for key in keys]
                yield name, found.spread(np.array(codes, np.int32), -1)


def _within(columns: list[Ints], others: _Questions, sample: RawSample) -> tuple[Ints, Ints]:
    none = np.empty(0, np.int64)
    if len(collapse(columns, len(sample))[1]) == len(sample):
        return none, none
    columns = [codes for codes in (*columns, *others.of(sample).values()) if codes.max() > codes.min()]
    patterns, examples = collapse(columns, len(sample))
    if not columns or len(examples) == len(sample):
        return none, none
    suspects = np.flatnonzero(copied_patterns(columns, patterns, examples)[patterns])
    _, first, place = np.unique(patterns[suspects], return_index=True, return_inverse=True)
    originals = suspects[first[place]]
    return suspects[suspects != originals], originals[suspects != originals]


def _across(samples: Sequence[RawSample], columns: list[Ints], others: _Questions, found: Copies) -> None:
    size, total = len(samples[0]), sum(map(len, samples))
    shared = [codes for codes in columns if codes[:size].max() >= 0 and codes[size:].max() >= 0]
    patterns = collapse(shared, total)[0]
    if not np.isin(patterns[size:], patterns[:size], kind="table").any():
        return
    first, second = map(others.of, samples)
    more = [np.r_[codes, second[name]] for name, codes in first.items() if name in second]
    # A column that the files code differently, such as the mode, tells every pair of rows apart.
    more = [codes for codes in more if np.isin(codes[:size], codes[size:], kind="table").mean() > 0.9]
    patterns, examples = collapse([patterns, *more], total)
    counts = (np.bincount(part, minlength=len(examples)) for part in np.split(patterns, [size]))
    rows = np.flatnonzero(mirrored_patterns(*counts)[patterns])
    originals, copies = (own[np.argsort(patterns[own], kind="stable")] for own in np.split(rows, 2))
    if len(copies) >= SAME_FILE_SHARE * min(map(len, samples)):
        samples[1].findings.problem(
            "samples-same",
            "Its respondents are those of the probability sample: their answers are the same, row for row.",
            "Name each sample's own file. If one file holds both samples, split it.",
            samples[1].source,
            count=len(copies),
        )
    found.measures.append(("copies", "in both samples", len(copies) / total))
    found.pairs.append((copies, originals))
