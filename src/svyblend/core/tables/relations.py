"""Promises that tie columns or tables together, and the common kinds of them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from svyblend.core.tables.cells import Cells

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Relation:
    """It reads as "`subject` must `promise`", and neither may quote a respondent's value."""

    check: str
    subject: str
    promise: str
    holds: Callable[[Cells], Any]
    """True or false for each row, or once for the table. If it raises, the promise is broken."""
    needs: tuple[str, ...] = ()
    """Other tables. The promise is made only in runs that have them all."""


def close(found: Any, expected: Any, scale: Any = 0.0) -> Any:
    """Equal up to rounding, or both null. `scale` is the size of the terms, where they may cancel."""
    near = np.abs(found - expected) <= TOLERANCE * (np.minimum(np.abs(found), np.abs(expected)) + scale)
    return near | (found == expected) | (np.isnan(found) & np.isnan(expected))


def ordered(*columns: str) -> Relation:
    """Each column is at most the next, where both are there."""

    def holds(cells: Cells) -> Any:
        pairs = pairwise(cells[column] for column in columns)
        return ~np.any([low - high > TOLERANCE * np.abs(high) + 1e-12 for low, high in pairs], axis=0)

    return Relation("order", ", ".join(columns), "be in this order", holds)


def equals(column: str, what: str, expected: Callable[[Cells], Any], needs: tuple[str, ...] = ()) -> Relation:
    """The column's numbers are those that `expected` works out."""
    return Relation(
        "formula", column, f"equal {what}", lambda cells: close(cells[column], expected(cells)), needs
    )


def sums_to(column: str, what: str, total: Callable[[Cells], float], needs: tuple[str, ...] = ()) -> Relation:
    return Relation(
        "total", column, f"sum to {what}", lambda cells: close(cells[column].sum(), total(cells)), needs
    )


def refers(columns: str, table: str, theirs: str = "", *, every: bool = False) -> Relation:
    """Each row's values in `columns` (names split by spaces) are a row of `table`, or all null.

    `theirs` names the other table's columns if they differ. With `every`, each row of `table` is here too.
    """

    def holds(cells: Cells) -> Any:
        own, known = cells.counts(*columns.split()), cells.table(table).counts(*(theirs or columns).split())
        if every and known.keys() - own.keys():
            return False
        return own.keys() - known.keys() <= {(None,) * len(columns.split())}

    promise = f"{'cover' if every else 'be among'} the rows of {table}"
    return Relation("reference", ", ".join(columns.split()), promise, holds, (table,))


def sum_to_one(column: str, *within: str) -> Relation:
    """Rows with a level hold shares, which sum to 1 over the rows that agree in `within`, or are all null."""

    def holds(cells: Cells) -> Any:
        numbers: dict[tuple, int] = {}
        groups = np.array([numbers.setdefault(row, len(numbers)) for row in cells.rows(*within)], int)
        sums = np.bincount(groups, cells[column])[groups]
        return cells.null("level") | close(sums, np.where(cells.null(column), np.nan, 1.0))

    return Relation("total", column, "sum to 1 over a question's answers", holds)


def measured(measure: str, when: Callable[[Cells], Any]) -> Relation:
    """A threshold passes a measure that is left out, so it must be there whenever it applies."""
    return Relation(
        "complete",
        "measure",
        f"include {measure}",
        lambda cells: measure in cells.distinct("measure") or not when(cells),
    )


def counted(summary: str, measure: str, *, columns: bool = False) -> Relation:
    """For a list that no other table determines: the stage's summary says how many rows or further columns."""
    return Relation(
        "complete",
        "its columns" if columns else "its rows",
        f"be as many as {summary} says",
        lambda cells: len(cells.more if columns else cells) == cells.table(summary).value_of(measure),
        (summary,),
    )


def includes(column: str, *values: str) -> Relation:
    promise = f"include {', '.join(values)}"
    return Relation("complete", column, promise, lambda cells: set(values).issubset(cells[column].tolist()))
