"""Where the table lies in a sheet or a text file that has a title or extra header rows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from svyblend.errors import InputError, Problem
from svyblend.readers.cells import cell_text, name_key
from svyblend.readers.codebook import Codebook
from svyblend.readers.header_rows import Rows, count_header_rows, wordings

TOP_ROWS = 60
EMPTY = Problem("file-empty", "It is empty.", "Check that this is the right file or sheet.")


@dataclass(frozen=True)
class Layout:
    header: int
    first_row: int
    names: list[str]
    labels: dict[str, str]

    def codebook(self) -> Codebook:
        return Codebook(self.labels, header_rows=self.first_row - self.header - 1)


def find_layout(top: Rows, expected: Collection[str]) -> Layout:
    header = _header(top, expected)
    row, below = top[header], top[header + 1 :]
    extra = count_header_rows(row, below)
    names = _distinct_names(_with_options(row, below[0]) if extra else row)
    return Layout(header, header + 1 + extra, names, wordings(names, below[:extra]))


def without_header_rows(frame: pd.DataFrame, book: Codebook) -> tuple[pd.DataFrame, Codebook]:
    """For a table that another program made from a platform's export, extra header rows and all."""
    numeric = (place for place, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf")
    if not len(frame) or any(pd.notna(frame.iat[0, place]) for place in numeric):
        return frame, book
    names = [str(name) for name in frame.columns]
    top = frame.iloc[:TOP_ROWS].astype(object)
    below = [list(map(cell_text, row)) for row in top.where(top.notna(), "").to_numpy()]
    if not (extra := count_header_rows(names, below)):
        return frame, book
    labels = wordings(names, below[:extra]) | book.variable_labels
    body = frame.iloc[extra:].reset_index(drop=frame.index.name in (None, *frame.columns))
    return body, replace(book, variable_labels=labels, header_rows=extra)


def names_found(row: Sequence[str], expected: Collection[str]) -> int:
    return len({name_key(name) for name in expected} & {name_key(cell) for cell in row})


def unnamed(place: int) -> str:
    return f"unnamed_{place + 1}"


def _header(top: Rows, expected: Collection[str]) -> int:
    """The first of the top rows to name most of the expected columns, or else to be full."""
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in top]
    if not any(filled):
        raise InputError(EMPTY)
    named = [names_found(row, expected) for row in top]
    if max(named) > 1:
        return named.index(max(named))
    full = 0.6 * max(map(len, filled))
    first = next(index for index, own in enumerate(filled) if len(own) > full)
    # SurveyMonkey names a question once, above the first of its options. So neither of its two rows need be
    # full, but unlike a title the first has names where the second has gaps.
    for index in range(max(first - 2, 0), first):
        own, under = filled[index], filled[index + 1]
        interlock = len(own) > 2 and own - under and own & under and len(own | under) > full
        if interlock and count_header_rows(top[index], top[index + 1 :]):
            return index
    return first


def _with_options(row: Sequence[str], under: Sequence[str]) -> list[str]:
    """A blank name continues the question to its left: `Which do you own? - Bicycle`."""
    names, question = [], ""
    for place in range(max(len(row), len(under))):
        name, option = (cells[place].strip() if place < len(cells) else "" for cells in (row, under))
        question = name or question
        names.append(name or (f"{question} - {option}" if question and option else option))
    return names


def _distinct_names(header: Sequence[str]) -> list[str]:
    """Columns that share a name are all numbered, so that no study picks one of them unawares."""
    names = [cell.strip() or unnamed(place) for place, cell in enumerate(header)]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} [{place}]" for place, name in enumerate(names, 1)]
