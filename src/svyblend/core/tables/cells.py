"""A table's columns as arrays, for the rules that judge it."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from svyblend.core.tables import PROBABILITY, definition

if TYPE_CHECKING:
    import pandas as pd


class Cells:
    """`cells["se"]` is an array: numbers with NaN for null, or text as objects with None for null."""

    def __init__(
        self, name: str, tables: Mapping[str, "pd.DataFrame"], opened: dict[str, "Cells"] | None = None
    ) -> None:
        self.name, self.frame, self.tables = name, tables[name], tables
        self.names: list[str] = self.frame.columns.tolist()
        self._opened = {} if opened is None else opened
        self._stored: dict[str, Any] = {}
        self._arrays: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, column: str) -> np.ndarray:
        if column not in self._arrays:
            stored = self.stored(column)
            if isinstance(stored, np.ndarray):
                self._arrays[column] = stored
            elif stored.dtype.kind in "biuf":
                self._arrays[column] = stored.to_numpy(np.float64, na_value=np.nan)
            elif hasattr(stored, "codes"):
                self._arrays[column] = np.array([*stored.categories.tolist(), None], object)[stored.codes]
            else:
                self._arrays[column] = stored.to_numpy(object, na_value=None)
        return self._arrays[column]

    def stored(self, column: str) -> Any:
        """The column as pandas holds it: a NumPy array, or an extension array such as a categorical."""
        if column not in self._stored:
            self._stored[column] = self.frame[column].values
        return self._stored[column]

    def null(self, column: str) -> np.ndarray:
        stored = self.stored(column)
        if not isinstance(stored, np.ndarray):
            return np.asarray(stored.isna())
        return (stored != stored) | (np.equal(stored, None) if stored.dtype == object else False)  # type: ignore[call-overload]

    def rows(self, *columns: str) -> list[tuple]:
        """These columns, a tuple a row, with None for null."""
        return list(zip(*(self[column].tolist() for column in columns), strict=True))

    def distinct(self, column: str) -> list:
        """The column's values in the order that they first appear."""
        return list(dict.fromkeys(self[column].tolist()))

    def table(self, name: str) -> "Cells":
        """Another table of the run."""
        if name not in self._opened:
            self._opened[name] = Cells(name, self.tables, self._opened)
        return self._opened[name]

    @cached_property
    def more(self) -> list[str]:
        """The columns that the definition does not name."""
        known = definition(self.name)
        return [name for name in self.names if not known or name not in known.columns]

    @cached_property
    def probability(self) -> np.ndarray:
        """Which rows are of the probability sample."""
        return np.asarray(self.stored("source") == PROBABILITY)
