"""A column as a condition sees it: its answers can be named by label or by code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.readers.cells import NO_NUMBER, cell_text, key_of, match_key, number_in
from svyblend.readers.codebook import MissingCodes
from svyblend.readers.numbers import Notation, parse_numbers


def as_times(texts: Sequence[str]) -> Floats:
    """In seconds; NaN for a text that is no ISO date."""
    times = pd.to_datetime(pd.Series(texts, dtype="str"), format="ISO8601", errors="coerce", utc=True)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


@dataclass(frozen=True)
class Operand:
    values: Floats
    """Each row's number, or its place among `answers`; NaN where missing."""
    numbers: Floats | None
    """Each row's number or numeric code; None for a column that has neither."""
    places: Mapping[str, list[float]]
    """The `values` that each label or code stands for, by its `match_key`."""
    answers: Sequence[str]
    ordered: bool
    keys: Sequence[str] = ()
    """For a column of text, each answer's `match_key`."""

    @property
    def missing(self) -> Flags:
        return np.isnan(self.values)

    def dates(self) -> Floats | None:
        """Each row's time, if every answer is a date written year first."""
        times = as_times(self.answers) if self.keys else np.array([np.nan])
        return None if np.isnan(times).any() else np.append(times, np.nan)[self._rows]

    @property
    def _rows(self) -> Ints:
        return np.nan_to_num(self.values, nan=-1).astype(int)

    def places_among(self, keys: Sequence[str]) -> Floats:
        """Each row's place among another column's answers; -1 for an answer that it lacks."""
        places = {key: place for place, key in enumerate(keys)}
        table = np.array([*(places.get(key, -1) for key in self.keys), np.nan])
        return table[self._rows]

    @classmethod
    def of_numbers(cls, numbers: Floats, labels: Mapping[str, str] | None = None) -> "Operand":
        places: dict[str, list[float]] = {}
        for code, label in (labels or {}).items():
            if (number := number_in(code)) is not None:
                places.setdefault(key_of(label), []).append(number)
        return cls(numbers, numbers, places, list((labels or {}).values()), ordered=True)

    @classmethod
    def of_levels(
        cls, rows: Ints, levels: Sequence[str], codes: Sequence[str] = (), *, ordered: bool = False
    ) -> "Operand":
        """`rows` are places among the levels, or -1. `codes` are the file's for the levels, if it has any."""
        keys = [key_of(level) for level in levels]
        by_code: dict[str, list[float]] = {}
        by_label: dict[str, list[float]] = {}
        for places, texts in ((by_code, codes), (by_label, levels)):
            for place, text in enumerate(texts):
                places.setdefault(key_of(text), []).append(place)
        table = np.array([*(number_in(key_of(code)) for code in codes or levels), None], float)
        numbers = None if len(levels) and np.isnan(table).all() else table[rows]
        return cls(np.where(rows < 0, np.nan, rows), numbers, by_code | by_label, levels, ordered, keys)

    @classmethod
    def of_column(
        cls,
        column: pd.Series,
        labels: Mapping[str, str] | None = None,
        missing: MissingCodes | None = None,
        notation: Notation | None = None,
    ) -> "Operand":
        """A file's column as read, with its codebook's value labels, missing codes and notation."""
        labels, missing = labels or {}, missing or MissingCodes()
        if column.dtype.kind in "iufb":
            numbers = column.to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            categorical = pd.Categorical(column)
            texts = [cell_text(value) for value in categorical.categories.tolist()]
            parsed = parse_numbers(pa.array(texts, pa.large_string()), notation or Notation())
            if parsed.doubtful:
                message = "It is unclear whether the point or the comma is the decimal mark."
                hint = 'Set decimal = "." or "," for this file.'
                raise InputError(Problem("number-ambiguous", message, hint, column=str(column.name)))
            words = [text for text, number in zip(texts, parsed.values, strict=True) if np.isnan(number)]
            if len(words) == len(texts) or any(
                match_key(word) not in NO_NUMBER and not missing.holds(word) for word in words
            ):
                answered = np.array([*(bool(text) and not missing.holds(text) for text in texts), False])
                rows = np.where(answered[categorical.codes], categorical.codes, -1)
                texts += [code for code in labels if code not in texts]
                levels = [labels.get(text, text) for text in texts]
                return cls.of_levels(rows, levels, texts, ordered=bool(categorical.ordered))
            numbers = np.append(parsed.values, np.nan)[categorical.codes]
        numbers[missing.among(numbers)] = np.nan
        return cls.of_numbers(numbers, labels)
