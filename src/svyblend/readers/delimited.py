"""CSV and its kin, with every cell kept as text."""

import csv
import io
from collections import Counter
from collections.abc import Collection
from functools import reduce
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from svyblend.errors import InputError, Problem
from svyblend.readers.codebook import Codebook
from svyblend.readers.layout import TOP_ROWS, find_layout, names_found, unnamed
from svyblend.readers.limits import refuse_size
from svyblend.readers.numbers import Notation, decimal_mark

_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_TOP_CHARACTERS = 1 << 21


def read_delimited(
    path: Path, expected: Collection[str], encoding: str | None
) -> tuple[pd.DataFrame, Codebook]:
    text = _decoded(path, encoding)
    head = text[:_TOP_CHARACTERS]
    tops = {separator: _top_rows(head, separator) for separator in _SEPARATORS}
    separator = max(tops, key=lambda mark: _fit(tops[mark][0], expected))
    top, ends = tops[separator]
    layout = find_layout(top, expected)
    refuse_size(columns=len(layout.names))
    refuse_size(rows=text.count("\n") - 1, columns=len(layout.names))
    start = ends[layout.first_row - 1]
    body, first_line = text[start:].encode(), head.count("\n", 0, start) + 1
    del text
    table = _without_empty_rows(_cells(body, separator, layout.names, first_line), layout.names)
    spare = [name for place, name in enumerate(layout.names) if name == unnamed(place)]
    table = table.drop_columns([name for name in spare if table[name].null_count == len(table)])
    some = pa.chunked_array(
        [chunk for column in table[:200].columns for chunk in column.chunks], pa.large_string()
    )
    notation = Notation(decimal_mark(some.unique()), separator)
    return table.to_pandas(), Codebook(layout.labels, notation=notation)


def _decoded(path: Path, encoding: str | None) -> str:
    candidates = [encoding] if encoding else _ENCODINGS
    readings = charset_normalizer.from_path(
        path, cp_isolation=candidates, threshold=100, preemptive_behaviour=False
    )
    # Survey cells are too unlike prose to judge by looks, so any valid Unicode beats Windows-1252.
    text = str(min(readings, key=lambda reading: reading.encoding == "cp1252", default="\0"))
    if text.count("\0", 0, 1000) * 4 > len(text[:1000]):
        message = f"It is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}."
        raise InputError(Problem("file-encoding", message, "Save it as UTF-8, or set the key encoding."))
    return text


def _top_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the offset at which each ends."""
    stream = io.StringIO(head, newline="")
    rows, ends = [], []
    try:
        for row in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), TOP_ROWS):
            rows.append(row)
            ends.append(stream.tell())
    except csv.Error:
        pass  # A cell too long for a header; the full read judges it.
    return rows, ends


def _fit(rows: list[list[str]], expected: Collection[str]) -> tuple[int, int, int]:
    """A separator fits when it reveals the expected names and gives rows of one width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    named = max((names_found(row, expected) for row in rows), default=0)
    return named if named > 1 else 0, count, width


def _cells(body: bytes, separator: str, names: list[str], first_line: int) -> pa.Table:
    schema = pa.schema(dict.fromkeys(names, pa.large_string()))

    def skip_blank(row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(f" \t\x1a{separator}") else "skip"

    # Arrow is fast but strict: it takes no ragged rows, no space before a quote and no open quote.
    quotes = body.count(b'"')
    if not quotes or (quotes % 2 == 0 and f'{separator} "'.encode() not in body):
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(body),
                arrow_csv.ReadOptions(column_names=names, block_size=1 << 24),
                arrow_csv.ParseOptions(
                    delimiter=separator, newlines_in_values=quotes > 0, invalid_row_handler=skip_blank
                ),
                arrow_csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
            )
        except pa.ArrowInvalid:
            pass
    rows = _untidy_rows(body.decode(), separator, len(names), first_line)
    columns = [[row[place] or None for row in rows] for place in range(len(names))]
    return pa.table(columns, schema=schema)


def _untidy_rows(body: str, separator: str, width: int, first_line: int) -> list[list[str]]:
    """Blank rows and empty cells past the last column are harmless. Any other ragged row is refused."""
    stream = io.StringIO(body.rstrip("\x1a"), newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    ragged: list[tuple[int, int]] = []
    rows, line = [], first_line
    try:
        for row in reader:
            if "".join(row).strip():
                if len(row) < width or "".join(row[width:]).strip():
                    ragged.append((line, len(row)))
                elif not ragged:
                    rows.append(row)
            line = first_line + reader.line_num
    except csv.Error:
        message = (
            f"A quotation mark in the row that starts on line {line:,} is not closed where it should be."
        )
        raise InputError(
            Problem("file-quotes", message, 'Close it, or double it ("") within a cell.')
        ) from None
    if ragged:
        message = f"Line {ragged[0][0]:,} has {ragged[0][1]} cells, but the header has {width}."
        hint = (
            f"Put quotation marks around cells that hold {separator!r}, remove notes below the table, "
            "and check that the file is complete."
        )
        raise InputError(Problem("file-ragged", message, hint, count=len(ragged)))
    return rows


def _without_empty_rows(table: pa.Table, names: list[str]) -> pa.Table:
    """Also without the header's copies, which come from joining files end to end."""
    first = pc.utf8_trim(table.column(0).fill_null(""), " \t\xa0\ufeff")
    if not pc.any(pc.is_in(first, pa.array(["", names[0]]))).as_py():
        return table
    trimmed = [first, *(pc.utf8_trim_whitespace(column.fill_null("")) for column in table.columns[1:])]
    empty = reduce(pc.and_, (pc.equal(column, "") for column in trimmed))
    header = reduce(pc.and_, (pc.equal(column, name) for column, name in zip(trimmed, names, strict=True)))
    return table.filter(pc.invert(pc.or_(empty, header)))
