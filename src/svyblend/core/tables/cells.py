"""A table's columns as arrays, for the rules that judge it."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from svyblend.core.tables import PROBABILITY, ROW_KEY, definition

MAX_ROWS_AS_TUPLES = 1000
MIN_COLUMNS_AS_MATRIX, MAX_CELLS_AS_MATRIX = 20, 2_000_000


class Cells:
    """`cells["se"]` is an array: numbers with NaN for null, or text as objects with None for null."""

    def __init__(self, name: str, tables: Mapping[str, pd.DataFrame], opened: dict[str, "Cells"]) -> None:
        self.name, self.frame, self.tables = name, tables[name], tables
        self.names: list[str] = self.frame.columns.tolist()
        self._opened = opened
        self._arrays: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, name: str, tables: Mapping[str, pd.DataFrame], opened: dict[str, "Cells"]) -> "Cells":
        """`opened` keeps each table's arrays for the next rule that wants them."""
        if name not in opened:
            opened[name] = cls(name, tables, opened)
        return opened[name]

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, column: str) -> np.ndarray:
        if column not in self._arrays:
            stored = self.stored(column)
            if isinstance(stored, np.ndarray):
                self._arrays[column] = _nulled(stored) if stored.dtype == object else stored
            elif stored.dtype.kind in "biuf":
                self._arrays[column] = stored.to_numpy(np.float64, na_value=np.nan)
            elif hasattr(stored, "codes"):
                self._arrays[column] = np.array([*_objects(stored.categories.values), None], object)[
                    stored.codes
                ]
            else:
                self._arrays[column] = _objects(stored)
        return self._arrays[column]

    def stored(self, column: str) -> Any:
        """The column as pandas holds it: a NumPy array, or an extension array such as a categorical."""
        return self._stored[column]

    @cached_property
    def _stored(self) -> dict[str, Any]:
        """A Series costs more than judging a short column, so a run of replicates is taken as one matrix."""
        frame, first = self.frame, len(ROW_KEY)
        wide = len(self.names) >= MIN_COLUMNS_AS_MATRIX and frame.size <= MAX_CELLS_AS_MATRIX
        if wide and all(dtype == np.float64 for dtype in frame.dtypes.tolist()[first:]):
            columns = [
                *(frame.iloc[:, place].values for place in range(first)),
                *frame.iloc[:, first:].to_numpy().T,
            ]
            return dict(zip(self.names, columns, strict=True))
        return {name: series.values for name, series in frame.items()}

    def null(self, column: str) -> np.ndarray:
        stored = self.stored(column)
        if isinstance(stored, np.ndarray):
            return pd.isna(stored) if stored.dtype == object else stored != stored
        return np.asarray(stored.isna())

    def rows(self, *columns: str) -> list[tuple]:
        """These columns, a tuple a row, with None for null."""
        arrays = (self[column] for column in columns)
        return list(zip(*((_nulled(a) if a.dtype.kind == "f" else a).tolist() for a in arrays), strict=True))

    def counts(self, *columns: str) -> Counter[tuple]:
        """How many rows have each combination of these columns. pandas is the quicker only on long tables."""
        if len(self) <= MAX_ROWS_AS_TUPLES:
            return Counter(self.rows(*columns))
        groups = self.frame.groupby(list(columns), dropna=False, sort=False, observed=True).ngroup()
        _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
        examples = Cells(self.name, {self.name: self.frame[list(columns)].iloc[firsts]}, {})
        return Counter(dict(zip(examples.rows(*columns), sizes.tolist(), strict=True)))

    def value_of(self, measure: str) -> float:
        """For a table of `measure` and `value`."""
        return dict(self.rows("measure", "value"))[measure]

    def distinct(self, column: str) -> list:
        """The column's values in the order that they first appear."""
        return list(dict.fromkeys(self[column].tolist()))

    def distinct_among(self, column: str) -> set:
        """A set that holds the column's values; of a categorical, also its unused levels."""
        stored = self.stored(column)
        return set(
            (_objects(stored.categories.values) if hasattr(stored, "codes") else self[column]).tolist()
        )

    def table(self, name: str) -> "Cells":
        """Another table of the run."""
        return Cells.of(name, self.tables, self._opened)

    @cached_property
    def more(self) -> list[str]:
        """The columns that the definition does not name."""
        known = definition(self.name)
        return [name for name in self.names if not known or name not in known.columns]

    @cached_property
    def probability(self) -> np.ndarray:
        """Which rows are of the probability sample."""
        source = self.stored("source")
        if hasattr(source, "codes"):
            places = np.flatnonzero(_objects(source.categories.values) == PROBABILITY)
            return source.codes == (int(places[0]) if len(places) else -2)
        return np.asarray(source == PROBABILITY)


def _nulled(values: np.ndarray) -> np.ndarray:
    """NaN equals nothing, so as a key it must be None."""
    objects = values.astype(object)
    objects[pd.isna(values)] = None
    return objects


def _objects(text: Any) -> np.ndarray:
    """Through Arrow, which is several times quicker than pandas on short columns."""
    return pa.array(text, from_pandas=True).to_numpy(zero_copy_only=False)
