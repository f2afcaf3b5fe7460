"""The sizes past which input is refused."""

from svyblend.errors import InputError, Problem

MOST_ROWS = 10_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 500_000_000
MOST_BYTES = 4 * 2**30
MOST_LEVELS = 10_000
MOST_NUMERIC_GROUPS = 200


def refuse_size(rows: int = 0, columns: int = 0, size: int = 0, file: str | None = None) -> None:
    for found, most, unit in (
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (rows * columns, MOST_CELLS, "cells"),
        (size, MOST_BYTES, "bytes"),
    ):
        if found > most:
            message = f"It has {found:,} {unit}; the limit is {most:,}."
            hint = "Save a copy with only the rows and columns that the study uses."
            raise InputError(Problem("too-large", message, hint, file=file))
