"""Conditional inference trees (Hothorn, Hornik and Zeileis 2006) for a two-class response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints, Kind, compiled
from svyblend.methods.learners.base import Grid, Learner
from svyblend.methods.learners.bins import Bins, Cells
from svyblend.methods.learners.splits import (
    SLACK,
    Node,
    Split,
    adjusted_p_value,
    log_chi_square_tail,
    natural_orders,
    sides,
)

MAX_BINS = 2048
MIN_TO_SPLIT = 20
MIN_IN_LEAF = 7
MIN_SHARE = 0.01
VARIABLES_TRIED = 2
# Far below any tree that tests would grow, and well within Python's limit on recursion.
MAX_DEPTH = 200


@dataclass(frozen=True)
class Grower:
    """Grows trees on cells. `scores` holds the value that stands for each bin of an ordered covariate."""

    codes: Ints
    scores: Floats
    widths: Ints
    nominal: Flags
    alpha: float
    candidates: int

    def grow(self, members: Floats, sizes: Floats, seed: int) -> Node:
        return self._node(np.flatnonzero(sizes).astype(np.uint32), members, sizes, seed, 1)

    def _node(self, rows: Ints, members: Floats, sizes: Floats, seed: int, depth: int) -> Node:
        # A node draws its children's seeds, so a tree that is cut back equals one grown to stop there.
        variables, seeds = _draw(seed, len(self.widths), self.candidates)
        share, size, statistics, freedom = _associations(
            self.codes, self.scores, self.widths, self.nominal, variables, rows, members, sizes
        )
        if size < MIN_TO_SPLIT * SLACK or depth == MAX_DEPTH:
            return Node(share)
        tested = freedom > 0
        log_p = log_chi_square_tail(statistics[tested], freedom[tested])
        for best in np.argsort(log_p.round(9), kind="stable")[:VARIABLES_TRIED]:
            p_value, variable = adjusted_p_value(log_p[best], len(log_p)), int(variables[tested][best])
            if p_value >= self.alpha:
                break
            if (goes_left := self._cut(variable, rows, members, sizes, size)) is not None:
                split = Split(variable, goes_left, p_value)
                parts = zip(split.divide(self.codes, rows), seeds, strict=True)
                children = [self._node(part, members, sizes, own, depth + 1) for part, own in parts]
                return Node(share, split, tuple(children))
        return Node(share)

    def _cut(self, variable: int, rows: Ints, members: Floats, sizes: Floats, size: float) -> Flags | None:
        members, sizes = _by_bin(self.codes[variable], self.widths[variable], rows, members, sizes)
        orders = natural_orders(sizes)
        if self.nominal[variable]:
            # With two classes the best set of levels is a run of them in order of their shares.
            shares = members[orders[0]] / sizes[orders[0]]
            orders = [orders[0][np.argsort(shares.round(12), kind="stable")]]
        least = max(MIN_IN_LEAF, MIN_SHARE * size) * SLACK
        cuts = [(*_best_cut(order, members, sizes, least), order) for order in orders]
        _, count, order = max(cuts, key=lambda cut: cut[0])
        return sides(order[:count], sizes, ordered=not self.nominal[variable]) if count else None


class ConditionalTree(Learner):
    """A node splits while one less the adjusted p-value of its best covariate exceeds `mincriterion`."""

    nested = "mincriterion"

    def __init__(self, kinds: Sequence[Kind] | None = None, mincriterion: float = 0.95) -> None:
        self.kinds = kinds
        self.mincriterion = mincriterion

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        grower, cells = self._grower(covariates, member, weights, covariates.shape[1])
        self.roots_ = [grower.grow(cells.members, cells.members + cells.others, 0)]

    def _grower(
        self, covariates: Floats, member: Floats, weights: Floats, candidates: int
    ) -> tuple[Grower, Cells]:
        self.bins_ = Bins.fit(covariates, self.kinds_, weights, MAX_BINS)
        codes = self.bins_.codes(covariates)
        cells = Cells.of(codes.T, member, weights)
        widths = np.array([len(tops) + 1 for tops in self.bins_.tops])
        scores = np.zeros((len(widths), widths.max()))
        for line, column, its_codes in zip(scores, covariates.T, codes, strict=True):
            seen = its_codes >= 0
            means = np.bincount(its_codes[seen], (column * weights)[seen]) / np.bincount(
                its_codes[seen], weights[seen]
            )
            line[: len(means)] = means
        nominal = np.array([kind == "nominal" for kind in self.kinds_])
        by_cell = np.ascontiguousarray(codes[:, cells.example])
        return Grower(by_cell, scores, widths, nominal, 1 - self.mincriterion, candidates), cells

    def _stops(self, grid: Grid) -> list[float]:
        return super()._stops(grid)[::-1]

    def _staged(self, covariates: Floats, stops: Sequence[float]) -> Iterator[Floats]:
        codes, every_row = self.bins_.codes(covariates), np.arange(len(covariates))
        for mincriterion in stops:
            total = np.zeros(len(covariates))
            for root in self.roots_:
                for leaf, rows in root.leaves(codes, every_row, alpha=1 - mincriterion):
                    total[rows] += leaf.fit
            yield total / len(self.roots_)

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        """Each split's adjusted p-value and each leaf's propensity."""
        return [
            (f"{label}: p-value of {node.split.describe(self.bins_, names)}", node.split.p_value)
            if node.split
            else (f"{label}: propensity", float(node.fit))
            for label, node in self.roots_[0].walk()
        ]


@compiled
def _draw(seed: int, variables: int, candidates: int) -> tuple[Ints, tuple[int, int]]:
    """Some of the variables, and two new seeds. Numba's generator is apart from NumPy's, and one a thread."""
    np.random.seed(seed)
    drawn, found = np.empty(candidates, np.int64), 0
    for variable in range(variables):
        if np.random.random() * (variables - variable) < candidates - found:
            drawn[found] = variable
            found += 1
    return drawn, (int(np.random.random() * 2**32), int(np.random.random() * 2**32))


@compiled
def _by_bin(codes: Ints, width: int, rows: Ints, members: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    bin_members, bin_sizes = np.zeros(width), np.zeros(width)
    for row in rows:
        bin_members[codes[row]] += members[row]
        bin_sizes[codes[row]] += sizes[row]
    return bin_members, bin_sizes


@compiled
def _associations(
    codes: Ints,
    scores: Floats,
    widths: Ints,
    nominal: Flags,
    variables: Ints,
    rows: Ints,
    members: Floats,
    sizes: Floats,
) -> tuple[float, float, Floats, Floats]:
    """The node's share and size, and each variable's quadratic permutation statistic with its freedom.

    For two classes that statistic is n - 1 times the R squared of the response on the variable's columns.
    """
    size = in_class = 0.0
    for row in rows:
        size += sizes[row]
        in_class += members[row]
    share = in_class / size
    statistics, freedom = np.zeros(len(variables)), np.zeros(len(variables))
    if size <= 1 or not 0 < share < 1:
        return share, size, statistics, freedom
    for place, variable in enumerate(variables):
        if nominal[variable]:
            explained, terms = _between_levels(codes[variable], widths[variable], rows, members, sizes, share)
        else:
            explained, terms = _along_scores(codes[variable], scores[variable], rows, members, sizes, share)
        statistics[place], freedom[place] = (size - 1) * explained / (in_class * (1 - share)), terms
    return share, size, statistics, freedom


@compiled
def _between_levels(
    codes: Ints, width: int, rows: Ints, members: Floats, sizes: Floats, share: float
) -> tuple[float, int]:
    members, sizes = _by_bin(codes, width, rows, members, sizes)
    explained, levels = 0.0, 0
    for level in range(width):
        if sizes[level] > 0:
            explained += (members[level] - share * sizes[level]) ** 2 / sizes[level]
            levels += 1
    return explained, levels - 1


@compiled
def _along_scores(
    codes: Ints, scores: Floats, rows: Ints, members: Floats, sizes: Floats, share: float
) -> tuple[float, int]:
    """The sum of squares that a line in the scores explains, together with a dummy for missing values."""
    seen = missing = origin = residuals = first = second = products = 0.0
    for row in rows:
        if codes[row] < 0:
            missing += sizes[row]
            continue
        if seen == 0:
            origin = scores[codes[row]]
        score, residual = scores[codes[row]] - origin, members[row] - share * sizes[row]
        seen += sizes[row]
        residuals += residual
        first += sizes[row] * score
        second += sizes[row] * score * score
        products += residual * score
    explained, terms = 0.0, 0
    if seen > 0 and missing > 0:
        explained, terms = residuals**2 * (1 / seen + 1 / missing), 1
    if second > 0:
        explained += (products - first * residuals / seen) ** 2 / (second - first**2 / seen)
        terms += 1
    return explained, terms


@compiled
def _best_cut(order: Ints, members: Floats, sizes: Floats, least: float) -> tuple[float, int]:
    """The largest two-sample statistic, up to a factor, and how many bins of `order` lie to its left."""
    size = in_class = left = residuals = best = 0.0
    for place in order:
        size += sizes[place]
        in_class += members[place]
    count = 0
    for index, place in enumerate(order):
        left += sizes[place]
        residuals += members[place] - in_class / size * sizes[place]
        if least <= left <= size - least and residuals**2 * SLACK > best * left * (size - left):
            best, count = residuals**2 / (left * (size - left)), index + 1
    return best, count
