"""Where the table lies in a sheet or a text file that has a title or extra header rows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from svyblend.errors import InputError, Problem
from svyblend.readers.cells import name_key

TOP_ROWS = 60
EMPTY = Problem("file-empty", "It is empty.", "Check that this is the right file or sheet.")
_QUALTRICS = {"startdate": "start_date", "responseid": "response_id", "recordeddate": "recorded_date"}


@dataclass(frozen=True)
class Layout:
    header: int
    first_row: int
    names: list[str]
    labels: dict[str, str]


def find_layout(top: Sequence[Sequence[str]], expected: Collection[str]) -> Layout:
    """The header is the first of the top rows to name most of the expected columns, or to be full."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    if not any(filled):
        raise InputError(EMPTY)
    named = [names_found(row, expected) for row in top]
    if max(named) > 1:
        header = named.index(max(named))
    else:
        header = next(index for index, count in enumerate(filled) if count > 0.6 * max(filled))
    names = distinct_names(top[header])
    below = top[header + 1 : header + 3]
    extra = _qualtrics_rows(names, below)
    questions = below[0] if extra and not _import_ids(below[0]) else []
    labels = {name: text.strip() for name, text in zip(names, questions, strict=False) if text.strip()}
    return Layout(header, header + 1 + extra, names, labels)


def names_found(row: Sequence[str], expected: Collection[str]) -> int:
    return len({name_key(name) for name in expected} & {name_key(cell) for cell in row})


def distinct_names(header: Sequence[str]) -> list[str]:
    """Columns that share a name are all numbered, so that no study picks one of them unawares."""
    names = [cell.strip() or unnamed(place) for place, cell in enumerate(header)]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} [{place}]" for place, name in enumerate(names, 1)]


def unnamed(place: int) -> str:
    return f"unnamed_{place + 1}"


def _import_ids(row: Sequence[str]) -> bool:
    return any(cell.strip().casefold().startswith(('{"importid"', "{'importid'")) for cell in row)


def _qualtrics_rows(names: Sequence[str], below: Sequence[Sequence[str]]) -> int:
    for count, row in enumerate(below, 1):
        if _import_ids(row):
            return count
    # Its Excel export has the questions' wording but no import ids.
    pairs = zip(names, below[0] if below else [], strict=False)
    return int(any(_QUALTRICS.get(name_key(name)) == name_key(cell) for name, cell in pairs))
