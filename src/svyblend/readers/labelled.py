"""Reading SPSS, Stata and SAS files: codes stay in the data, and their meaning goes in the codebook."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from svyblend.readers.cells import cell_text
from svyblend.readers.codebook import Codebook, MissingCodes
from svyblend.readers.limits import refuse_size

_READERS: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read_labelled(path: Path, encoding: str | None) -> tuple[pd.DataFrame, Codebook]:
    ending = path.suffix.lower()
    read = _READERS[ending]
    _, about = read(path, metadataonly=True, encoding=encoding)
    refuse_size(about.number_rows or 0, about.number_columns)
    frame, about = read(path, encoding=encoding, **({} if ending == ".xpt" else {"user_missing": True}))
    book = Codebook({name: label for name, label in about.column_names_to_labels.items() if label})
    for name, labels in about.variable_value_labels.items():
        numeric = about.readstat_variable_types[name] != "string"
        book.value_labels[name] = {_code(code, numeric): label for code, label in labels.items()}
    for name, ranges in about.missing_ranges.items():
        book.missing[name] = MissingCodes(
            [cell_text(ends["lo"]) for ends in ranges if ends["lo"] == ends["hi"]],
            [(ends["lo"], ends["hi"]) for ends in ranges if ends["lo"] != ends["hi"]],
        )
    for name, letters in about.missing_user_values.items():
        book.missing[name] = MissingCodes([_code(letter, True) for letter in letters])
        codes, values = pd.factorize(frame[name])
        frame[name] = pd.array([_code(value, True) for value in values], dtype="str").take(
            codes, allow_fill=True
        )
    return frame, book


def _code(value: Any, numeric: bool) -> str:
    """Stata's and SAS's lettered missing values are spelt as in those programs: `.a`."""
    return f".{value}" if numeric and isinstance(value, str) else cell_text(value)
