"""Reading one sample's column of levels."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Floats, Ints
from svyblend.readers.cells import NUMBER, cell_text, match_key, natural_order, number_in
from svyblend.readers.limits import MAX_LEVELS, MAX_NUMERIC_GROUPS
from svyblend.stages.validate.coding import Recoder, Source
from svyblend.stages.validate.numeric import read_numbers
from svyblend.stages.validate.stray_codes import refuse_stray_codes


@dataclass(frozen=True)
class FileAnswers:
    """A sample's answers before they are matched with the other sample's."""

    source: Source
    codes: Ints
    texts: list[str]
    """By code; "" for no answer. Several codes may have one text."""
    counts: list[int]
    ranks: dict[str, float] = field(default_factory=dict)
    """Where the file gives its answers an order: each one's least code, by its key."""

    def rows_by_text(self) -> Counter[str]:
        rows: Counter[str] = Counter()
        for text, count in zip(self.texts, self.counts, strict=True):
            if text and count:
                rows[text] += count
        return rows


def read_answers(source: Source, most_levels: int = MAX_LEVELS) -> FileAnswers | None:
    """None where a problem stops the reading."""
    found = source.sample.distinct(source.place)
    counts = found.counts().tolist()
    if (levels := len(counts) - counts.count(0)) > most_levels:
        message = f"It has {levels:,} levels; the limit is {most_levels:,}."
        source.problem(
            "too-large", message, "Declare it numeric, band it, or leave it out.", len(found.codes)
        )
        return None
    texts = [
        cell_text(value) if count else ""
        for value, count in zip(found.values.to_pylist(), counts, strict=True)
    ]
    if source.sample.codebook.notation.decimal == ",":
        texts = [re.sub(r"^(-?\d+),0+$", r"\1", text) for text in texts]
    codes, written = found.codes, texts
    if source.labels or source.missing or source.missing_elsewhere or source.recodes:
        texts = _decoded(source, texts, counts)
    ranks = _ranks(source, written, texts)
    # A column with no answer at all was not asked.
    if source.blank and any(written):
        blank = found.spread(np.array([not text for text in written]), True)
        counts = [count * bool(text) for text, count in zip(written, counts, strict=True)]
        codes, texts = np.where(blank, len(texts), codes), [*texts, source.blank]
        counts.append(int(blank.sum()))
        source.change("recode", f"blanks to {source.blank}", counts[-1])
    answers = FileAnswers(source, codes, texts, counts, ranks)
    _refuse_twin_numbers(answers)
    return answers


def _ranks(source: Source, written: list[str], levels: list[str]) -> dict[str, float]:
    """By the codes behind labels and recodes, or by the order of a categorical that is not just sorted."""
    dtype, keys = source.sample.column(source.place).dtype, [match_key(text) for text in written]
    codes: list[float | None] = []
    if source.labels:
        as_codes = not source.borrowed or source.labels.are_codes(written)
        codes = [number_in(key if as_codes else source.labels.code_of.get(key, key)) for key in keys]
    elif isinstance(dtype, pd.CategoricalDtype) and (
        dtype.ordered or not _is_sorted(dtype.categories.tolist())
    ):
        codes = list(range(len(keys)))
    elif source.recodes:
        codes = list(map(number_in, keys))
    ranked = (
        (code, match_key(level)) for code, level in zip(codes, levels, strict=False) if code is not None
    )
    return {key: code for code, key in sorted(ranked, reverse=True) if key}


def _is_sorted(categories: list) -> bool:
    texts = list(map(cell_text, categories))
    return texts == sorted(texts) or texts == sorted(texts, key=natural_order)


def _decoded(source: Source, texts: list[str], counts: list[int]) -> list[str]:
    labels = source.labels
    names = labels.as_labels(texts) if source.borrowed else [labels.label(text) for text in texts]
    recode, either = Recoder(source.recodes, labels), source.missing | source.missing_elsewhere
    levels, unclear, labelled = [], {}, 0
    all_codes = all(match_key(text) in labels.by_code for text in texts if text)
    for text, name, count in zip(texts, names, counts, strict=True):
        # A recode in the study outranks the other file's word that a code is missing.
        missing = either if recode(name) == name else source.missing
        if not text or source.is_missing(text, name, missing):
            source.change("missing", name, count if text else 0)
            levels.append("")
            continue
        levels.append(level := recode(name))
        labelled += count * (name != text)
        source.change("recode", f"{name} to {level}", count * (level != name))
        if source.borrowed and name == text and match_key(level) not in recode.made:
            key = match_key(text)
            if key in labels.shared or (all_codes and match_key(labels.label(text)) != key):
                unclear[text] = count
    source.change("label", "the other file's value labels" if source.borrowed else "value labels", labelled)
    if unclear:
        message = "By the other file's value labels, this answer could stand for more than one code."
        hint = f"Say which with [prepare.{source.name}] recode."
        source.problem("level-ambiguous", message, hint, sum(unclear.values()), sorted(unclear))
    return levels


def _refuse_twin_numbers(answers: FileAnswers) -> None:
    """Within one file, 02 and 2 may be one code typed twice or two codes."""
    spellings: dict[str, set[str]] = {}
    for text in answers.texts:
        if NUMBER.fullmatch(text):
            spellings.setdefault(match_key(text), set()).add(text)
    if twins := sorted(text for group in spellings.values() if len(group) > 1 for text in group):
        rows = answers.rows_by_text()
        message = "One number is written in two ways, which may be one level or two."
        hint = f"Merge them, or name them apart, with [prepare.{answers.source.name}] recode."
        answers.source.problem("level-ambiguous", message, hint, sum(rows[text] for text in twins), twins)


def banded_answers(source: Source, bands: dict[str, float]) -> FileAnswers:
    """A file that already holds the bands' names is read too."""
    names = sorted(bands, key=bands.__getitem__)
    values = read_numbers(source, {match_key(cell_text(name)): low for name, low in bands.items()})
    refuse_stray_codes(source, values)
    known = ~np.isnan(values)
    codes = np.where(known, np.searchsorted([bands[name] for name in names], values, side="right") - 1, -1)
    if (below := known & (codes < 0)).any():
        hint = f"Add a band, or list the value under [prepare.{source.name}] missing."
        examples = map(cell_text, np.unique(values[below]))
        source.problem("below-bands", "The value is below the lowest band.", hint, below.sum(), examples)
    counts = np.bincount(codes[codes >= 0], minlength=len(names)).tolist()
    for name, count in zip(names, counts, strict=True):
        source.change("band", name, count)
    return FileAnswers(source, codes, [cell_text(name) for name in names], counts)


def numbers_as_answers(source: Source, values: Floats) -> FileAnswers | None:
    known = ~np.isnan(values)
    numbers, counts = np.unique(values[known], return_counts=True)
    if len(numbers) > MAX_NUMERIC_GROUPS:
        message = f"It has {len(numbers):,} values; a number can form at most {MAX_NUMERIC_GROUPS} groups."
        hint = f'Band it as a new variable: [prepare.NAME] with column = "{source.name}" and bands.'
        source.problem("too-large", message, hint, known.sum())
        return None
    codes = np.where(known, np.searchsorted(numbers, values), -1)
    return FileAnswers(source, codes, [cell_text(number) for number in numbers], counts.tolist())
