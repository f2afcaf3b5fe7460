"""Whether a vendor, once its answers' totals are put right, still differs within groups or in how answers go
together. That decides its share of the weight, and so of every statistic that has no target of its own."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammainc

from svyblend.methods.answers import Answers
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.model_matrix import Block
from svyblend.methods.weighted import effective_size

MAX_DEGREES = 30
"""Answers are correlated, so any number of them count as no more than this many independent ones."""
MIN_APART = 0.25
UNSEEN_BIAS, MAX_BIAS = 0.1, 10.0


class GroupGaps(NamedTuple):
    scores: Floats
    """Answers × groups, in standard errors; NaN where the samples cannot be compared."""
    distances: Floats
    """The same gaps in the probability sample's own standard errors."""
    densities: Floats
    """The vendor's effective size in each group, over the probability sample's."""


def mean_trust(scores: Floats, counts: Floats) -> Floats:
    """The posterior mean of u = V / (V + τ²) for each column of scores, which are N(0, 1 / u).

    With a uniform prior on u and a mean square T on k degrees of freedom, the posterior is a gamma with shape
    k / 2 + 1 and rate k T / 2, cut off at 1. `counts` is how much of an observation each row is.
    """
    weights = counts[:, None] * ~np.isnan(scores)
    mean_squares = (weights * np.nan_to_num(scores) ** 2).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-9)
    halves = np.clip(weights.sum(axis=0), 1e-6, MAX_DEGREES) / 2
    shapes, rates = halves + 1, halves * np.maximum(mean_squares, 0.05)
    return shapes / rates * gammainc(shapes + 1, rates) / gammainc(shapes, rates)


def unseen_trust(biases: Floats, questions: Ints, used: Flags) -> float:
    """The most trust for a statistic with no target, given the answers' biases in standard errors.

    Its bias variance is taken as at least a tenth of the questions' mean, each question counting by its worst
    answer. That is cut off at ten standard errors, so that one miscoded column cannot decide it.
    """
    worst = np.zeros(questions.max() + 1)
    np.maximum.at(worst, questions, np.minimum(np.abs(biases), MAX_BIAS) * used)
    return float(1 / (1 + UNSEEN_BIAS * (worst**2).sum() / max(len(np.unique(questions[used])), 1)))


def group_gaps(
    answers: Answers,
    grouping: Block,
    reference: Floats,
    own: Floats,
    shifts: Floats,
    variances: Floats,
    effects: Floats,
) -> GroupGaps:
    """Each group's gap beyond the `shifts` that were left in the whole. `own` weights the rows after the reference's.

    `variances` are of the answers in the whole, and `effects` are the clusters' design effects. Shares are compared
    as 2 arcsin √p, whose variance is 1 / n. Unlike a pooled variance, that shows careless claims to something that
    next to nobody in the group has.
    """
    (first, first_weight, first_squares), (second, second_weight, second_squares) = (
        answers.means_by(grouping, reference),
        answers.means_by(grouping, own, len(reference)),
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = first_weight / first_weight.sum(axis=1, keepdims=True)
        # A group has fewer rows in each cluster than the whole has.
        first_size = first_weight**2 / first_squares / (1 + (effects[:, None] - 1) * parts)
        second_size = second_weight**2 / second_squares
        is_mean, spread = answers.is_mean[:, None], np.sqrt(variances[:, None])
        first_share, second_share = _off_the_ends(first, first_size), _off_the_ends(second, second_size)
        angles = 2 * (np.arcsin(np.sqrt(second_share)) - np.arcsin(np.sqrt(first_share)))
        gaps = np.where(is_mean, (second - first) / spread, angles) - shifts[:, None] / spread
        # A group is part of the whole, so its departure varies less than its own gap.
        sampling = (1 / first_size + 1 / second_size) * np.maximum(1 - parts, MIN_APART)
        varies = is_mean | (np.abs(first + second - 1) < 1 - 1e-9)
        scores = np.where(varies & (spread > 0), gaps / np.sqrt(sampling), np.nan)
        own_spreads = np.where(is_mean, spread, np.sqrt(first_share * (1 - first_share)))
        distances = np.abs(second - first) * np.sqrt(first_size) / own_spreads
    sizes = [
        _effective_sizes(grouping, weights, start)
        for weights, start in ((reference, 0), (own, len(reference)))
    ]
    return GroupGaps(scores, distances, sizes[1] / np.maximum(sizes[0], 1))


def pair_scores(columns: Floats, reference: Floats, own: Floats) -> Floats:
    """The gap in the mean product of each two columns, in standard errors. NaN marks no answer.

    The reference's rows come first, and set the units.
    """
    first, answered = slice(len(reference)), (~np.isnan(columns)).astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        centred = np.nan_to_num(
            columns - reference @ np.nan_to_num(columns[first]) / (reference @ answered[first])
        )
        means, squares, sizes = [], [], []
        for weights, rows in ((reference, first), (own, slice(len(reference), None))):
            values, both = centred[rows], (answered[rows].T * weights) @ answered[rows]
            means.append((values.T * weights) @ values / both)
            squares.append((values.T**2 * weights) @ values**2 / both - means[-1] ** 2)
            sizes.append(effective_size(weights) * both / weights.sum())
        pooled = (sizes[0] * squares[0] + sizes[1] * squares[1]) / (sizes[0] + sizes[1])
        return np.where(
            pooled > 1e-12, (means[1] - means[0]) / np.sqrt(pooled * (1 / sizes[0] + 1 / sizes[1])), np.nan
        )


def _off_the_ends(shares: Floats, sizes: Floats) -> Floats:
    return (shares.clip(0, 1) * sizes + 1 / 8) / (sizes + 1 / 4)


def _effective_sizes(grouping: Block, weights: Floats, first_row: int) -> Floats:
    own = Block(grouping.codes[first_row : first_row + len(weights)], grouping.width)
    return own.totals(weights) ** 2 / np.maximum(own.totals(weights**2), 1e-300)
