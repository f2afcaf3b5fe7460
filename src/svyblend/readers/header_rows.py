"""The rows of wordings, sub-headings and import ids that survey platforms put below the names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from svyblend.readers.cells import NO_NUMBER, match_key, name_key

MAX_HEADER_ROWS = 3
MIN_FOREIGN_TO_FITTING = 5
_QUALTRICS = {"startdate": "start_date", "responseid": "response_id", "recordeddate": "recorded_date"}
_NUMBER = re.compile(r"[\W\d]*\d[\W\d]*")
"""A number, a date or a time, however it is written."""

Rows = Sequence[Sequence[str]]


def count_header_rows(names: Sequence[str], below: Rows) -> int:
    """How many of the rows below the names are more header."""
    count, data_began = 0, False
    for place, row in enumerate(below[:MAX_HEADER_ROWS]):
        rest = below[MAX_HEADER_ROWS if len(below) > 3 * MAX_HEADER_ROWS else place + 1 :]
        known = _holds_import_ids(row) or _is_qualtrics_wording(row, names)
        if known or (not data_began and (_is_a_rule(row) or _is_foreign(row, rest))):
            count = place + 1
        else:
            data_began |= bool("".join(row).strip())
    return count


def wordings(names: Sequence[str], header_rows: Rows) -> dict[str, str]:
    """Each column's label. A word that stands under many names, such as "Response", is none."""
    row = next(
        (row for row in header_rows if any(row) and not (_holds_import_ids(row) or _is_a_rule(row))), []
    )
    texts = [cell.strip() for cell in row]
    uses = Counter(texts)
    return {
        name: text
        for name, text in zip(names, texts, strict=False)
        if text and (uses[text] == 1 or len(text) > 25)
    }


def _holds_import_ids(row: Sequence[str]) -> bool:
    return any(cell.strip().casefold().startswith(('{"importid"', "{'importid'")) for cell in row)


def _is_qualtrics_wording(row: Sequence[str], names: Sequence[str]) -> bool:
    """This tells even in a file with too few rows to compare with."""
    return any(
        _QUALTRICS.get(name_key(name)) == name_key(cell) for name, cell in zip(names, row, strict=False)
    )


def _is_a_rule(row: Sequence[str]) -> bool:
    """Dashes or the like, and nothing else."""
    return bool(re.fullmatch(r"[\W_]+", "".join(row).strip()))


def _is_foreign(row: Sequence[str], rest: Rows) -> bool:
    """Whether the row has words where the others have numbers, ids or a few recurring answers."""
    cells = {
        place: cell.strip() for place, cell in enumerate(row) if cell.strip().casefold() not in NO_NUMBER
    }
    if 2 * sum(map(_is_number, cells.values())) >= len(cells):
        return False
    foreign, at_home = [], 0
    for place, column in enumerate(zip_longest(*rest, fillvalue="")):
        if place in cells and (fits := _fits(cells[place], column)) is not None:
            at_home += fits
            foreign += [] if fits else [cells[place]]
    # Someone who refused every question has one word throughout, but an id like the others'.
    if at_home and 2 * len(set(foreign)) <= len(foreign):
        return False
    return len(foreign) >= max(2, MIN_FOREIGN_TO_FITTING * at_home)


def _fits(cell: str, column: Sequence[str]) -> bool | None:
    """None where the column is too varied to tell, as free text is."""
    others = [text for text in map(str.strip, column) if text.casefold() not in NO_NUMBER]
    if len(others) < 3:
        return None
    keys = set(map(match_key, others))
    if match_key(cell) in keys:
        return len(keys) > 1 or None  # A tick box's sub-heading is its one answer.
    if sum(map(_is_number, others)) >= 0.8 * len(others):
        return _is_number(cell)
    if 3 * len(keys) <= len(others):
        return False
    is_id = all(" " not in text and re.search(r"\d", text) for text in others)
    return (" " not in cell and len(cell) in set(map(len, others)) and not cell.isalpha()) if is_id else None


def _is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))
