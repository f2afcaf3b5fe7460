"""Finished tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.tabulation.columns import Head

FIGURES = ("estimate", "se", "lower", "upper")


class TableTest(NamedTuple):
    """That a table's answers do not differ between the columns of one family."""

    columns: slice
    test: str
    f: float
    df: float
    denominator_df: float
    p: float


@dataclass(frozen=True, eq=False)
class Cells:
    """Arrays are rows × columns."""

    figures: Mapping[str, Floats]
    """Each of `FIGURES`; NaN where there is none or it is withheld."""
    is_share: Flags
    decimals: Ints
    letters: np.ndarray
    unreliable: Flags
    withheld: Flags

    def decimals_of(self, figure: str, row: int, column: int) -> int:
        """An error has one more than its estimate, and a share's interval at least one, so that its ends differ."""
        decimals = int(self.decimals[row, column])
        if figure in ("lower", "upper") and self.is_share[row, column]:
            return max(decimals, 1)
        return decimals + (figure == "se")


@dataclass(frozen=True, eq=False)
class BaseSizes:
    """By column; NaN where withheld."""

    counts: Floats
    effective: Floats
    small: Flags
    varies_by_row: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    name: str
    title: str
    base: str
    labels: Sequence[str]
    kinds: Sequence[str]
    heads: Sequence[Head]
    cells: Cells
    sizes: BaseSizes | None
    table_tests: Sequence[TableTest] = ()
    notes: Sequence[str] = ()
    grid: tuple[str, str, str] | None = None
    total_notes: Sequence[str] = ()
    """Those of the notes that bear on the total."""

    @property
    def estimates(self) -> pd.DataFrame:
        """The shares and means, with the answers down the side and the groups across the top."""
        return self._wide(self.cells.figures["estimate"], self.labels)

    @property
    def letters(self) -> pd.DataFrame:
        """For each cell, the letters of the columns that it is significantly above."""
        return self._wide(self.cells.letters, self.labels)

    @property
    def bases(self) -> pd.DataFrame:
        """Each column's unweighted and effective base."""
        assert self.sizes
        return self._wide(
            np.array([self.sizes.counts, self.sizes.effective]), ["Unweighted base", "Effective base"]
        )

    @property
    def tests(self) -> pd.DataFrame:
        """For each heading of the banner: Rao and Scott's F test of the answers, or Wald's of the means."""
        rows = [(self.heads[test.columns.start].title, *test[1:]) for test in self.table_tests]
        return pd.DataFrame(rows, columns=["by", *TableTest._fields[1:]])

    def to_frame(self) -> pd.DataFrame:
        """A row a cell: `outcome`, `level`, `by`, `group`, the estimate with its error and interval, and its marks.

        Example:
            >>> len(result.crosstab("smoker", "sex").to_frame())
            6
        """
        row, column = np.indices(self.cells.is_share.shape).reshape(2, -1)
        keys = {
            "outcome": self.name,
            "level": np.array(self.labels, object)[row],
            "by": [self.heads[place].title or None for place in column],
            "group": [self.heads[place].label if place else None for place in column],
            "n": self.sizes.counts[column] if self.sizes else np.nan,
        }
        marks = {"above": self.cells.letters, "unreliable": self.cells.unreliable}
        return pd.DataFrame(
            keys | {name: values.ravel() for name, values in {**self.cells.figures, **marks}.items()}
        )

    def _wide(self, values: np.ndarray, index: Sequence[str]) -> pd.DataFrame:
        heads = [(head.title, head.label, head.letter) for head in self.heads]
        return pd.DataFrame(
            values, list(index), pd.MultiIndex.from_tuples(heads, names=["by", "group", "letter"])
        )

    def __repr__(self) -> str:
        cells = self.estimates.round(3).astype(str) + " " + self.letters
        parts = [cells, *([self.bases.round().astype("Int64")] if self.sizes else [])]
        tests = [self.tests.to_string(index=False)] if self.table_tests else []
        return "\n".join(
            [self.title, f"Base: {self.base}", pd.concat(parts).to_string(), *tests, *self.notes]
        )


@dataclass(frozen=True, eq=False, repr=False)
class TableSet:
    """What a workbook or a page shows."""

    title: str
    subtitle: str
    tables: Sequence[Table]
    notes: Mapping[str, str]

    def topline(self) -> list[tuple[int, Table]]:
        """The tables of the totals, with a grid as one, each with the number of its first table in the book."""
        found = []
        for grid, numbered in groupby(
            enumerate(self.tables, 1), lambda pair: pair[1].grid and pair[1].grid[0]
        ):
            run = [(number, replace(table, notes=table.total_notes)) for number, table in numbered]
            items = [table for _, table in run if table.grid and table.grid[2]]
            found += [(run[0][0], grid_overview(items))] if grid else run
        return found


def grid_overview(items: Sequence[Table]) -> Table:
    """A grid's totals in one table: a row for each item, and a column for each answer and for the base."""
    first, sizes = items[0], [item.sizes.counts[0] for item in items if item.sizes]
    assert first.grid

    def stacked(arrays: Sequence[np.ndarray], base: object) -> np.ndarray:
        return np.column_stack(
            [np.array([each[:, 0] for each in arrays]), np.broadcast_to(np.array(base), len(items))]
        )

    cells = [item.cells for item in items]
    figures = {
        name: stacked([each.figures[name] for each in cells], sizes if name == "estimate" else np.nan)
        for name in FIGURES
    }
    turned = Cells(
        figures,
        stacked([each.is_share for each in cells], False),
        stacked([each.decimals for each in cells], 0),
        stacked([each.letters for each in cells], ""),
        stacked([each.unreliable for each in cells], False),
        stacked([each.withheld for each in cells], np.isnan(sizes)),
    )
    return replace(
        first,
        name=first.grid[0],
        title=first.grid[1],
        labels=[item.grid[2] for item in items if item.grid],
        kinds=["answer"] * len(items),
        heads=[Head(label) for label in [*first.labels, "Unweighted base"]],
        cells=turned,
        sizes=None,
        table_tests=(),
        notes=list(dict.fromkeys(note for item in items for note in item.notes)),
    )
