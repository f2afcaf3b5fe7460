"""One column of a sample's several files, in one coding."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from svyblend.readers.cells import cell_text, key_of
from svyblend.readers.codebook import MissingCodes
from svyblend.readers.numbers import parse_numbers
from svyblend.stages.validate.sample import RawSample, distinct, is_numeric

# A leading zero or a sixteenth whole digit marks an identifier, which must stay text.
_IDENTIFIER = r"^\s*(0\d|\d{16})"


@dataclass(frozen=True)
class StackedColumn:
    values: pd.Series
    labels: dict[str, str]
    missing: MissingCodes


def labels_agree(labellings: Iterable[Mapping[str, str]]) -> bool:
    """Whether each code has one label in all the files, and each label the same codes."""
    label_of: dict[str, str] = {}
    codes_of: dict[str, set[str]] = {}
    for labels in labellings:
        pairs = [(key_of(code), key_of(label)) for code, label in labels.items()]
        if any(label_of.setdefault(code, label) != label for code, label in pairs):
            return False
        if any(code not in codes_of.get(label, {code}) for code, label in pairs):
            return False
        for code, label in pairs:
            codes_of.setdefault(label, set()).add(code)
    return True


def stack_column(name: str, files: Sequence[RawSample], places: Sequence[int | None]) -> StackedColumn:
    """Codes stay where they mean the same in every file. Elsewhere each file's labels stand in for them."""
    parts = {
        index: StackedColumn(
            typed_column(name, file, place), file.labels(place), file.declared_missing(place)
        )
        for index, (file, place) in enumerate(zip(files, places, strict=True))
        if place is not None and file.column(place).notna().any()
    }
    first = next(iter(parts.values()), StackedColumn(pd.Series([], dtype=float), {}, MissingCodes()))
    if any(part.missing != first.missing for part in parts.values()):
        parts = {index: _without_missing(part) for index, part in parts.items()}
    kinds = {is_numeric(part.values) for part in parts.values()}
    if len(kinds) > 1 or not labels_agree(part.labels for part in parts.values()):
        parts = {index: _as_labels(part) for index, part in parts.items()}
    elif kinds == {False} and any(part.values.dtype != first.values.dtype for part in parts.values()):
        parts = {index: replace(part, values=_texts(part.values, {})) for index, part in parts.items()}
    starts = np.cumsum([0, *(len(file.frame) for file in files)])
    placed = [
        part.values.set_axis(pd.RangeIndex(starts[index], starts[index + 1])) for index, part in parts.items()
    ]
    return StackedColumn(
        pd.concat(placed or [first.values]).reindex(pd.RangeIndex(starts[-1])).rename(name),
        {code: label for part in parts.values() for code, label in part.labels.items()},
        next((part.missing for part in parts.values()), MissingCodes()),
    )


def typed_column(name: str, file: RawSample, place: int) -> pd.Series:
    """A text file's numbers as numbers, since the files may write them differently."""
    column = file.column(place)
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    found = distinct(column)
    if pc.any(pc.match_substring_regex(found.values, _IDENTIFIER)).as_py():
        return column
    parsed = parse_numbers(found.values, file.codebook.notation)
    if parsed.doubtful:
        message = "It is unclear whether the point or the comma is the decimal mark."
        hint = f'Set [{file.source}] decimal = "." or ",", and write all numbers in one way.'
        file.findings.problem("number-ambiguous", message, hint, file.source, name, examples=parsed.doubtful)
    written = pc.not_equal(pc.utf8_trim_whitespace(found.values), "").to_numpy(zero_copy_only=False)
    if not np.isfinite(parsed.values[written]).all():
        return column
    numbers = found.spread(parsed.values, np.nan)
    return pd.Series(
        numbers.astype(np.int64) if (np.abs(numbers) < 2**53).all() and not (numbers % 1).any() else numbers
    )


def _without_missing(part: StackedColumn) -> StackedColumn:
    if not part.missing:
        return part
    found = distinct(part.values)
    gone = np.array([part.missing.holds(text) for text in found.values.to_pylist()], bool)
    return StackedColumn(part.values.mask(found.spread(gone, False)), part.labels, MissingCodes())


def _as_labels(part: StackedColumn) -> StackedColumn:
    part = _without_missing(part)
    return StackedColumn(_texts(part.values, part.labels), {}, MissingCodes())


def _texts(column: pd.Series, labels: Mapping[str, str]) -> pd.Series:
    found = distinct(column)
    texts = [labels.get(cell_text(text), text) for text in found.values.to_pylist()]
    return pd.Series(found.spread(np.array(texts, object), None), dtype="str")
