"""Model-based recursive partitioning (Zeileis, Hothorn and Hornik 2008) of logistic models."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.special import expit

from svyblend.methods.arrays import Flags, Floats, Ints, Kind
from svyblend.methods.learners.base import Learner
from svyblend.methods.learners.bins import Bins
from svyblend.methods.learners.breakpoint import Rows, best_cut
from svyblend.methods.learners.instability import Scores, log_p_along_order, log_p_between_levels
from svyblend.methods.learners.logistic import main_effects, main_terms, weighted_encoder
from svyblend.methods.learners.splits import SLACK, Node, Split, adjusted_p_value, natural_orders, sides

MAX_BINS = 2048
MAX_TERMS = 400
ROWS_A_TERM = 10
MAX_LEVELS_TO_ENUMERATE = 5


class MOBLearner(Learner):
    """Every covariate is both a main effect and a candidate to split on. The root is at depth 1."""

    nested = "depth"

    def __init__(self, kinds: Sequence[Kind] | None = None, depth: int = 3, alpha: float = 0.05) -> None:
        self.kinds = kinds
        self.depth = depth
        self.alpha = alpha

    def _fit(self, covariates: Floats, member: Floats, weights: Floats) -> None:
        self.encoder_ = weighted_encoder(covariates, self.kinds_, weights)
        rows = Rows(main_effects(self.encoder_, covariates, MAX_TERMS), member, weights)
        self.bins_ = Bins.fit(covariates, self.kinds_, weights, MAX_BINS)
        self.least_leaf_ = ROWS_A_TERM * rows.design.width
        self.root_ = self._grow(rows, self.bins_.codes(covariates), 1, None)

    def _grow(self, rows: Rows, codes: Ints, depth: int, start: Floats | None) -> Node:
        coefficients = rows.fit(start)
        can_split = depth < self.depth and rows.weights.sum() >= 2 * self.least_leaf_ * SLACK
        split = self._split(rows, codes, coefficients) if can_split and np.ptp(rows.member) else None
        if split is None:
            return Node(coefficients)
        parts = split.divide(codes, np.arange(len(rows.member)))
        children = [
            self._grow(rows.take(part), codes.take(part, axis=1), depth + 1, coefficients) for part in parts
        ]
        return Node(coefficients, split, tuple(children))

    def _sizes(self, variable: int, codes: Ints, weights: Floats) -> Floats:
        """The weight in each bin, missing last."""
        return np.roll(np.bincount(codes[variable] + 1, weights, len(self.bins_.tops[variable]) + 1), -1)

    def _split(self, rows: Rows, codes: Ints, coefficients: Floats) -> Split | None:
        scores = Scores(rows.design, rows.member - expit(rows.design.dot(coefficients)), rows.weights)
        log_p = {}
        for variable, kind in enumerate(self.kinds_):
            sizes = self._sizes(variable, codes, rows.weights)
            if np.count_nonzero(sizes) > 1:
                totals, occupied = scores.by_bin(codes[variable], sizes), sizes[sizes > 0]
                log_p[variable] = (
                    log_p_along_order(totals, occupied, self.least_leaf_)
                    if kind == "numeric"
                    else log_p_between_levels(totals, occupied)
                )
        if not log_p:
            return None
        variable = min(log_p, key=lambda index: round(log_p[index], 6))
        if (p_value := adjusted_p_value(log_p[variable], len(log_p))) >= self.alpha:
            return None
        goes_left = self._cut(variable, rows, codes, coefficients, scores)
        return None if goes_left is None else Split(variable, goes_left, p_value)

    def _cut(
        self, variable: int, rows: Rows, codes: Ints, coefficients: Floats, scores: Scores
    ) -> Flags | None:
        sizes, ordered = self._sizes(variable, codes, rows.weights), self.kinds_[variable] != "nominal"
        searches = (
            [(order, np.arange(1, len(order))) for order in natural_orders(sizes)]
            if ordered
            else _level_searches(sizes, scores.by_bin(codes[variable], sizes))
        )
        least_loss, left_bins = np.inf, None
        for order, counts in searches:
            left = np.cumsum(sizes[order])[counts - 1]
            counts = counts[np.minimum(left, sizes.sum() - left) >= self.least_leaf_ * SLACK]
            if len(counts):
                rank = np.zeros(len(sizes), np.min_scalar_type(len(sizes)))
                rank[order] = np.arange(len(order))
                ranks = rank[codes[variable]]
                ends = np.cumsum(np.bincount(ranks))[counts - 1]
                loss, end = best_cut(rows.take(np.argsort(ranks, kind="stable")), ends, coefficients)
                if loss < least_loss:
                    least_loss, left_bins = loss, order[: counts[np.searchsorted(ends, end)]]
        return None if left_bins is None else sides(left_bins, sizes, ordered=ordered)

    def _staged(self, covariates: Floats, stops: Sequence[int]) -> Iterator[Floats]:
        codes, design = self.bins_.codes(covariates), main_effects(self.encoder_, covariates, MAX_TERMS)
        matrix, linear = design.to_sparse(), np.empty(len(covariates))
        for depth in stops:
            for leaf, rows in self.root_.leaves(codes, np.arange(len(covariates)), depth=depth):
                linear[rows] = matrix[rows] @ leaf.fit
            yield expit(linear)

    def parameters(self, names: Sequence[str]) -> list[tuple[str, float]]:
        """Each split's adjusted p-value and each leaf's coefficients."""
        table, terms = [], main_terms(self.encoder_, names)
        for label, node in self.root_.walk():
            if node.split:
                table.append(
                    (f"{label}: p-value of {node.split.describe(self.bins_, names)}", node.split.p_value)
                )
            else:
                table += zip((f"{label}: {term}" for term in terms), np.ravel(node.fit).tolist(), strict=True)
        return table


def _level_searches(sizes: Floats, totals: Floats) -> list[tuple[Ints, Ints]]:
    """Orders of the levels, each with the numbers of leading levels that may go left.

    A few levels are divided in every way. More are lined up along the direction in which their scores differ
    most.
    """
    levels = np.flatnonzero(sizes)
    if len(levels) <= MAX_LEVELS_TO_ENUMERATE:
        lefts = (left for count in range(1, len(levels)) for left in combinations(levels[1:], count))
        return [(np.r_[left, np.setdiff1d(levels, left)], np.array([len(left)])) for left in lefts]
    root = np.sqrt(sizes[levels])
    along = np.linalg.svd(totals / root[:, None], full_matrices=False)[0][:, 0] / root
    along *= np.sign(along[np.abs(along).argmax()])
    return [(levels[np.argsort(along, kind="stable")], np.arange(1, len(levels)))]
