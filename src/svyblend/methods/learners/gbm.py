"""Friedman's gradient tree boosting of the binomial likelihood, with trees grown by XGBoost.

XGBoost's own objective limits a leaf by its hessian and adds a ridge, so its fit moves with the class
balance and the scale of the weights. Here it only grows least-squares trees on the residuals, which makes
`min_leaf` a count of rows. Each leaf's Newton step is taken outside it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone

from svyblend.methods.arrays import Floats, Ints, Kind, compiled
from svyblend.methods.learners.base import Grid, Learner, Setting
from svyblend.methods.learners.bins import MISSING, Bins, Cells

if TYPE_CHECKING:
    import xgboost

Singles = NDArray[np.float32]
MAX_BINS = 255
# When one class is very rare, a Newton step can overshoot by hundreds of logits.
LONGEST_STEP = 1.0


class GBMLearner(Learner):
    """Each fit runs on one thread; `threads` is how many fits of a grid run at once (None: one a core)."""

    nested = "trees"

    def __init__(
        self,
        kinds: Sequence[Kind] | None = None,
        splits: int = 3,
        trees: int = 250,
        shrinkage: float = 0.05,
        min_leaf: float = 10,
        threads: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.splits = splits
        self.trees = trees
        self.shrinkage = shrinkage
        self.min_leaf = min_leaf
        self.threads = threads

    def gains(self) -> Floats:
        """Each covariate's total gain: the fall in the residuals' sum of squares over all its splits."""
        scores = self.booster_.get_score(importance_type="total_gain")
        return np.array([scores.get(f"f{index}", 0.0) for index in range(len(self.kinds_))])

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        return [(f"gain of {name}", gain) for name, gain in zip(names, self.gains().tolist(), strict=True)]

    def candidates(
        self, covariates: Floats, member: Floats, weights: Floats, grid: Grid
    ) -> Iterator[tuple[Setting, Floats]]:
        """Reads the propensities off each fit as it grows, which spares a pass through the trees."""
        if self.nested not in grid or not weights.all():
            yield from super().candidates(covariates, member, weights, grid)
            return
        stops, fits = self._stops(grid), self._separate_fits(grid)
        _, codes, cells = self._binned(covariates, member, weights)
        run = Parallel(min(self.threads or -1, len(fits)), backend="threading", batch_size=1)
        # A grid ends with its slowest fits, which should start first.
        paths = run(delayed(clone(self).set_params(**fit)._boost)(codes, cells, stops) for fit in fits[::-1])
        for fit, path in zip(fits, paths[::-1], strict=True):
            for stop, propensities in zip(stops, path, strict=True):
                yield {**fit, self.nested: stop}, propensities[cells.of_row]

    def refitter(self, covariates: Floats, member: Floats) -> Callable[[Floats], tuple[Self, Floats]]:
        """Like `candidates`, it reads the propensities off the fit unless some row was left out of it."""
        through_trees = super().refitter(covariates, member)

        def refit(weights: Floats) -> tuple[Self, Floats]:
            if not weights.all():
                return through_trees(weights)
            fitted = clone(self)
            fitted.kinds_, fitted.classes_ = self._kinds_of(covariates), np.unique(member)
            fitted.bins_, codes, cells = self._binned(covariates, member, weights)
            return fitted, fitted._boost(codes, cells, [self.trees])[0][cells.of_row]

        return refit

    def _binned(self, covariates: Floats, member: Floats, weights: Floats) -> tuple[Bins, Ints, Cells]:
        bins = Bins.fit(covariates, self._kinds_of(covariates), weights, MAX_BINS)
        codes = bins.codes(covariates).T
        cells = Cells.of(codes, member, weights)
        return bins, codes[cells.example], cells

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        self.bins_, codes, cells = self._binned(covariates, member, weights)
        self._boost(codes, cells, [self.trees])

    def _boost(self, codes: Ints, cells: Cells, stops: Sequence[int]) -> list[Floats]:
        """Grow the trees, and return the cells' propensities at each count in `stops`."""
        matrix = self._new_booster(codes)
        self.start_ = cells.log_odds
        self.leaves_: list[tuple[Floats, Floats]] = []
        odds = np.full(len(codes), np.exp(self.start_))
        sizes = (cells.members + cells.others).astype(np.float32)
        gradients, curvatures = np.empty_like(sizes), np.empty_like(odds)
        leaf, before, path = np.zeros(len(codes), np.uint32), np.zeros_like(sizes), []
        _advance(leaf, np.zeros(1), cells.members, cells.others, odds, gradients, curvatures)
        for tree in range(stops[-1]):
            self.booster_.boost(matrix, tree, grad=gradients, hess=sizes)
            # XGBoost keeps the running sum of its trees' outputs, so the change tells the leaves apart for
            # free. Only if that shows too few leaves can rounding have merged two; then ask the tree itself.
            after = self.booster_.predict(matrix, output_margin=True, validate_features=False)
            outputs = _find_leaves(*_change(before, after), self.splits + 1, leaf)
            if len(outputs) <= self.splits:
                outputs = _find_leaves(self._outputs(codes, tree), 0.0, self.splits + 1, leaf)
            steps = _newton_steps(leaf, len(outputs), gradients, curvatures, self.shrinkage)
            _advance(leaf, steps, cells.members, cells.others, odds, gradients, curvatures)
            self.leaves_.append((outputs, steps))
            before = after
            if tree + 1 in stops:
                path.append(odds / (1 + odds))
        return path

    def _new_booster(self, codes: Ints) -> "xgboost.DMatrix":
        import xgboost  # slow to load, and most methods never need it

        types = ["c" if kind == "nominal" else "q" for kind in self._kinds_of(codes)]
        matrix = xgboost.QuantileDMatrix(
            codes,
            missing=MISSING,
            feature_types=types if "c" in types else None,
            enable_categorical=True,
            nthread=1,
        )
        settings = {
            "grow_policy": "lossguide",
            "max_leaves": self.splits + 1,
            "max_depth": 0,
            "min_child_weight": self.min_leaf,
            "reg_lambda": 0,
            "base_score": 0,
            "max_cat_to_onehot": 1,
            "max_cat_threshold": 2**30,
            "nthread": 1,
        }
        self.booster_ = xgboost.Booster(settings, [matrix])
        return matrix

    def _outputs(self, codes: Ints, tree: int) -> Singles:
        return self.booster_.inplace_predict(
            codes, iteration_range=(tree, tree + 1), predict_type="margin", missing=MISSING
        )

    def _staged(self, covariates: Floats, stops: Sequence[int]) -> Iterator[Floats]:
        codes = np.ascontiguousarray(self.bins_.codes(covariates).T)
        log_odds = np.full(len(codes), self.start_)
        for tree, (outputs, steps) in enumerate(self.leaves_):
            _add_steps(self._outputs(codes, tree), outputs, steps, log_odds)
            if tree + 1 in stops:
                yield expit(log_odds)


@compiled
def _change(before: Singles, after: Singles) -> tuple[Singles, float]:
    """What a tree added, and how far rounding can have moved that."""
    largest = max(np.abs(before).max(), np.abs(after).max())
    return after - before, 4.0 * np.spacing(largest)


@compiled
def _find_leaves(by_row: Singles, rounding: float, most: int, leaf: Ints) -> Floats:
    """A tree's distinct outputs. Fills `leaf` with each row's place among them."""
    outputs, found = np.empty(most), 0
    leaf[:] = most
    for first in range(len(by_row)):
        if leaf[first] == most:
            output = outputs[found] = by_row[first]
            for row in range(len(by_row)):
                leaf[row] = found if abs(by_row[row] - output) <= rounding else leaf[row]
            found += 1
            if found == most:
                break
    return outputs[:found]


@compiled
def _newton_steps(
    leaf: Ints, leaves: int, gradients: Singles, curvatures: Floats, shrinkage: float
) -> Floats:
    # Four running sums a leaf, so that a row need not wait for the one before.
    sums, steps = np.zeros((leaves, 4, 2)), np.empty(leaves)
    for row in range(len(leaf)):
        sums[leaf[row], row & 3, 0] -= gradients[row]
        sums[leaf[row], row & 3, 1] += curvatures[row]
    for index in range(leaves):
        step = shrinkage * sums[index, :, 0].sum() / (sums[index, :, 1].sum() + 1e-300)
        steps[index] = max(-LONGEST_STEP, min(step, LONGEST_STEP))
    return steps


@compiled
def _advance(
    leaf: Ints,
    steps: Floats,
    members: Floats,
    others: Floats,
    odds: Floats,
    gradients: Singles,
    curvatures: Floats,
) -> None:
    """Take the steps, on the odds so that no row needs an exponential, and renew the derivatives."""
    factors = np.exp(steps)
    for row in range(len(leaf)):
        odds[row] *= factors[leaf[row]]
    for row in range(len(leaf)):
        complement = 1 / (1 + odds[row])
        propensity = odds[row] * complement
        gradients[row] = others[row] * propensity - members[row] * complement
        curvatures[row] = (members[row] + others[row]) * propensity * complement


@compiled
def _add_steps(by_row: Singles, outputs: Floats, steps: Floats, log_odds: Floats) -> None:
    for row in range(len(by_row)):
        nearest, least = 0, np.inf
        for index in range(len(outputs)):
            gap = abs(outputs[index] - by_row[row])
            nearest, least = (index if gap < least else nearest), min(gap, least)
        log_odds[row] += steps[nearest]
