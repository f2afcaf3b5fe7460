"""Writing SPSS and Stata files, each with the labels and missing codes that it can hold."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat
from pyreadstat.pyclasses import MissingRange

from svyblend.export.capacity import is_stata_code
from svyblend.export.fields import Field, numbered, relabelled
from svyblend.readers.cells import natural_order, number_in
from svyblend.readers.codebook import MissingCodes

MAX_SPSS_CODES = 3
MAX_SPSS_CODE_BYTES = 8


def for_spss(field: Field) -> list[Field]:
    """SPSS takes three missing codes, or a range and one code."""
    if not field.missing:
        return [_numbered(field)]
    codes = [
        code for code in dict.fromkeys(field.missing.codes) if field.is_text or number_in(code) is not None
    ]
    ranges = list(dict.fromkeys(field.missing.ranges))
    field = replace(field, value_labels=field.letters | field.value_labels)
    if field.is_text:
        fits = not ranges and all(len(code.encode()) <= MAX_SPSS_CODE_BYTES for code in codes)
        return (
            [replace(field, missing=MissingCodes(codes))]
            if fits and len(codes) <= MAX_SPSS_CODES
            else field.in_words()
        )
    if len(codes) + 2 * len(ranges) <= MAX_SPSS_CODES:
        return [replace(field, missing=MissingCodes(codes, ranges))]
    ends = [*map(float, codes), *(end for pair in ranges for end in pair)]
    widened = replace(field, missing=MissingCodes([], [(min(ends), max(ends))]))
    return [widened] if (widened.declared_missing() == field.declared_missing()).all() else field.in_words()


def for_stata(field: Field) -> list[Field]:
    """Stata labels whole numbers only, and its missing codes are the letters .a to .z."""
    if not (field.missing or field.value_labels):
        return [_numbered(field)]
    coded = field.coded()
    if field.is_text or not all(map(is_stata_code, field.levels)):
        if not (field.levels or field.is_coded):
            return field.in_words()
        texts = sorted(coded.categories, key=natural_order)
        numbers = {text: str(number) for number, text in enumerate(texts, 1)}
        field = Field(
            field.name,
            np.array([*(float(numbers[text]) for text in coded.categories), np.nan])[coded.codes],
            field.label,
            {numbers[text]: _described(field, text) for text in texts},
            MissingCodes([numbers[text] for text in texts if field.missing.holds(text)]),
            {numbers[code]: level for code, level in field.levels.items()},
        )
        gaps, named = field.missing.codes, field.value_labels
    else:
        gaps = [code for code in coded.categories if field.missing.holds(code)]
        named = {code: _described(field, code) for code in gaps if code not in field.letters}
    if len(gaps) > len(ascii_lowercase):
        return field.in_words()
    letters = {code: letter[1].lower() for code, letter in field.letters.items() if letter[1].isalpha()}
    spare = (letter for letter in ascii_lowercase if letter not in set(letters.values()))
    letters |= {code: next(spare) for code in gaps if code not in letters}
    return [replace(field, value_labels=field.value_labels | named, letters=letters)]


def _numbered(field: Field) -> Field:
    """A study's variable held as text becomes labelled numbers, which both programs' survey commands need."""
    if not (field.is_text and field.levels) or field.value_labels:
        return field
    return numbered(
        field.name, field.label, relabelled(field.values, field.levels).codes, list(field.levels.values())
    )


def _described(field: Field, code: str) -> str:
    """A missing code's label keeps the code, which Stata cannot."""
    label = field.value_labels.get(code, "")
    return (
        f"{code} {label}".strip()
        if field.missing.holds(code) and not label.startswith(code)
        else label or code
    )


def write_spss(path: Path, fields: Sequence[Field]) -> None:
    def typed(field: Field, code: str) -> Any:
        return code if field.is_text else float(code)

    pyreadstat.write_sav(
        pd.DataFrame({field.name: _cells(field) for field in fields}, copy=False),
        path,
        column_labels={field.name: field.label for field in fields if field.label},
        variable_value_labels={
            field.name: {typed(field, code): text for code, text in field.value_labels.items()}
            for field in fields
            if field.value_labels
        },
        missing_ranges={
            field.name: [
                *(typed(field, code) for code in field.missing.codes),
                *(MissingRange(lo=low, hi=high) for low, high in field.missing.ranges),
            ]
            for field in fields
            if field.missing
        },
        variable_measure={
            field.name: "nominal" if field.is_text or field.levels or field.is_coded else "scale"
            for field in fields
        },
        variable_format={field.name: "F10.0" for field in fields if _has_whole_codes(field)},
    )


def write_stata(path: Path, fields: Sequence[Field]) -> None:
    def typed(field: Field, code: str) -> Any:
        return field.letters.get(code) or int(code)

    columns = {field.name: _lettered(field) if field.letters else _cells(field) for field in fields}
    pyreadstat.write_dta(
        pd.DataFrame(columns, copy=False),
        path,
        version=14,  # Format 118. The default, 119, opens only in Stata/MP.
        column_labels={field.name: field.label for field in fields if field.label},
        variable_value_labels={
            field.name: {typed(field, code): text for code, text in field.value_labels.items()}
            for field in fields
            if field.value_labels
        },
        missing_user_values={field.name: list(field.letters.values()) for field in fields if field.letters},
    )


def _has_whole_codes(field: Field) -> bool:
    return field.is_coded and not field.is_text and all(map(is_stata_code, field.value_labels))


def _cells(field: Field) -> np.ndarray:
    if not field.is_text:
        return field.values
    return np.array([*field.values.categories.tolist(), ""], object)[field.values.codes]


def _lettered(field: Field) -> pd.Categorical:
    """Numbers and letters. As plain objects, pyreadstat would take them for text if the first rows hold letters."""
    places, numbers = pd.factorize(field.values)
    letters = {float(code): letter for code, letter in field.letters.items()}
    values = pd.Index([letters.get(number, number) for number in numbers.tolist()], dtype=object)
    return pd.Categorical.from_codes(places, values)
