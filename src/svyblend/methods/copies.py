"""Rows that repeat one another exactly, more often than chance can explain."""

from collections.abc import Sequence

import numpy as np
from scipy.special import pdtrc

from svyblend.methods.arrays import Ints
from svyblend.methods.cell_tables import collapse

BLOCKS = 6
INDEPENDENT = 0.7
"""The share of the blocks' information that is taken to be independent."""
FALSE_DISCOVERIES = 0.05
MIN_SHARED_PATTERNS = 20


def copied_patterns(columns: Sequence[Ints], patterns: Ints, examples: Ints) -> np.ndarray:
    """For each pattern of answers, whether it has more rows than people who answer for themselves give it.

    Another row has the pattern by chance with probability q = (q_1 ... q_B)^INDEPENDENT, where q_b is the
    share of the other rows that agree with it on the b-th block of neighbouring columns. Grids and recodes lie
    side by side, so the blocks take up most of the dependence between questions. Its repeats are then Poisson
    with mean n q, scaled up if many patterns exceed that, and Benjamini and Hochberg's (1995) rule picks the
    patterns.
    """
    rows, repeats = len(patterns), np.bincount(patterns) - 1
    log_chance = np.zeros(len(repeats))
    for block in np.array_split(np.arange(len(columns)), min(BLOCKS, len(columns))):
        own = [columns[place][examples] for place in block]
        cells = collapse(own, len(examples))[0]
        agreeing = np.maximum(np.bincount(cells, repeats + 1)[cells] - 1, 1)
        # Break-offs agree on every question that they never reached.
        answered = sum(codes >= 0 for codes in own) / len(own)
        log_chance += answered * np.log(agreeing / rows)
    mean = rows * np.exp(INDEPENDENT * log_chance)
    mean *= max(1, np.quantile((repeats - 1) / mean, 0.9))
    suspects = np.flatnonzero(repeats > 3 * mean)
    chances = pdtrc(repeats[suspects] - 1, mean[suspects])
    ranked = np.sort(chances)
    passing = ranked[ranked <= FALSE_DISCOVERIES * np.arange(1, len(ranked) + 1) / len(repeats)]
    copied = np.zeros(len(repeats), bool)
    copied[suspects] = chances <= passing.max(initial=-1)
    return copied


def mirrored_patterns(first: Ints, second: Ints) -> np.ndarray:
    """The patterns that two samples hold equally often, given their counts; none if chance explains them.

    In unrelated samples a pattern's rows fall on either side as a coin would, with the chance of the samples'
    sizes. So two rows lie one on each side at most half of the time, and more rows split evenly less often.
    """
    even, repeated = (first == second) & (first > 0), first + second > 1
    excess = even.sum() - repeated.sum() / 2
    return even & (even.sum() >= MIN_SHARED_PATTERNS and excess > 2 * np.sqrt(repeated.sum()))
