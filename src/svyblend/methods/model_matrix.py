"""Sparse design matrices, and the three products that Newton's method needs from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from svyblend.methods.arrays import Floats, Ints, Kind, compiled
from svyblend.methods.newton import NewtonSystem

_DENSE_ROWS = 1024


@dataclass(frozen=True)
class Block:
    """Columns of which each row fills at most one: `codes` says which (-1 for none), `values` with what."""

    codes: Ints
    width: int
    values: Floats | None = None

    @classmethod
    def of_numbers(cls, values: Floats) -> "Block":
        return cls(np.where(values == 0, -1, 0).astype(np.int8), 1, values)

    def totals(self, weights: Floats) -> Floats:
        return _block_totals(self.codes, self.values, weights, self.width)

    def crossed(self, other: "Block") -> "Block":
        """The products of these columns with those of `other`."""
        cells = self.codes.astype(np.int32) * other.width + other.codes
        codes, width = np.where((self.codes >= 0) & (other.codes >= 0), cells, -1), self.width * other.width
        if self.values is None or other.values is None:
            return Block(codes, width, other.values if self.values is None else self.values)
        return Block(codes, width, self.values * other.values)


@dataclass(frozen=True)
class ModelMatrix:
    """A matrix in compressed rows. The sums run in a fixed order, so threads change no result."""

    starts: Ints
    columns: Ints
    values: Floats
    width: int
    widest: range
    """The widest block's columns. No row has two of them, so their part of a Hessian is diagonal."""

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> "ModelMatrix":
        rows = len(blocks[0].codes)
        counts = np.zeros(rows + 1, np.int64)
        for block in blocks:
            counts[1:] += block.codes >= 0
        starts = np.cumsum(counts)
        columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
        cursor, width, widest = starts[:-1].copy(), 0, range(0)
        for block in blocks:
            filling = np.ones(rows) if block.values is None else np.array(block.values, np.float64)
            _fill(block.codes.astype(np.int32), filling, width, cursor, columns, values)
            widest = max(widest, range(width, width + block.width), key=len)
            width += block.width
        return cls(starts, columns, values, width, widest)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def slice(self, start: int, stop: int) -> "ModelMatrix":
        """These rows, without a copy."""
        return replace(self, starts=self.starts[start : stop + 1])

    def dot(self, coefficients: Floats) -> Floats:
        return _dot(self.starts, self.columns, self.values, coefficients)

    def totals(self, weights: Floats) -> Floats:
        return _totals(self.starts, self.columns, self.values, weights, self.width)

    def gram(self, weights: Floats) -> Floats:
        upper = self._upper_gram(weights)
        return upper + np.triu(upper, 1).T

    def newton_system(self, weights: Floats, ridge: Floats) -> NewtonSystem:
        """The Gram matrix with the ridge on its diagonal, ready to solve."""
        return NewtonSystem(self._upper_gram(weights), ridge, self.widest)

    def _upper_gram(self, weights: Floats) -> Floats:
        gram = np.zeros((self.width, self.width))
        # BLAS does ten times the products in the same time, so it wins once a third of the entries are filled.
        if self.width < 32 or 3 * (self.starts[-1] - self.starts[0]) < len(self) * self.width:
            _add_gram(self.starts, self.columns, self.values, weights, gram)
            return gram
        for start in range(0, len(self), _DENSE_ROWS):
            rows = self.slice(start, start + _DENSE_ROWS).to_sparse().toarray()
            gram += (rows.T * weights[start : start + _DENSE_ROWS]) @ rows
        return np.triu(gram)

    def grouped_totals(self, groups: Ints, count: int, weights: Floats) -> Floats:
        """Totals by group, column and column of `weights`. Rows of group -1 are left out."""
        weights = np.require(weights, np.float64, ["C", "W"])
        return _grouped_totals(
            self.starts, self.columns, self.values, groups.astype(np.int32), count, weights, self.width
        )

    def to_sparse(self) -> sparse.csr_array:
        used = slice(self.starts[0], self.starts[-1])
        parts = (self.values[used], self.columns[used].astype(np.int32), self.starts - self.starts[0])
        return sparse.csr_array(parts, shape=(len(self), self.width))


def intercept(rows: int) -> Block:
    return Block(np.zeros(rows, np.int8), 1)


@dataclass(frozen=True)
class Encoder:
    """Turns covariates into blocks: dummies against level 0, standardised numbers, a dummy for gaps.

    A covariate matrix holds numbers as they are, levels as codes from 0, and NaN where a value is missing.
    """

    kinds: tuple[Kind, ...]
    levels: tuple[int, ...]
    gaps: tuple[bool, ...]
    centres: tuple[float, ...]
    scales: tuple[float, ...]

    @classmethod
    def fit(cls, covariates: Floats, kinds: Sequence[Kind], most_levels: int | None = None) -> "Encoder":
        """Codes from `most_levels` up share one dummy."""
        levels, gaps, centres, scales = [], [], [], []
        for column, kind in zip(covariates.T, kinds, strict=True):
            seen = column[~np.isnan(column)]
            gaps.append(len(seen) < len(column))
            count = int(seen.max(initial=0)) + 1 if kind != "numeric" else 0
            levels.append(min(count, most_levels or count))
            varies = kind == "numeric" and len(seen) > 0 and np.ptp(seen) > 0
            centres.append(float(seen.mean()) if varies else float(seen[0]) if len(seen) else 0.0)
            scales.append(float(seen.std()) if varies else 1.0)
        return cls(tuple(kinds), tuple(levels), tuple(gaps), tuple(centres), tuple(scales))

    def blocks(self, covariates: Floats) -> list[Block]:
        """One block a covariate."""
        return [self._block(column, index) for index, column in enumerate(covariates.T)]

    def _block(self, column: Floats, index: int) -> Block:
        missing, gaps = np.isnan(column), self.gaps[index]
        if self.kinds[index] == "numeric":
            standard = (column - self.centres[index]) / self.scales[index]
            codes = np.where(missing, 1 if gaps else -1, 0).astype(np.int8)
            return Block(codes, 1 + gaps, np.where(missing, 1.0, standard))
        last = self.levels[index] - 1
        dummies = np.where(missing, last if gaps else -1, np.minimum(column, last) - 1)
        return Block(dummies.astype(np.int32), last + gaps)


@compiled
def _block_totals(codes: Ints, values: Floats | None, weights: Floats, width: int) -> Floats:
    # Code -1 has a slot too, which spares a branch. Four sums a slot spare waiting for the row before.
    sums = np.zeros((width + 1, 4))
    for row in range(len(codes)):
        sums[np.uint64(codes[row] + 1), row & 3] += (
            weights[row] if values is None else weights[row] * values[row]
        )
    return sums[1:, 0] + sums[1:, 1] + sums[1:, 2] + sums[1:, 3]


@compiled
def _fill(codes: Ints, filling: Floats, offset: int, cursor: Ints, columns: Ints, values: Floats) -> None:
    for row in range(len(codes)):
        if codes[row] >= 0:
            columns[cursor[row]] = offset + codes[row]
            values[cursor[row]] = filling[row]
            cursor[row] += 1


# The loops below count in unsigned integers, which spares Numba its test for negative indexes.
@compiled
def _dot(starts: Ints, columns: Ints, values: Floats, coefficients: Floats) -> Floats:
    products = np.empty(len(starts) - 1)
    for row in range(len(products)):
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[entry] * coefficients[columns[entry]]
        products[row] = total
    return products


@compiled
def _totals(starts: Ints, columns: Ints, values: Floats, weights: Floats, width: int) -> Floats:
    totals = np.zeros(width)
    for row in range(len(starts) - 1):
        weight = weights[row]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            totals[columns[entry]] += values[entry] * weight
    return totals


@compiled
def _add_gram(starts: Ints, columns: Ints, values: Floats, weights: Floats, gram: Floats) -> None:
    for row in range(len(starts) - 1):
        if weights[row] == 0:
            continue
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for entry in range(first, last):
            weighted, line = values[entry] * weights[row], gram[columns[entry]]
            for other in range(entry, last):
                line[columns[other]] += weighted * values[other]


@compiled
def _grouped_totals(
    starts: Ints, columns: Ints, values: Floats, groups: Ints, count: int, weights: Floats, width: int
) -> Floats:
    totals = np.zeros((count, width, weights.shape[1]))
    for row in range(len(starts) - 1):
        if groups[row] < 0:
            continue
        group, line = totals[groups[row]], weights[row]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            value, sums = values[entry], group[columns[entry]]
            for index in range(len(line)):
                sums[index] += value * line[index]
    return totals
