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
    near = np.abs(found - expected) <= TOLERANCE * (np.abs(expected) + scale)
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
        own, known = cells.rows(*columns.split()), set(cells.table(table).rows(*(theirs or columns).split()))
        if every and not known.issubset(own):
            return False
        known.add((None,) * len(columns.split()))
        return known.issuperset(own) or np.array([row in known for row in own])

    promise = f"{'cover' if every else 'be among'} the rows of {table}"
    return Relation("reference", ", ".join(columns.split()), promise, holds, (table,))


def includes(column: str, *values: str) -> Relation:
    promise = f"include {', '.join(values)}"
    return Relation("complete", column, promise, lambda cells: set(values).issubset(cells[column].tolist()))
