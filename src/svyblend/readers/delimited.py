"""CSV and its kin, with every cell kept as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from svyblend.errors import InputError, Problem
from svyblend.readers.codebook import Codebook
from svyblend.readers.header_rows import Rows
from svyblend.readers.layout import TOP_ROWS, find_layout, names_found, unnamed
from svyblend.readers.limits import MAX_LINE_BYTES, refuse_size
from svyblend.readers.numbers import Notation, decimal_mark
from svyblend.readers.quoting import checked_quotes, line_breaks, refuse_swallowed_rows

_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SPACE = " \t\r\n\xa0\ufeff"
_TOP_CHARACTERS = 1 << 21


def read_delimited(
    path: Path, expected: Collection[str], encoding: str | None
) -> tuple[pd.DataFrame, Codebook]:
    # Survey cells are too unlike prose to judge by their looks, so the first encoding that is valid wins.
    decoded = charset_normalizer.from_path(
        path,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if decoded is None:
        raise _not_text(encoding)
    head, text = str(decoded)[:_TOP_CHARACTERS], str(decoded).rstrip("\x1a").encode()
    del decoded
    _refuse_long_lines(text)

    tops = {separator: _top_rows(head, separator) for separator in _SEPARATORS}
    separator = max(tops, key=lambda mark: _fit(tops[mark][0], expected))
    top, starts = tops[separator]
    layout = find_layout(top, expected)
    if any("\0" in name for name in layout.names):
        raise _not_text(encoding)
    refuse_size(columns=len(layout.names))
    refuse_size(rows=line_breaks(text) - 1, columns=len(layout.names))
    title, header = (head[: starts[row]].encode() for row in (layout.header, layout.first_row))
    checked_quotes(header[len(title) :], separator, line_breaks(title) + 1)
    text = text[len(header) :]
    table = _cells(text, separator, layout.names, line_breaks(header) + 1)

    table = _without_empty_rows(table, top[layout.header : layout.first_row])
    spare = [name for place, name in enumerate(layout.names) if name == unnamed(place)]
    table = table.drop_columns([name for name in spare if table[name].null_count == len(table)])
    some = pa.chunked_array(
        [chunk for column in table[:200].columns for chunk in column.chunks], pa.large_string()
    )
    notation = Notation(decimal_mark(some.unique()), separator)
    return table.to_pandas(), replace(layout.codebook(), notation=notation)


def _not_text(encoding: str | None) -> InputError:
    message = f"It is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}."
    return InputError(Problem("file-encoding", message, "Save it as UTF-8, or set the key encoding."))


def _refuse_long_lines(text: bytes) -> None:
    start = 0
    while (end := start + MAX_LINE_BYTES) < len(text):
        if (last := max(text.rfind(b"\n", start, end), text.rfind(b"\r", start, end))) < 0:
            raise _too_long(f"Line {line_breaks(text[:start]) + 1:,}")
        start = last + 1


def _too_long(what: str) -> InputError:
    message = f"{what} is longer than the limit of {MAX_LINE_BYTES:,} bytes."
    return InputError(Problem("too-large", message, "Check that the file is a table with one row a line."))


def _top_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """A look at the first rows, to find the separator and the header; and the offset at which each starts."""
    stream = io.StringIO(head, newline="")
    rows, starts = [], [0]
    try:
        for row in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), TOP_ROWS):
            rows.append(row)
            starts.append(stream.tell())
    except csv.Error:
        # A cell too long for a header. The full read judges it.
        line = head[starts[-1] :].partition("\n")[0]
        rows.append(line.split(separator))
        starts.append(starts[-1] + len(line))
    return rows, starts


def _fit(rows: Rows, expected: Collection[str]) -> tuple[int, int, int]:
    """A separator fits when it reveals the expected names and gives rows of one width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    named = max((names_found(row, expected) for row in rows), default=0)
    return named if named > 1 else 0, count, width


def _cells(text: bytes, separator: str, names: list[str], first_line: int) -> pa.Table:
    """Blank rows and empty cells past the last column are harmless. Any other ragged row is refused."""
    if quoted := b'"' in text:
        text = checked_quotes(text, separator, first_line)
    table, uneven = _parse(text, separator, names, quoted)
    blank, fitted, ragged = [], {}, []
    for row in uneven:
        extra = row.actual_columns - len(names)
        if not row.text.strip(f" \t{separator}"):
            blank.append(row.number - 1)
        elif extra > 0 and (empty := re.search(rf'(?:[{separator}](?:""| *)){{{extra}}}\Z', row.text)):
            fitted[row.number - 1] = row.text[: empty.start()]
        else:
            ragged.append(row)
    if ragged:
        raise _ragged(ragged, text, separator, first_line)
    if fitted:
        places = np.delete(np.arange(len(table) + len(uneven)), [*blank, *fitted])
        more, _ = _parse("\n".join(fitted.values()).encode(), separator, names, quoted)
        table = pa.concat_tables([table, more]).take(np.argsort(np.r_[places, list(fitted)]))
    if quoted:
        refuse_swallowed_rows(table, text, separator, first_line)
    return table


def _parse(
    text: bytes, separator: str, names: list[str], quoted: bool
) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
    """The rows that have a cell for each name, and apart from them the others."""
    uneven = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text or b"\n"),
            # With threads, Arrow cannot number the rows that it sets aside.
            arrow_csv.ReadOptions(column_names=names, block_size=MAX_LINE_BYTES, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, invalid_row_handler=set_aside
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        raise (_too_long("A quoted cell") if "straddl" in str(error) else error) from None
    return table, uneven


def _ragged(rows: list[arrow_csv.InvalidRow], text: bytes, separator: str, first_line: int) -> InputError:
    first = rows[0]
    lines = b"\n" + text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\n"
    start = lines.find(b"\n" + b"\n".join(first.text.encode().splitlines()) + b"\n")
    line = first_line + lines.count(b"\n", 0, start)
    message = f"Line {line:,} has {first.actual_columns} cells, but the header has {first.expected_columns}."
    hint = (
        f"Put quotation marks around cells that hold {separator!r}, look for a stray one, remove notes below "
        "the table, and check that the file is complete."
    )
    return InputError(Problem("file-ragged", message, hint, count=len(rows)))


def _without_empty_rows(table: pa.Table, headers: Rows) -> pa.Table:
    """Also without the header's copies, which come from joining files end to end."""
    unwanted = [[], *headers]
    first = pc.utf8_trim(table.column(0).fill_null(""), _SPACE).combine_chunks()
    suspects = pc.indices_nonzero(pc.is_in(first, pa.array([_cell(row, 0) for row in unwanted])))
    if not len(suspects):
        return table
    trimmed = [pc.utf8_trim(column.fill_null(""), _SPACE) for column in table.take(suspects).columns]
    matches = (
        reduce(pc.and_, (pc.equal(column, _cell(row, place)) for place, column in enumerate(trimmed)))
        for row in unwanted
    )
    dropped = suspects.to_numpy()[reduce(pc.or_, matches).to_numpy()]
    return table.take(np.delete(np.arange(len(table)), dropped)) if len(dropped) else table


def _cell(row: Sequence[str], place: int) -> str:
    return row[place].strip(_SPACE) if place < len(row) else ""
