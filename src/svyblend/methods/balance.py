"""Standardised mean differences between the weighted samples, as Kern, Li and Wang define them."""

from collections.abc import Iterable, Sequence

import numpy as np

from svyblend.methods.arrays import Floats, Kind
from svyblend.methods.model_matrix import Block, ModelMatrix


class Balance:
    """One term for each number, each level, and each covariate's gaps. The probability rows come first.

    A number's mean is over the rows that have it.
    """

    def __init__(self, columns: Iterable[Floats], kinds: Sequence[Kind], probability_rows: int) -> None:
        self.terms: list[tuple[int, int | None]] = []
        """Each term's covariate, with its level's code, -1 for the gaps, or None for a number's mean."""
        blocks, gap_columns, squares, self._centres = [], [], [], []
        for index, (column, kind) in enumerate(zip(columns, kinds, strict=True)):
            missing = np.isnan(column)
            if kind == "numeric":
                levels: list[int | None] = [None]
                centre = float(column[~missing].mean()) if not missing.all() else 0.0
                blocks.append(Block(missing.astype(np.int8), 1, np.where(missing, 1, column - centre)))
                gap_columns.append(len(self.terms) + 1 if missing.any() else -1)
                self._centres.append(centre)
                squares.append(np.where(missing, 0, column - centre) ** 2)
            else:
                levels = list(range(int(np.fmax.reduce(column, initial=0)) + 1))
                blocks.append(Block(np.where(missing, len(levels), column).astype(np.int32), len(levels)))
            levels += [-1] * bool(missing.any())
            blocks[-1] = Block(blocks[-1].codes, len(levels), blocks[-1].values)
            self.terms += [(index, level) for level in levels]
        self._design, self._split = ModelMatrix.of(blocks), probability_rows
        self._numbers = np.array([level is None for _, level in self.terms])
        self._gap_columns = np.array(gap_columns, int)
        self.scales = np.sqrt(
            (
                self._variances(0, probability_rows, squares)
                + self._variances(probability_rows, len(self._design), squares)
            )
            / 2
        )

    def means(self, weights: Floats, first_row: int = 0) -> Floats:
        """Each term's weighted mean, over as many rows from `first_row` on as there are weights."""
        shares = self._design.slice(first_row, first_row + len(weights)).totals(weights / weights.sum())
        with np.errstate(invalid="ignore", divide="ignore"):
            shares[self._numbers] = shares[self._numbers] / self._answered(shares) + self._centres
        return shares

    def differences(self, means: Floats, reference: Floats) -> Floats:
        """A term that varies in neither sample has a difference of 0."""
        gaps = np.nan_to_num(means - reference)
        return np.divide(
            gaps, self.scales, out=np.zeros(len(gaps)), where=self.scales > 1e-12 * np.abs(reference)
        )

    def mean_absolute(self, raked: Floats, pseudo: Floats) -> float:
        """The tuning criterion. Each covariate counts once, however many levels it has."""
        sizes = np.abs(self.differences(self.means(pseudo, self._split), self.means(raked)))
        owners = np.array([index for index, _ in self.terms])
        return float(np.mean(np.bincount(owners, sizes) / np.bincount(owners)))

    def _answered(self, shares: Floats) -> Floats:
        return 1 - np.where(self._gap_columns < 0, 0, shares[self._gap_columns])

    def _variances(self, start: int, stop: int, squares: Sequence[Floats]) -> Floats:
        rows = stop - start
        means = self.means(np.ones(rows), start)
        variances = np.maximum(means * (1 - np.where(self._numbers, 1, means)), 0)
        counts = rows * self._answered(means)
        sums = np.array([column[start:stop].sum() for column in squares])
        centred = sums - counts * np.nan_to_num(means[self._numbers] - self._centres) ** 2
        variances[self._numbers] = np.maximum(centred, 0) / np.maximum(counts - 1, 1)
        return variances
