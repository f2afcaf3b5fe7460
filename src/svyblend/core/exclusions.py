"""Putting the excluded back, at weight 0, in what the user gets.

Validation takes them out of the samples and lists them in `exclusions`, so no stage ever meets them.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from svyblend.core.adjustments import OWN_COLUMNS
from svyblend.core.dispositions import EXCLUDED
from svyblend.core.tables import NONPROBABILITY, PROBABILITY, ROW_KEY
from svyblend.methods.arrays import Ints


class Everyone:
    """The respondents and the excluded together: probability rows first, each sample in order of id."""

    def __init__(self, tables: Mapping[str, pd.DataFrame]) -> None:
        self._weights = tables["weights"]
        self.excluded = tables.get("exclusions", self._weights[:0])
        self.keys = self._weights[list(ROW_KEY)]
        self._order: Ints = np.arange(len(self.keys))
        if len(self.excluded):
            keys = pd.concat([self.keys, self.excluded[list(ROW_KEY)]], ignore_index=True)
            keys["source"] = pd.Categorical(keys["source"], [PROBABILITY, NONPROBABILITY])
            self._order = keys.sort_values(list(ROW_KEY)).index.to_numpy()
            self.keys = keys.take(self._order).reset_index(drop=True)

    @property
    def is_respondent(self) -> np.ndarray:
        return self._order < len(self._weights)

    def spread(self, values: np.ndarray, fill: object = 0.0) -> np.ndarray:
        """The respondents' values along the last axis, with `fill`, one value or one each, for the excluded."""
        if not len(self.excluded):
            return values
        filling = np.broadcast_to(np.asarray(fill, values.dtype), (*values.shape[:-1], len(self.excluded)))
        return np.concatenate([values, filling], axis=-1).take(self._order, axis=-1)

    def weights(self) -> pd.DataFrame:
        """The table `weights` as it is delivered."""
        if not len(self.excluded):
            return self._weights
        fills = {"base_weight": self.excluded["base_weight"]}
        for source, column in OWN_COLUMNS.items():
            fills[column] = np.where(self.excluded["source"] == source, 0.0, np.nan)
        columns = {
            name: self.spread(column.to_numpy(), fills.get(name, 0.0))
            for name, column in self._weights.drop(columns=list(ROW_KEY)).items()
        }
        rules = pd.Categorical(self.excluded["rule"])
        codes = self.spread(np.full(len(self._weights), -1), rules.codes)
        return self.keys.assign(**columns, **{EXCLUDED: pd.Categorical.from_codes(codes, dtype=rules.dtype)})

    def with_zeros(self, weights: pd.DataFrame) -> pd.DataFrame:
        """Columns of the respondents' weights, with the rows of the excluded."""
        if not len(self.excluded):
            return weights
        return pd.DataFrame(self.spread(weights.to_numpy().T).T, columns=weights.columns, copy=False)
