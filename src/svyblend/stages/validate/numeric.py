"""Reading a column of numbers."""

import numpy as np

from svyblend.methods.arrays import Floats
from svyblend.readers.cells import NO_NUMBER, cell_text, match_key, number_in
from svyblend.readers.codebook import MissingCodes
from svyblend.readers.numbers import parse_numbers
from svyblend.stages.validate.coding import Recoder, Source, no_answer_codes
from svyblend.stages.validate.sample import is_numeric
from svyblend.stages.validate.tick_boxes import blank_rows

MAX_WORDS = 1000


def read_numbers(source: Source, words: dict[str, float] | None = None) -> Floats:
    """NaN where missing. `words` gives the number for a text that is none, by its key."""
    sample = source.sample
    column = sample.column(source.place)
    if is_numeric(column):
        values = column.to_numpy(np.float64, na_value=np.nan)[sample.rows]
    else:
        values = _from_text(source, words or {})
    if source.missing or source.missing_elsewhere or source.labels or source.recodes:
        blank = np.isnan(values)
        _apply_codes(source, values)
        if source.blank and not blank.all():
            _fill_blanks(source, values)
    if infinite := np.isinf(values).sum():
        source.problem("not-a-number", "The value is infinite.", "Correct it, or leave it empty.", infinite)
        values[np.isinf(values)] = np.nan
    return values


def _from_text(source: Source, words: dict[str, float]) -> Floats:
    found = source.sample.distinct(source.place)
    parsed = parse_numbers(found.values, source.sample.codebook.notation)
    values, counts = parsed.values, found.counts()
    if parsed.doubtful:
        message = "It is unclear whether the point or the comma is the decimal mark."
        hint = f'Set [{source.sample.source}] decimal = "." or ",", and write all numbers in one way.'
        source.problem("number-ambiguous", message, hint, counts.sum(), parsed.doubtful)
        return np.ones(len(found.codes))
    recode = Recoder(source.recodes, source.labels)
    unread = np.flatnonzero(np.isnan(values) & (counts > 0))
    bad = dict.fromkeys(unread[MAX_WORDS:], "")
    for index, raw in zip(
        unread[:MAX_WORDS], found.values.take(unread[:MAX_WORDS]).to_pylist(), strict=False
    ):
        text = cell_text(raw)
        key = match_key(recode(text)) if text else ""
        if source.is_missing(text, text, source.missing | source.missing_elsewhere):
            source.change("missing", text, counts[index])
        elif (number := words.get(key, number_in(source.labels.code_of.get(key, key)))) is not None:
            values[index] = number
            source.change("recode", f"{text} to {cell_text(number)}", counts[index])
        elif key in NO_NUMBER:
            source.change("missing", text, counts[index] if text else 0)
        else:
            bad[index] = text
    if bad:
        hint = f"Correct it, or list it under [prepare.{source.name}] missing or recode."
        examples = sorted(filter(None, bad.values()))
        source.problem("not-a-number", "The value is not a number.", hint, counts[list(bad)].sum(), examples)
        values[list(bad)] = 1.0  # Any number, so that these rows are not reported again as empty.
    return found.spread(values, np.nan)


def _apply_codes(source: Source, values: Floats) -> None:
    hit = _among(source, values, source.missing)
    source.change("missing", "declared codes", hit.sum())
    values[hit] = np.nan
    hit = _among(source, values, source.missing_elsewhere)
    if hit.any():
        message = "The other file declares this value missing, but this file does not."
        hint = f"List it under [prepare.{source.name}.{source.sample.source}] missing; missing = [] keeps it."
        source.problem("missing-unclear", message, hint, hit.sum(), map(cell_text, np.unique(values[hit])))
    original = values.copy()
    for recode in source.recodes:
        before = values.copy()
        for old, new in recode.items():
            if (code := number_in(source.labels.code_of.get(match_key(old), old))) is None:
                continue
            if (number := number_in(new)) is None:
                _refuse_words(source, new, (before == code).sum())
            else:
                values[before == code] = number
                original[before == code] = np.nan
                source.change("recode", f"{old} to {new}", (before == code).sum())
    hit = _among(source, original, MissingCodes(no_answer_codes(source.labels.written))) & ~hit
    if hit.any() and not source.borrowed:
        message = "A code whose label means no answer would count as a number."
        examples = (
            f"{code} = {source.labels.label(code)}" for code in map(cell_text, np.unique(original[hit]))
        )
        source.problem(
            "missing-unclear", message, f"List it under [prepare.{source.name}] missing.", hit.sum(), examples
        )


def _fill_blanks(source: Source, values: Floats) -> None:
    blank = blank_rows(source)
    if (number := number_in(source.blank)) is None:
        _refuse_words(source, source.blank, blank.sum())
    else:
        values[blank] = number
        source.change("recode", f"blanks to {source.blank}", blank.sum())


def _refuse_words(source: Source, new: str, rows: int) -> None:
    message = f"A number cannot be recoded to {new!r}."
    source.problem("recode-invalid", message, "Use bands, or declare it nominal.", rows)


def _among(source: Source, values: Floats, missing: MissingCodes) -> np.ndarray:
    labels = source.labels.written.items()
    by_label = [code for code, label in labels if number_in(label) is None and missing.holds(label)]
    return (missing | MissingCodes(by_label)).among(values)
