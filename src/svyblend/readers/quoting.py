"""The one rule for quotation marks in a text file.

A cell that starts with a quotation mark ends with the next one that is not doubled, and a separator or the end
of the line follows. Anywhere else the mark is an ordinary character. Spaces around a quoted cell do not count.
"""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from svyblend.errors import InputError, Problem

_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_HINT = 'Close it at the end of its cell, or remove it. Within a quoted cell it is doubled: "a 5"" screen".'


def checked_quotes(body: bytes, separator: str, first_line: int) -> bytes:
    """The text as Arrow needs it, with no spaces before a quoted cell.

    Arrow reads on after a closing mark, so that two stray marks would swallow the rows between them.
    """
    mark = re.escape(separator) if separator == "|" else separator
    plain = rf' *(?:[^" {mark}\r\n][^{mark}\r\n]*)?'
    tidy = f"(?:{_QUOTED}|{plain})"
    whole = pa.array([body], pa.large_binary())
    if pc.match_substring_regex(whole, rf"\A(?:{tidy}[{mark}\r\n])*{tidy}\z")[0].as_py():
        return body
    cell = re.compile(rf"(?: *({_QUOTED}) *|({plain}))([{mark}\r\n]|\Z)".encode())
    parts, end = [], 0
    while end < len(body):
        if not (found := cell.match(body, end)):
            raise _stray_mark(first_line + line_breaks(body[:end]))
        parts.append((found[1] or found[2]) + found[3])
        end = found.end()
    return b"".join(parts)


def refuse_swallowed_rows(table: pa.Table, body: bytes, separator: str, first_line: int) -> None:
    """A stray mark that starts a cell and one that ends a later cell obey the rule, yet quote whole rows."""
    width = table.num_columns
    for place, column in enumerate(table.columns):
        for row in _rows_with_lines(column, separator, width - 1):
            cells = [each[row].as_py() or "" for each in table.columns]
            lines = [line.split(separator) for line in cells[place].splitlines() if line]
            counts = [width - place, *[width] * (len(lines) - 2), place + 1]
            if [len(line) for line in lines] == counts and (
                len(lines) > 2 or _alike(cells[:place] + lines[0][1:], lines[-1][:-1] + cells[place + 1 :])
            ):
                start = body.find(b'"' + cells[place].replace('"', '""').encode())
                raise _stray_mark(first_line + line_breaks(body[:start]))


def line_breaks(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def _rows_with_lines(column: pa.ChunkedArray, separator: str, separators: int) -> Iterator[int]:
    if separators and (pc.max(pc.binary_length(column)).as_py() or 0) > separators:
        broken = pc.indices_nonzero(
            pc.or_(*(pc.match_substring(column, end) for end in "\r\n")).combine_chunks()
        )
        if len(broken):
            enough = pc.greater_equal(pc.count_substring(column.take(broken), separator), separators)
            yield from broken.filter(enough.combine_chunks()).to_pylist()


def _alike(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two rows have numbers in the same columns, and no sentences' commas."""
    pairs = [(one, other) for one, other in zip(first, second, strict=True) if one and other]
    same = sum(
        one[0].isdigit() == other[0].isdigit() and (one[0] == " ") == (other[0] == " ")
        for one, other in pairs
    )
    return same >= 0.8 * len(pairs)


def _stray_mark(line: int) -> InputError:
    message = f"A quotation mark on line {line:,} opens a cell, and is not closed where that cell ends."
    return InputError(Problem("file-quotes", message, _HINT))
