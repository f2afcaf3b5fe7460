"""Quantiles, with Woodruff's intervals from the replicates of the distribution function."""

from collections.abc import Sequence

import numpy as np

from svyblend.core.variables import SampleWeights, Variable
from svyblend.methods.arrays import Floats
from svyblend.methods.inference import Inference
from svyblend.methods.weighted import quantiles_of_weights
from svyblend.stages.estimate.means import Columns
from svyblend.stages.estimate.sums import BLEND, Grouping, Statistics


class Quantiles:
    """For one grouping. `statistics` are the shares of each group at or below its quantiles."""

    def __init__(
        self,
        outcomes: Sequence[Variable],
        grouping: Grouping,
        weights: SampleWeights,
        shares: Sequence[float],
    ) -> None:
        self.statistics, self._grouping, self._shares = Statistics(), grouping, np.array(shares)
        self._cells: list[tuple[str, int, int, int, Floats, Floats]] = []
        own = np.concatenate([weights.raked, weights.pseudo])
        for outcome in outcomes:
            if outcome.kind != "numeric" or not shares or (sample := grouping.sample(outcome)) is None:
                continue
            values, masses = outcome.numbers(), weights.final if sample == BLEND else own
            rows = np.flatnonzero(~np.isnan(values) & (grouping.codes >= 0))
            rows = rows[np.argsort(values[rows])]
            rows = rows[np.argsort(grouping.codes[rows], kind="stable")]
            edges = np.searchsorted(grouping.codes[rows], np.arange(len(grouping.labels) + 1))
            points = np.zeros((len(grouping.labels), len(shares)))
            for group in np.flatnonzero(np.diff(edges)):
                members = rows[edges[group] : edges[group + 1]]
                cell = values[members], masses[members]
                points[group] = quantiles_of_weights(*cell, self._shares)
                self._cells.append((outcome.name, sample, int(group), len(self.statistics), *cell))
            below = (
                np.where(np.isnan(values), np.nan, values <= point[grouping.codes]) for point in points.T
            )
            self.statistics.add_means(*below)

    def rows(self, sums: Floats, inference: Inference) -> Columns:
        numerators, denominators = self.statistics.split(sums)
        margins = inference.critical * inference.errors(numerators / denominators)
        shares, found = self._shares, []
        for _, sample, group, first, values, masses in self._cells:
            margin = margins[sample, group, first : first + len(shares)] + (0 if len(values) > 1 else np.nan)
            wanted = np.array([shares, shares - margin, shares + margin])
            found.append(np.where(np.isnan(wanted), np.nan, quantiles_of_weights(values, masses, wanted)))
        estimate, lower, upper = np.concatenate(found, axis=1)

        def each(values: list, dtype: type = object) -> np.ndarray:
            return np.repeat(np.array(values, dtype), len(shares))

        return {
            "outcome": each([cell[0] for cell in self._cells]),
            "quantile": np.tile(shares, len(self._cells)),
            "by": np.full(len(estimate), self._grouping.name, object),
            "group": each([self._grouping.labels[cell[2]] for cell in self._cells]),
            "n": each([len(cell[4]) for cell in self._cells], int),
            "estimate": estimate,
            "se": (upper - lower) / (2 * inference.critical),
            "lower": lower,
            "upper": upper,
        }
