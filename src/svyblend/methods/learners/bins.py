"""Covariates as small whole numbers, and rows that agree on them merged into cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.methods.arrays import Floats, Ints, Kind

MISSING = -1


@dataclass(frozen=True)
class Bins:
    """Each covariate's bins, named by their largest values. A level is always a bin of its own."""

    kinds: tuple[Kind, ...]
    tops: tuple[Floats, ...]

    @classmethod
    def fit(cls, covariates: Floats, kinds: Sequence[Kind], weights: Floats, most: int) -> "Bins":
        """An ordered covariate with more than `most` values gets bins of about equal weight."""
        tops = []
        for column, kind in zip(covariates.T, kinds, strict=True):
            seen = ~np.isnan(column)
            values, position = np.unique(column[seen], return_inverse=True)
            if kind != "nominal" and len(values) > most:
                running = np.cumsum(np.bincount(position, weights[seen]))
                # The nudge keeps rounding in the sum from moving an edge that falls exactly on a value.
                quantiles = np.arange(1, most + 1) / most * running[-1] * (1 - 1e-10)
                values = values[np.unique(np.searchsorted(running, quantiles))]
            tops.append(values)
        return cls(tuple(kinds), tuple(tops))

    def codes(self, covariates: Floats) -> Ints:
        """Bin numbers, one line a covariate. A level that the fit never saw counts as missing."""
        codes = np.full(covariates.shape[::-1], MISSING, np.int32)
        for line, column, kind, tops in zip(codes, covariates.T, self.kinds, self.tops, strict=True):
            if len(tops):
                found = np.searchsorted(tops[:-1], column)
                known = tops[found] == column if kind == "nominal" else ~np.isnan(column)
                line[known] = found[known]
        return codes


@dataclass(frozen=True)
class Cells:
    """The distinct rows of a matrix, in an order of their own, with each class's weight in them."""

    example: Ints
    of_row: Ints
    members: Floats
    others: Floats

    @classmethod
    def of(cls, matrix: np.ndarray, member: Floats, weights: Floats) -> "Cells":
        whole_rows = np.ascontiguousarray(matrix).view(f"V{matrix.itemsize * matrix.shape[1]}").ravel()
        _, example, of_row = np.unique(whole_rows, return_index=True, return_inverse=True)
        members, others = (np.bincount(of_row, weights * share) for share in (member, 1 - member))
        return cls(example, of_row, members.astype(np.float64), others.astype(np.float64))

    @property
    def log_odds(self) -> float:
        return float(np.log(self.members.sum() / self.others.sum()))
