"""The samples' columns, one above the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api.types import union_categoricals

from svyblend.export.fields import Field, relabelled
from svyblend.readers.cells import WHOLE_WITH_ZEROS, cell_text, match_key, name_key, number_in
from svyblend.readers.codebook import MissingCodes
from svyblend.stages.validate.coding import Labels
from svyblend.stages.validate.sample import RawSample, is_numeric

# A leading zero or a sixteenth whole digit marks an identifier, which must stay text.
_PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]\d+)?$"
_LETTER = r"^\.[A-Za-z_]$"
_FIRST_LETTER_CODE = -999_999_901


def stacked_columns(samples: Sequence[RawSample]) -> list[Field]:
    """Columns of one name become one, unless the files give a code different meanings."""
    shared: dict[str, list[Field | None]] = {}
    for index, sample in enumerate(samples):
        identifier = sample.find(sample.settings.id)
        keys = [name_key(name) for name in sample.names]
        for place, key in enumerate(keys):
            if place != identifier:
                key = key if keys.count(key) == 1 else f"={sample.names[place]}"
                shared.setdefault(key, [None] * len(samples))[index] = _own_column(sample, place)
    if len(samples) == 1:
        return [own for [own] in shared.values() if own]
    fields = []
    for pair in shared.values():
        if all(pair) and (joined := _joined(*filter(None, pair))):
            fields.append(joined)
            continue
        for index, (own, sample) in enumerate(zip(pair, samples, strict=True)):
            if own:
                name = f"{own.name}_{sample.source}" if all(pair) else own.name
                fields.append(replace(own, name=name, values=_padded(own, index, len(samples[1 - index]))))
    return fields


def _own_column(sample: RawSample, place: int) -> Field:
    column, labels = sample.column(place), sample.labels(place)
    about = Field(
        sample.names[place],
        None,
        sample.codebook.variable_labels.get(sample.file_names[place], ""),
        labels,
        sample.declared_missing(place),
    )
    if is_numeric(column) and not (column.dtype.kind in "iu" and (column.abs() > 2**53).any()):
        return replace(about, values=column.to_numpy(np.float64, na_value=np.nan)[sample.rows])
    found = sample.distinct(place)
    texts = pc.utf8_trim_whitespace(found.values)
    plain = pc.replace_substring(texts, ",", ".") if sample.codebook.notation.decimal == "," else texts
    numbers = pc.match_substring_regex(plain, _PLAIN_NUMBER)
    lettered = pc.match_substring_regex(texts, _LETTER) if about.missing else pc.and_not(numbers, numbers)
    if pc.all(pc.or_(pc.or_(numbers, lettered), pc.equal(texts, "")), min_count=0).as_py():
        values = pc.cast(pc.if_else(numbers, plain, None), "float64").to_numpy(
            zero_copy_only=False, writable=True
        )
        letters = {
            letter: _FIRST_LETTER_CODE - ord(letter[1]) for letter in texts.filter(lettered).to_pylist()
        }
        values[lettered.to_numpy(zero_copy_only=False)] = [
            letters[text] for text in texts.filter(lettered).to_pylist()
        ]
        codes = {letter: str(code) for letter, code in letters.items()}
        return replace(
            about,
            values=found.spread(values, np.nan),
            value_labels=_for_numbers({codes.get(code, code): text for code, text in labels.items()}),
            missing=MissingCodes(
                [codes.get(code, code) for code in about.missing.codes], about.missing.ranges
            ),
            letters={code: letter for letter, code in codes.items()},
        )
    if labels:
        texts = pc.replace_substring_regex(texts, WHOLE_WITH_ZEROS, r"\1")
    places, categories = pd.factorize(pd.array(pc.if_else(pc.equal(texts, ""), None, texts), dtype="str"))
    return replace(about, values=pd.Categorical.from_codes(found.spread(places, -1), categories))


def _for_numbers(labels: dict[str, str]) -> dict[str, str]:
    return {code: text for code, text in labels.items() if number_in(code) is not None}


def _padded(own: Field, index: int, rows: int) -> np.ndarray | pd.Categorical:
    widths = (rows, 0) if index else (0, rows)
    if own.is_text:
        return pd.Categorical.from_codes(
            np.pad(own.values.codes, widths, constant_values=-1), dtype=own.values.dtype
        )
    return np.pad(own.values, widths, constant_values=np.nan)


def _joined(first: Field, second: Field) -> Field | None:
    first, second = _in_codes_of(first, second), _in_codes_of(second, first)
    labels, missing = second.value_labels | first.value_labels, first.missing | second.missing
    if any(
        match_key(cell_text(labels[code])) != match_key(cell_text(text))
        for code, text in second.value_labels.items()
    ):
        return None
    for own in (first, second):
        newly_missing = replace(own, missing=missing).declared_missing() & ~own.declared_missing()
        if newly_missing.any() and (own.missing or own.value_labels or not (labels or own.is_text)):
            return None
    if first.is_text or second.is_text:
        values = union_categoricals(
            [own.coded().set_categories(own.coded().categories.astype("str")) for own in (first, second)]
        )
    else:
        values = np.concatenate([first.values, second.values])
    return Field(
        first.name,
        values,
        first.label or second.label,
        labels,
        missing,
        letters=first.letters | second.letters,
    )


def _in_codes_of(own: Field, other: Field) -> Field:
    """A column of labels as the other file's codes, if every one of them has a code."""
    if own.value_labels or not other.value_labels or not own.is_text:
        return own
    by_key = {match_key(code): code for code in other.value_labels}
    code_of = {label: by_key[code] for label, code in Labels(other.value_labels).code_of.items()}
    codes = {text: code_of.get(match_key(cell_text(text)), text) for text in own.values.categories}
    values = relabelled(own.values, codes)
    numbers = [number_in(code) for code in values.categories]
    if other.is_text or None in numbers:
        return replace(own, values=values)
    return replace(own, values=np.array([*numbers, np.nan])[values.codes])
