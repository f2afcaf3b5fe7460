"""What a file says about its columns, and the `raw_` tables that carry it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from svyblend.core.tables.frames import measures
from svyblend.readers.cells import match_key, number_in
from svyblend.readers.numbers import Notation


@dataclass
class MissingCodes:
    codes: list[str] = field(default_factory=list)
    ranges: list[tuple[float, float]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.codes or self.ranges)

    def __or__(self, other: "MissingCodes") -> "MissingCodes":
        return MissingCodes(self.codes + other.codes, self.ranges + other.ranges)

    def holds(self, text: str) -> bool:
        if match_key(text) in map(match_key, self.codes):
            return True
        number = number_in(text) if self.ranges else None
        return number is not None and any(low <= number <= high for low, high in self.ranges)

    def among(self, values: np.ndarray) -> np.ndarray:
        """Which of these numbers are missing."""
        hit = np.isin(values, [number for number in map(number_in, self.codes) if number is not None])
        for low, high in self.ranges:
            hit |= (values >= low) & (values <= high)
        return hit


@dataclass
class Codebook:
    """Each dict is keyed by column. Codes are text, as `cell_text` spells them."""

    variable_labels: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    missing: dict[str, MissingCodes] = field(default_factory=dict)
    notation: Notation = field(default_factory=Notation)
    header_rows: int = 0
    """The rows below the names that were more header, and so were left out."""


_COLUMNS = {
    "raw_variable_labels": ["file", "column", "label"],
    "raw_value_labels": ["file", "column", "code", "label"],
    "raw_missing_codes": ["file", "column", "code"],
    "raw_missing_ranges": ["file", "column", "low", "high"],
    "raw_notation": ["file", "decimal", "separator"],
    "raw_header_rows": ["file", "rows"],
}


def codebook_tables(codebooks: Mapping[str, Codebook]) -> dict[str, pd.DataFrame]:
    """Only the tables that have rows, and a summary that counts them."""
    rows: dict[str, list[tuple]] = {name: [] for name in _COLUMNS}
    for file, book in codebooks.items():
        rows["raw_variable_labels"] += [(file, *pair) for pair in book.variable_labels.items()]
        for column, labels in book.value_labels.items():
            rows["raw_value_labels"] += [(file, column, *pair) for pair in labels.items()]
        for column, missing in book.missing.items():
            rows["raw_missing_codes"] += [(file, column, code) for code in missing.codes]
            rows["raw_missing_ranges"] += [(file, column, *ends) for ends in missing.ranges]
        if book.notation.separator:
            rows["raw_notation"].append((file, book.notation.decimal, book.notation.separator))
        if book.header_rows:
            rows["raw_header_rows"].append((file, book.header_rows))
    rows = {name: found for name, found in rows.items() if found}
    tables = {name: pd.DataFrame(found, columns=_COLUMNS[name]) for name, found in rows.items()}
    summary = measures(**{name: len(found) for name, found in rows.items()})
    return tables | {"raw_codebook_summary": summary} if rows else {}


def stored_codebook(tables: Mapping[str, pd.DataFrame], file: str, decimal: str | None = None) -> Codebook:
    """`decimal` is the study's word on the decimal mark, which beats the file's."""

    def rows(name: str) -> list[list]:
        if name not in tables:
            return []
        table = tables[name]
        columns = (table[column].tolist() for column in _COLUMNS[name])
        return [rest for owner, *rest in zip(*columns, strict=True) if owner == file]

    book = Codebook(dict(rows("raw_variable_labels")))
    book.header_rows = sum(count for (count,) in rows("raw_header_rows"))
    for column, code, label in rows("raw_value_labels"):
        book.value_labels.setdefault(column, {})[code] = label
    for column, code in rows("raw_missing_codes"):
        book.missing.setdefault(column, MissingCodes()).codes.append(code)
    for column, low, high in rows("raw_missing_ranges"):
        book.missing.setdefault(column, MissingCodes()).ranges.append((low, high))
    for found, separator in rows("raw_notation"):
        book.notation = Notation(found, separator)
    if decimal:
        book.notation = Notation(decimal, declared=True)
    return book
