"""The sizes past which input is refused."""

from svyblend.errors import InputError, Problem

MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_BYTES = 4 * 2**30
MAX_LINE_BYTES = 2**24
MAX_LEVELS = 10_000
MAX_NUMERIC_GROUPS = 200


def refuse_size(rows: int = 0, columns: int = 0, size: int = 0, file: str | None = None) -> None:
    for found, most, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
        (size, MAX_BYTES, "bytes"),
    ):
        if found > most:
            message = f"It has {found:,} {unit}; the limit is {most:,}."
            hint = "Save a copy with only the rows and columns that the study uses."
            raise InputError(Problem("too-large", message, hint, file=file))
