"""The model matrix of a mixed model, and its Hessian, which is an arrow.

Effects are *common* (age, region, a slope) or *local* to an area. No row has local effects of two areas, so

    H = [[D, B'], [B, A]]    with A block diagonal, a small block for each area.

Eliminating the blocks leaves the Schur complement S = D − B'A⁻¹B, of the common effects' size. So the cost grows
only in step with the number of areas.

A symmetric matrix is *packed* with a row for each effect. Its columns are the common effects, and then the local
effects of the row's own area. Only the lower triangle is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError, lapack

from svyblend.methods.arrays import Floats, Ints, compiled
from svyblend.methods.model_matrix import Block, ModelMatrix


@dataclass(frozen=True)
class AreaMatrix:
    """Z, whose columns are the common effects, then the first area's local effects, the second's, and so on.

    The last common effects are slopes on the areas' predictors. Their columns are sums of the local ones, so they
    are not stored: Z = Z₀T, where T adds `predictors` times the slopes to the local effects.
    """

    stored: ModelMatrix
    packed_columns: Ints
    common: int
    predictors: Floats
    """Areas × local effects × slopes."""

    @classmethod
    def of(
        cls, common: Sequence[Block], local: Sequence[Block], areas: Ints, predictors: Floats
    ) -> "AreaMatrix":
        """`areas` gives each row's area. A local block's codes count within the area."""
        count, each, slopes = predictors.shape
        packed = ModelMatrix.of([*common, Block(np.full(len(areas), -1), slopes), *local])
        first = packed.width - each
        shifts = np.repeat((areas * each).astype(np.uint32), np.diff(packed.starts))
        columns = packed.columns + shifts * (packed.columns >= first)
        return cls(
            replace(packed, columns=columns, width=first + count * each), packed.columns, first, predictors
        )

    @property
    def first_slope(self) -> int:
        return self.common - self.predictors.shape[2]

    @property
    def _flat(self) -> Floats:
        return self.predictors.reshape(self.stored.width - self.common, -1)

    def spread(self, effects: Floats) -> Floats:
        """T times a vector or a matrix."""
        local = effects[self.common :] + self._flat @ effects[self.first_slope : self.common]
        return np.concatenate([effects[: self.common], local])

    def dot(self, effects: Floats) -> Floats:
        return self.stored.dot(self.spread(effects))

    def totals(self, weights: Floats) -> Floats:
        totals = self.stored.totals(weights)
        totals[self.first_slope : self.common] = totals[self.common :] @ self._flat
        return totals

    def gram(self, weights: Floats) -> Floats:
        """Z'WZ, packed."""
        stored, common, (count, each, _) = self.stored, self.common, self.predictors.shape
        gram, slopes = np.zeros((stored.width, common + each)), slice(self.first_slope, common)
        _add_gram(stored.starts, stored.columns, self.packed_columns, stored.values, weights, gram)
        blocks = gram[common:, common:].reshape(count, each, each)
        blocks = blocks + np.tril(blocks, -1).swapaxes(1, 2)
        gram[common:, slopes] = (blocks @ self.predictors).reshape(self._flat.shape)
        gram[slopes, :common] = self._flat.T @ gram[common:, :common]
        return gram

    def quadratic_forms(self, packed: Floats) -> Floats:
        """z'Mz for each row z. Both triangles of M's common part are read."""
        stored, common, predictors = self.stored, self.common, self.predictors
        spread, slopes = packed.copy(), slice(self.first_slope, common)
        spread[common:, :common] += self._flat @ packed[slopes, :common]
        before, after = (matrix[common:, slopes].reshape(predictors.shape) for matrix in (packed, spread))
        blocks = after @ predictors.swapaxes(1, 2) + predictors @ before.swapaxes(1, 2)
        spread[common:, common:] += blocks.reshape(len(self._flat), -1)
        return _quadratic_forms(stored.starts, stored.columns, self.packed_columns, stored.values, spread)


class Hessian:
    """H = Z'WZ + diag(precisions), held as the inverse R of its Cholesky factor, so that H⁻¹ = R'R."""

    def __init__(self, gram: Floats, precisions: Floats, common: int) -> None:
        self._common, local = common, gram.shape[1] - common
        self._local_roots, self._cross = _eliminate_areas(gram[common:], precisions[common:], common, local)
        schur = gram[:common, :common] - self._cross.T @ self._cross
        schur.flat[:: common + 1] += precisions[:common]
        factor, failed = lapack.dpotrf(schur, lower=True)
        if failed:
            raise LinAlgError("The Hessian is not positive definite.")
        self._root = lapack.dtrtri(factor, lower=True)[0]
        local_diagonal = np.diagonal(self._local_roots, axis1=1, axis2=2)
        self.log_determinant = -2 * (np.log(self._root.diagonal()).sum() + np.log(local_diagonal).sum())

    def solve(self, right: Floats) -> Floats:
        """H⁻¹ times a vector or a matrix."""
        local = self._by_area(self._local_roots, right[self._common :])
        common = self._root @ (right[: self._common] - self._cross.T @ local)
        return self.correlate(np.concatenate([common, local]))

    def correlate(self, noise: Floats) -> Floats:
        """R' times `noise`, which gives standard normal columns the covariance H⁻¹."""
        common = self._root.T @ noise[: self._common]
        local = self._by_area(self._local_roots.swapaxes(1, 2), noise[self._common :] - self._cross @ common)
        return np.concatenate([common, local])

    def packed_inverse(self) -> tuple[Floats, Floats]:
        """The entries of H⁻¹ that a packed matrix holds, and its diagonal."""
        roots, common = self._local_roots, self._common
        spill = self._by_area(roots.swapaxes(1, 2), self._cross) @ self._root.T
        by_area = spill.reshape(*roots.shape[:2], common)
        blocks = roots.swapaxes(1, 2) @ roots + by_area @ by_area.swapaxes(1, 2)
        inverse = np.zeros((common + len(spill), common + roots.shape[1]))
        inverse[:common, :common] = self._root.T @ self._root
        inverse[common:, :common] = -spill @ self._root
        inverse[common:, common:] = blocks.reshape(len(spill), -1)
        diagonal = [inverse.diagonal()[:common], np.diagonal(blocks, axis1=1, axis2=2).ravel()]
        return inverse, np.concatenate(diagonal)

    @staticmethod
    def _by_area(blocks: Floats, rows: Floats) -> Floats:
        return (blocks @ rows.reshape(*blocks.shape[:2], -1)).reshape(rows.shape)


@compiled
def _eliminate_areas(rows: Floats, precisions: Floats, common: int, local: int) -> tuple[Floats, Floats]:
    """For each area's block A = LL': L⁻¹, and L⁻¹B. LAPACK's overhead would exceed the work on blocks so small."""
    roots, cross = np.zeros((len(rows) // local, local, local)), np.empty((len(rows), common))
    factor = np.empty((local, local))
    for area in range(len(roots)):
        first, root = area * local, roots[area]
        for i in range(local):
            for j in range(i + 1):
                rest = rows[first + i, common + j] + (precisions[first + i] if i == j else 0.0)
                for k in range(j):
                    rest -= factor[i, k] * factor[j, k]
                factor[i, j] = np.sqrt(rest) if i == j else rest / factor[j, j]
            line, scale = cross[first + i], 1 / factor[i, i]
            root[i, i] = scale
            for column in range(common):
                line[column] = scale * rows[first + i, column]
            for j in range(i):
                multiple, earlier = scale * factor[i, j], cross[first + j]
                for k in range(j + 1):
                    root[i, k] -= multiple * root[j, k]
                for column in range(common):
                    line[column] -= multiple * earlier[column]
    return roots, cross


@compiled
def _add_gram(
    starts: Ints, columns: Ints, packed: Ints, values: Floats, weights: Floats, gram: Floats
) -> None:
    for row in range(len(starts) - 1):
        if weights[row] == 0:
            continue
        first = np.uint64(starts[row])
        for entry in range(first, np.uint64(starts[row + 1])):
            weighted, line = values[entry] * weights[row], gram[columns[entry]]
            for other in range(first, entry + np.uint64(1)):
                line[packed[other]] += weighted * values[other]


@compiled
def _quadratic_forms(starts: Ints, columns: Ints, packed: Ints, values: Floats, matrix: Floats) -> Floats:
    forms = np.zeros(len(starts) - 1)
    for row in range(len(forms)):
        first = np.uint64(starts[row])
        for entry in range(first, np.uint64(starts[row + 1])):
            line, below = matrix[columns[entry]], 0.0
            for other in range(first, entry):
                below += line[packed[other]] * values[other]
            forms[row] += values[entry] * (2 * below + values[entry] * line[packed[entry]])
    return forms
