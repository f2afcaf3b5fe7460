"""Reading SPSS, Stata and SAS files: codes stay in the data, and their meaning goes in the codebook."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat
from pyreadstat._readstat_parser import parser_entry_point

from svyblend.errors import InputError, Problem
from svyblend.readers.cells import cell_text
from svyblend.readers.codebook import Codebook, MissingCodes
from svyblend.readers.dates import date_speller
from svyblend.readers.limits import refuse_size

_READERS: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    # `read_xport` is this call, but does not pass on `user_missing`.
    ".xpt": partial(parser_entry_point, parser_format="xport"),
}


def read_labelled(path: Path, program: str, encoding: str | None) -> tuple[pd.DataFrame, Codebook]:
    frame, about = _read(path, encoding)
    book = Codebook({name: label for name, label in about.column_names_to_labels.items() if label})
    for name, kind in about.readstat_variable_types.items():
        date = None if kind == "string" else date_speller(program, about.original_variable_types.get(name))
        spell = cell_text if kind == "string" else partial(_number_text, spell=date or cell_text)
        if labels := about.variable_value_labels.get(name):
            book.value_labels[name] = {spell(code): label for code, label in labels.items()}
        letters = about.missing_user_values.get(name, [])
        ends = [(each["lo"], each["hi"]) for each in about.missing_ranges.get(name, [])]
        codes = [*letters, *(low for low, high in ends if low == high)]
        ranges = [(low, high) for low, high in ends if low != high]
        if date or letters:
            places, values = pd.factorize(frame[name])
            frame[name] = pd.array(list(map(spell, values.tolist())), dtype="str").take(
                places, allow_fill=True
            )
        if date and ranges:
            # As text, dates lie in no range.
            codes += values[MissingCodes([], ranges).among(values.to_numpy())].tolist()
            ranges = []
        if codes or ranges:
            book.missing[name] = MissingCodes(list(map(spell, codes)), ranges)
    return frame, book


def _read(path: Path, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    read = partial(_READERS[path.suffix.lower()], path, encoding=encoding, disable_datetime_conversion=True)
    try:
        _, about = read(metadataonly=True)
        refuse_size(about.number_rows or 0, about.number_columns)
        return read(user_missing=True)
    except (UnicodeDecodeError, pyreadstat.ReadstatError) as error:
        if isinstance(error, pyreadstat.ReadstatError) and not re.search(
            "encoding|character set", str(error)
        ):
            raise
        message = f"Some of its text is not valid in {encoding or 'the encoding that the file declares'}."
        hint = 'Set the key encoding; "latin1" takes any byte. Or correct that text and save the file again.'
        raise InputError(Problem("file-encoding", message, hint)) from None


def _number_text(value: Any, spell: Callable[[float], str]) -> str:
    """Stata's and SAS's lettered missing values are spelt as in those programs: `.a`."""
    return f".{value}" if isinstance(value, str) else spell(value)
